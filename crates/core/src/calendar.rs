//! Periods of whole months, in UTC.

use chrono::{DateTime, Datelike, Months};

/// The first and last millisecond of the period that holds `time`, when periods of `months` are
/// counted from `from`.
///
/// Every boundary is reckoned from `from` itself, so a short month does not move the later ones.
pub fn period(from: i64, months: u32, time: i64) -> (i64, i64) {
    let date = |millis| DateTime::from_timestamp_millis(millis).expect("a stamp").naive_utc();
    let (origin, today) = (date(from), date(time));
    let boundary = |period: i32| {
        let distance = Months::new(period.unsigned_abs() * months);
        let date = if period < 0 { origin - distance } else { origin + distance };
        date.and_utc().timestamp_millis()
    };
    let elapsed =
        (today.year() - origin.year()) * 12 + today.month() as i32 - origin.month() as i32;
    let period = elapsed.div_euclid(months as i32);
    match boundary(period) {
        start if start <= time => (start, boundary(period + 1) - 1),
        next => (boundary(period - 1), next - 1),
    }
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    use super::period;

    fn noon(year: i32, month: u32, day: u32) -> i64 {
        let date = NaiveDate::from_ymd_opt(year, month, day).unwrap();
        date.and_hms_opt(12, 0, 0).unwrap().and_utc().timestamp_millis()
    }

    #[test]
    fn months_keep_the_day_and_time_clamped_to_the_last_day() {
        let from = noon(2027, 1, 31);
        let (february, march) = (noon(2027, 2, 28), noon(2027, 3, 31));
        assert_eq!(period(from, 1, february - 1), (from, february - 1));
        assert_eq!(period(from, 1, february), (february, march - 1));
        assert_eq!(period(from, 1, noon(2028, 3, 1)).0, noon(2028, 2, 29));
    }

    #[test]
    fn periods_run_backward_too() {
        let from = noon(2027, 1, 31);
        assert_eq!(period(from, 3, from - 1), (noon(2026, 10, 31), from - 1));
        assert_eq!(period(from, 12, 0), (noon(1969, 1, 31), noon(1970, 1, 31) - 1));
    }
}
