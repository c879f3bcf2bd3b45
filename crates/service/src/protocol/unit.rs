use prost::Enumeration;
use sliding_window_core::limit::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub enum Unit {
    Unknown = 0,
    Second = 1,
    Minute = 2,
    Hour = 3,
    Day = 4,
    Month = 5,
    Year = 6,
    Week = 7,
}

impl Unit {
    /// Shortest first.
    pub const ALL: [Self; 7] =
        [Self::Second, Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Year];

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        ["unknown", "second", "minute", "hour", "day", "month", "year", "week"][self as usize]
    }

    /// Its length as a sliding window.
    pub fn seconds(self) -> u64 {
        const DAY: u64 = 86_400;
        [0, 1, 60, 3600, DAY, 30 * DAY, 365 * DAY, 7 * DAY][self as usize]
    }

    /// Whether it follows the calendar unless a rule says otherwise.
    pub fn is_calendar(self) -> bool {
        matches!(self, Self::Week | Self::Month | Self::Year)
    }

    /// A window as a number of the largest unit that divides it, rounded up to whole seconds.
    pub fn dividing(window: Window) -> (u64, Self) {
        match window.months() {
            Some(12) => (1, Self::Year),
            Some(months) => (months as u64, Self::Month),
            None => {
                let seconds = (window.millis() as u64).div_ceil(1000);
                let divides = |unit: &Self| seconds.is_multiple_of(unit.seconds());
                let unit = Self::ALL.into_iter().rfind(divides).unwrap_or(Self::Second);
                (seconds / unit.seconds(), unit)
            }
        }
    }
}
