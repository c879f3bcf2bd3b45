use crate::error::Error;
use crate::limit::{MAX_STAMP, Time};

/// The two times of a call. Stamps and terms are in the first, and a key's expiry in the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub(super) now: i64,
    pub(super) server: i64,
}

impl Clock {
    /// `at` stands in for `server`, the Unix milliseconds by which keys expire.
    pub fn new(at: Option<Time>, server: i64) -> Result<Self, Error> {
        let server = Time::from_clock(server).millis();
        match at.map(Time::millis) {
            Some(at) if (at - server / 1000).abs() <= 3600 => Err(Error::Seconds("AT")),
            at => Ok(Self { now: at.unwrap_or(server), server }),
        }
    }

    pub fn now(self) -> i64 {
        self.now
    }

    pub fn server(self) -> i64 {
        self.server
    }

    pub(super) fn to_server(self, time: i64) -> i64 {
        time - self.now + self.server
    }

    pub(super) fn to_call(self, time: i64) -> i64 {
        time.min(MAX_STAMP) - self.server + self.now
    }

    /// The clock of an earlier call at `time`, unless that is still to come.
    pub(super) fn back_to(self, time: i64) -> Self {
        Self { now: time.min(self.now), server: self.to_server(time.min(self.now)) }
    }

    /// How early a key may seem to die before anything is done about it. A clock that `AT` holds
    /// still falls behind the server's, and that alone should change no reply and write nothing.
    pub(super) fn drift(self, window: i64) -> i64 {
        if self.now == self.server { 0 } else { window / 64 }
    }
}
