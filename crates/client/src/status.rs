//! How one limit stands. Redis and the local count give the same fields, which become these here.

use std::time::{Duration, SystemTime};

use sliding_window_core::engine::{self, Field, Fields};

use crate::numbers::{duration, wait};

/// One limit right after a call. Of several windows, it describes the tightest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Units still available.
    pub remaining: u64,
    /// How long until this limit's cost may go ahead, or `None` for never.
    pub wait: Option<Duration>,
    /// How long until nothing counts against the limit.
    pub reset: Duration,
    /// Names the charge, to settle or refund it, if there was one.
    pub receipt: Option<Receipt>,
    /// There if the request asked for [`details`](crate::Request::details).
    pub details: Option<Details>,
}

impl Status {
    pub(crate) fn is_blocking(&self) -> bool {
        self.wait != Some(Duration::ZERO)
    }

    pub(crate) fn is_repeat(&self) -> bool {
        self.details.is_some_and(|details| details.repeat)
    }

    /// Describes the limit as it is once the call's charge of `cost` has been given back.
    pub(crate) fn take_back(&mut self, cost: u64) {
        let is_charged = self.receipt.take().is_some() && !self.is_repeat();
        if let Some(details) = self.details.as_mut().filter(|_| is_charged) {
            self.remaining += cost;
            details.used = details.used.saturating_sub(cost);
            details.current = details.current.saturating_sub(cost);
        }
    }
}

/// Declares a description of one window: the fields that they all have, and then its own.
macro_rules! of_one_window {
    ($(#[$attribute:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            /// The window's limit, which an override may have changed.
            pub limit: u64,
            /// Its length. For a calendar quota, this period's.
            pub window: Duration,
            /// The units that count, past the limit too.
            pub used: u64,
            /// How long until `used` next falls. Zero if nothing is used.
            pub next: Duration,
            /// What is left of a ban.
            pub banned: Duration,
            /// What is left of an override.
            pub override_left: Duration,
            $($own)*
        }
    };
}

of_one_window! {
    /// The rest of what a [`Status`] can say of its tightest window.
    #[derive(Copy)]
    Details {
        /// Whether this limit had no room for the cost or was banned, even if it did not block the call.
        pub over: bool,
        /// Whether the ID had been charged before.
        pub repeat: bool,
        /// A weighted or fixed counter's count of the period before this one. Otherwise 0.
        pub previous: u64,
        /// A weighted counter's count of this window. Otherwise `used`.
        pub current: u64,
        /// The call's time, on the clock that decided it.
        pub now: SystemTime,
    }
}

of_one_window! {
    /// One window of a limit, as [`Limiter::info`](crate::Limiter::info) gives it.
    WindowInfo {
        /// Units still available.
        pub remaining: u64,
        /// How long until the cost fits this window, or `None` for never.
        pub wait: Option<Duration>,
        /// How long until `used` is 0.
        pub reset: Duration,
        /// Where the key is kept: `zset`, `hash`, `packed`, or `none` for a missing key.
        pub store: String,
        /// The whole rule, as [`Config::parse`](crate::Config::parse) takes it.
        pub rule: String,
        /// `log`, or the words that ask for the algorithm, such as `buckets 60`.
        pub algorithm: String,
    }
}

/// Names a charge, so that it can be settled or refunded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub(crate) name: Vec<u8>,
    /// Whether Redis cannot have the charge. It may have any that has an ID.
    pub(crate) is_only_local: bool,
}

impl Receipt {
    /// The receipt of a charge with this ID, or one that [`Receipt::as_bytes`] gave another process.
    pub fn new(name: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), is_only_local: false }
    }

    /// The receipt as `SW.SETTLE` and `SW.REFUND` take it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.name
    }
}

/// The fields of one limit's reply. Those that were not asked for are 0.
#[derive(Default)]
pub struct FieldValues {
    pub numbers: engine::Status,
    pub receipt: Option<Receipt>,
}

impl FieldValues {
    pub fn set(&mut self, field: Field, number: i64) {
        self.numbers[field] = number;
    }

    pub fn flag(&self, field: Field) -> bool {
        self.number(field) != 0
    }

    fn number(&self, field: Field) -> i64 {
        self.numbers[field]
    }

    fn units(&self, field: Field) -> u64 {
        self.number(field).unsigned_abs()
    }

    fn duration(&self, field: Field) -> Duration {
        duration(self.number(field))
    }

    fn details(&self) -> Details {
        Details {
            limit: self.units(Field::Limit),
            window: self.duration(Field::Window),
            used: self.units(Field::Used),
            next: self.duration(Field::Next),
            banned: self.duration(Field::Banned),
            override_left: self.duration(Field::Override),
            over: self.flag(Field::Over),
            repeat: self.flag(Field::Repeat),
            previous: self.units(Field::Previous),
            current: self.units(Field::Current),
            now: SystemTime::UNIX_EPOCH + self.duration(Field::Now),
        }
    }

    pub fn into_status(self, asked: Fields) -> Status {
        Status {
            remaining: self.units(Field::Remaining),
            wait: wait(self.number(Field::Wait)),
            reset: self.duration(Field::Reset),
            details: (asked == Fields::ALL).then(|| self.details()),
            receipt: self.receipt,
        }
    }

    pub fn into_window(self, store: String, rule: String, algorithm: String) -> WindowInfo {
        let Details { limit, window, used, next, banned, override_left, .. } = self.details();
        let Status { remaining, wait, reset, .. } = self.into_status(Fields::NONE);
        WindowInfo {
            limit,
            window,
            used,
            next,
            banned,
            override_left,
            remaining,
            wait,
            reset,
            store,
            rule,
            algorithm,
        }
    }
}
