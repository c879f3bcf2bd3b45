use std::time::Duration;

use crate::status::Status;

/// The outcome of a charge. It is no `bool` and no `Ok`: the caller has to match on it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "the call may have been denied"]
pub enum Decision {
    /// Every limit was charged.
    Admitted(Admitted),
    /// No limit was charged.
    Denied(Denied),
}

/// Leave to go ahead, after `delay`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admitted {
    /// How long to sleep first. Zero, unless the call reserved and did not itself wait.
    pub delay: Duration,
    /// One for each limit, in the request's order.
    pub limits: Vec<Status>,
    /// Who decided.
    pub source: Source,
}

/// A refusal, and when to try again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denied {
    /// The longest of the limits' waits, or `None` if a cost is over its limit.
    pub retry_after: Option<Duration>,
    /// One for each limit, in the request's order. Those that blocked have a wait that is not zero.
    pub limits: Vec<Status>,
    /// Who decided.
    pub source: Source,
}

/// Where an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The shared limit.
    Redis,
    /// This process's own count.
    Local,
    /// Nothing was counted: Redis is unreachable, and the client fails open or closed.
    Assumed,
}

/// The answer to a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading<T> {
    /// The answer.
    pub value: T,
    /// Who gave it.
    pub source: Source,
}

impl Decision {
    pub(crate) fn new(allowed: bool, limits: Vec<Status>, source: Source) -> Self {
        let wait =
            limits.iter().try_fold(Duration::ZERO, |longest, limit| Some(longest.max(limit.wait?)));
        if allowed {
            Self::Admitted(Admitted { delay: wait.unwrap_or_default(), limits, source })
        } else {
            Self::Denied(Denied { retry_after: wait, limits, source })
        }
    }

    /// Whether the limits were charged.
    pub fn is_admitted(&self) -> bool {
        matches!(self, Self::Admitted(_))
    }

    /// Who decided.
    pub fn source(&self) -> Source {
        match self {
            Self::Admitted(Admitted { source, .. }) | Self::Denied(Denied { source, .. }) => {
                *source
            }
        }
    }

    /// One for each limit, in the request's order.
    pub fn limits(&self) -> &[Status] {
        match self {
            Self::Admitted(Admitted { limits, .. }) | Self::Denied(Denied { limits, .. }) => limits,
        }
    }

    /// 200 for an admission. A denial is 429, or 503 if it stands in for a server that is out and
    /// the call could pass later.
    pub fn http_status(&self) -> u16 {
        match self {
            Self::Admitted(_) => 200,
            Self::Denied(Denied { source: Source::Assumed, retry_after: Some(_), .. }) => 503,
            Self::Denied(_) => 429,
        }
    }

    pub(crate) fn limits_mut(&mut self) -> &mut [Status] {
        match self {
            Self::Admitted(Admitted { limits, .. }) | Self::Denied(Denied { limits, .. }) => limits,
        }
    }

    /// Takes out the time to sleep, for a call that does the sleeping.
    pub(crate) fn take_delay(&mut self) -> Duration {
        let Self::Admitted(admitted) = self else { return Duration::ZERO };
        for limit in &mut admitted.limits {
            (limit.wait, limit.reset) =
                (Some(Duration::ZERO), limit.reset.saturating_sub(admitted.delay));
        }
        std::mem::take(&mut admitted.delay)
    }
}
