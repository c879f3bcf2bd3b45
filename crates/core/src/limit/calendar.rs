//! The periods of `FIXED`.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::zone::timestamp;
use super::{DAY, Time, Window, Zone};
use crate::error::Error;

/// 2001-01-01 00:00. It is a Monday, so weeks follow the calendar as days and months do.
const ORIGIN: i64 = 978_307_200_000;

/// Where periods start. The default is the calendar of UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Calendar {
    /// A time at which one starts.
    pub from: Option<Time>,
    pub zone: Option<Zone>,
}

/// The first and last millisecond of a period.
type Period = (i64, i64);

const MEMO_SLOTS: usize = 256;

thread_local! {
    /// Periods that were worked out lately. Nearly every call asks for one of the last few again.
    static MEMO: [Cell<Option<(Calendar, Window, Period)>>; MEMO_SLOTS] =
        const { [const { Cell::new(None) }; MEMO_SLOTS] };
}

impl Calendar {
    /// The same, with periods counted from `millis`.
    pub fn starting(self, millis: u64) -> Result<Self, Error> {
        match millis {
            1_000_000_000..10_000_000_000 => Err(Error::Seconds("FROM")),
            _ => Ok(Self { from: Some(Time::from_millis(millis, "FROM")?), ..self }),
        }
    }

    /// The period of length `window` that holds `time`.
    pub fn period(self, window: Window, time: i64) -> Period {
        if self.zone.is_none() && window.months().is_none() {
            return plain_period(self.from.map_or(ORIGIN, Time::millis), window.millis(), time);
        }
        MEMO.with(|memo| {
            // A call may ask for two periods, so the time is part of the slot, roughly.
            let key = (self, window, time >> (window.millis() / 32).max(1).ilog2());
            let slot = &memo[FixedState::default().hash_one(key) as usize % MEMO_SLOTS];
            let known = slot.get().filter(|&(calendar, length, (start, end))| {
                (calendar, length) == (self, window) && (start..=end).contains(&time)
            });
            let found = known.unwrap_or_else(|| (self, window, self.find_period(window, time)));
            slot.set(Some(found));
            found.2
        })
    }

    /// Every boundary is reckoned from the first, so a short month or day moves no later one.
    fn find_period(self, window: Window, time: i64) -> Period {
        let to_local = |time| self.zone.map_or(time, |zone| zone.to_local(time));
        let to_unix = |local| self.zone.map_or(local, |zone| zone.to_unix(local));
        let (from, length) = (self.from.map(Time::millis), window.millis());
        if length % DAY != 0 {
            return plain_period(from.unwrap_or_else(|| to_unix(ORIGIN)), length, time);
        }
        let origin = from.map_or(ORIGIN, to_local);
        let boundary = |index: i64| match window.months() {
            Some(months) => to_unix(add_months(origin, index * months)),
            None => to_unix(origin + index * length),
        };
        // A guess, which leaves out the zone's offset and the day of the month.
        let mut index = match window.months() {
            Some(months) => (month_of(date(time)) - month_of(date(origin))).div_euclid(months),
            None => (time - origin).div_euclid(length),
        };
        let [mut start, mut next] = [boundary(index); 2];
        while time < start {
            index -= 1;
            (start, next) = (boundary(index), start);
        }
        while next <= time {
            index += 1;
            (start, next) = (next, boundary(index));
        }
        (start, next - 1)
    }
}

/// The period that holds `time`, if all have one length.
pub fn plain_period(origin: i64, length: i64, time: i64) -> Period {
    let start = time - (time - origin).rem_euclid(length);
    (start, start + length - 1)
}

fn date(local: i64) -> Date {
    Offset::UTC.to_datetime(timestamp(local)).date()
}

fn month_of(date: Date) -> i64 {
    12 * i64::from(date.year()) + i64::from(date.month()) - 1
}

/// Keeps the day and the time, or else takes the month's last day.
fn add_months(local: i64, months: i64) -> i64 {
    let later = date(local).saturating_add(jiff::Span::new().months(months));
    local + later.duration_since(date(local)).as_millis() as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(time: &str) -> i64 {
        time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
    }

    /// Checks the period at both its ends.
    fn assert_period(from: Option<&str>, zone: &str, window: Window, [start, next]: [&str; 2]) {
        let from = from.map(|from| Time::from_clock(millis(from)));
        let calendar = Calendar { from, zone: Zone::new(zone.as_bytes()).ok() };
        let period = (millis(start), millis(next) - 1);
        assert_eq!(
            [period.0, period.1].map(|time| calendar.find_period(window, time)),
            [period; 2]
        );
    }

    #[test]
    fn months_keep_the_day_and_time_clamped_to_the_last_day_and_run_backward_too() {
        let (from, months) =
            (Some("2027-01-31T12:00Z"), |count| Window::from_months(count).unwrap());
        assert_period(from, "", months(1), ["2027-02-28T12:00Z", "2027-03-31T12:00Z"]);
        assert_period(from, "", months(1), ["2028-02-29T12:00Z", "2028-03-31T12:00Z"]);
        assert_period(from, "", months(3), ["2026-10-31T12:00Z", "2027-01-31T12:00Z"]);
        assert_period(from, "", months(12), ["1969-01-31T12:00Z", "1970-01-31T12:00Z"]);
    }

    #[test]
    fn a_skipped_time_is_taken_after_the_change_and_a_repeated_one_before_it() {
        let (from, day) = (Some("2027-01-01T02:30+01"), Window::from_millis(DAY as u64).unwrap());
        let zone = "Europe/Amsterdam";
        assert_period(from, zone, day, ["2027-03-28T03:30+02", "2027-03-29T02:30+02"]);
        assert_period(from, zone, day, ["2027-10-31T02:30+02", "2027-11-01T02:30+01"]);
        // Samoa left out 30 December.
        assert_period(None, "Pacific/Apia", day, ["2011-12-29T00:00-10", "2011-12-31T00:00+14"]);
    }
}
