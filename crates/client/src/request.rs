use std::sync::Arc;
use std::time::{Duration, SystemTime};

use redis::Cmd;
use sliding_window_core::{Algorithm, Rule};

use crate::Config;
use crate::call::BackendId;
use crate::config::millis;

/// A charge with any options, on one limit or several. [`Limiter::request`](crate::Limiter::request) starts one.
#[derive(Clone, Debug)]
#[must_use = "a request does nothing until it is submitted"]
pub struct Request {
    pub(crate) limits: Vec<Cost>,
    pub(crate) at: Option<SystemTime>,
    mode: Mode,
}

/// What a call asks of one limit.
#[derive(Clone, Debug)]
pub(crate) struct Cost {
    pub backend: BackendId,
    pub key: Arc<[u8]>,
    pub config: Config,
    pub units: u64,
    pub id: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
enum Mode {
    Try,
    Force,
    Reserve(Duration),
}

impl Request {
    pub(crate) fn new(cost: Cost, at: Option<SystemTime>) -> Self {
        Self { limits: vec![cost], at, mode: Mode::Try }
    }

    /// Names the charge on the last limit so far, so that a retry is free while it counts.
    pub fn id(mut self, id: impl Into<Vec<u8>>) -> Self {
        self.limits.last_mut().expect("a request has a limit").id = Some(id.into());
        self
    }

    /// Adds the limits of `other`: all are charged, or none. A time, `force` or `reserve` on either
    /// applies to all, and this request's comes first.
    pub fn and(mut self, other: Self) -> Self {
        self.limits.extend(other.limits);
        self.at = self.at.or(other.at);
        if let Mode::Try = self.mode {
            self.mode = other.mode;
        }
        self
    }

    /// Charges even past the limits, for usage that has already happened.
    pub fn force(self) -> Self {
        Self { mode: Mode::Force, ..self }
    }

    /// Books the first time that the costs fit, if that is within `max_wait`.
    pub fn reserve(self, max_wait: Duration) -> Self {
        Self { mode: Mode::Reserve(max_wait), ..self }
    }

    pub(crate) fn command(&self) -> Cmd {
        let mut command = match &self.limits[..] {
            [only] => only.named("SW.ACQUIRE", "SWC.INCR"),
            _ => start("SW.MACQUIRE"),
        };
        for (index, cost) in self.limits.iter().enumerate() {
            cost.write(command.arg((index > 0).then_some("AND")));
        }
        match self.mode {
            Mode::Try => command.arg("WITHINFO"),
            Mode::Force => command.arg("FORCE").arg("WITHINFO"),
            Mode::Reserve(max_wait) => {
                command.arg("RESERVE").arg(format!("{}ms", millis(max_wait)))
            }
        };
        write_time(&mut command, self.at);
        command
    }

    /// The read that is called `log` for a log and `counter` for the others, on the first limit.
    pub(crate) fn read_command(&self, log: &str, counter: &str) -> Cmd {
        let mut command = self.limits[0].named(log, counter);
        self.limits[0].write(&mut command);
        write_time(&mut command, self.at);
        command
    }
}

impl Cost {
    fn named(&self, log: &str, counter: &str) -> Cmd {
        start(if self.config.rule.algorithm == Algorithm::Log { log } else { counter })
    }

    fn write(&self, command: &mut Cmd) {
        let Rule { window, limit, algorithm } = self.config.rule;
        command.arg(&*self.key).arg(format!("{}ms", window.millis())).arg(limit.get());
        if self.units != 1 {
            command.arg("COST").arg(self.units);
        }
        if let Some(id) = &self.id {
            command.arg("ID").arg(id);
        }
        match algorithm {
            Algorithm::Log => &mut *command,
            Algorithm::Buckets(count) => command.arg("BUCKETS").arg(count.get()),
            Algorithm::Weighted => command.arg("WEIGHTED"),
        };
        command.arg(self.config.packed.then_some("PACKED"));
    }
}

fn start(name: &str) -> Cmd {
    let mut command = Cmd::with_capacity(12, 128);
    command.arg(name);
    command
}

fn write_time(command: &mut Cmd, at: Option<SystemTime>) {
    if let Some(at) = at {
        // A time before the epoch becomes one that is refused as out of range.
        command.arg("AT").arg(at.duration_since(SystemTime::UNIX_EPOCH).map_or(u64::MAX, millis));
    }
}
