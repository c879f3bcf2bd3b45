//! The units of time, and how we write a rule with them.

use arrayvec::ArrayString;

use super::{Quota, Window};

/// Room for the longest rule, or for every field.
pub type Word = ArrayString<256>;

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;
pub const DAY: u64 = super::DAY as u64;

#[derive(Clone, Copy)]
pub enum Length {
    Millis(u64),
    Months(u64),
}

/// Each unit's spellings. The first is the one that we write.
pub const UNITS: [(&[&str], Length); 8] = [
    (&["year", "years"], Length::Months(12)),
    (&["month", "months", "mo", "mos"], Length::Months(1)),
    (&["w", "week", "weeks"], Length::Millis(7 * DAY)),
    (&["d", "day", "days"], Length::Millis(DAY)),
    (&["h", "hour", "hours"], Length::Millis(HOUR)),
    (&["m", "min", "mins", "minute", "minutes"], Length::Millis(MINUTE)),
    (&["s", "sec", "secs", "second", "seconds"], Length::Millis(SECOND)),
    (&["ms"], Length::Millis(1)),
];

/// A rule as one word, such as `10/s,100/5m`.
pub fn rule_word(quotas: &[Quota]) -> Word {
    let mut word = Word::new();
    for (index, quota) in quotas.iter().enumerate() {
        word.push_str(if index > 0 { "," } else { "" });
        word.push_str(itoa::Buffer::new().format(quota.limit.get()));
        word.push('/');
        push_window(&mut word, quota.window, true);
    }
    word
}

/// In the largest unit that divides it. With `bare_unit`, a count of 1 is left out.
pub fn push_window(word: &mut Word, window: Window, bare_unit: bool) {
    let in_unit = |&(names, unit): &(&[&'static str], Length)| {
        let (length, unit) = match (window.months(), unit) {
            (Some(months), Length::Months(unit)) => (months as u64, unit),
            (None, Length::Millis(unit)) => (window.millis() as u64, unit),
            _ => return None,
        };
        length.is_multiple_of(unit).then(|| (length / unit, names[0]))
    };
    let (count, unit) = UNITS.iter().find_map(in_unit).expect("the least units divide all");
    if count > 1 || !bare_unit {
        word.push_str(itoa::Buffer::new().format(count));
    }
    word.push_str(unit);
}
