use std::str::FromStr;
use std::time::{Duration, SystemTime};

use arrayvec::ArrayString;
use sliding_window_core::limit::{
    Algorithm, BanRule, Buckets, Calendar, Limit, MAX_WINDOWS, Name, Quota, Rule, ScoreUnit,
    Storage, Units, Window, Zone,
};
use sliding_window_core::syntax;

use crate::error::Error;
use crate::numbers::{duration, millis, round_down, span, unix_millis};

/// A rule, how it is counted, and what else holds for every call of a limiter.
///
/// Options that cannot be combined make each call an [`Error::Invalid`] that names both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    quotas: [Option<Quota>; MAX_WINDOWS],
    algorithm: Algorithm,
    zone: Option<Zone>,
    storage: Storage,
    ban: Option<BanRule>,
    pub(crate) shadow: bool,
    name: Option<ArrayString<64>>,
}

impl Config {
    /// At most `limit` units in any `window`, which is whole milliseconds from 1 ms to 366 days.
    /// It is counted exactly, in a sorted set until the key needs more. The packed store of
    /// [`Config::parse`] and [`Config::packed`] is smaller and faster.
    pub fn new(limit: u64, window: Duration) -> Result<Self, Error> {
        let whole = window.subsec_nanos().is_multiple_of(1_000_000);
        let window = Window::from_millis(if whole { millis(window) } else { 0 })?;
        Ok(Self::of(&[Quota { window, limit: Units::new(limit, "limit")? }]))
    }

    /// A limit of `per_second` times the window, rounded down. It must come to at least 1.
    pub fn from_rate(per_second: f64, window: Duration) -> Result<Self, Error> {
        match round_down(per_second * window.as_secs_f64()) {
            0 => Err(Error::Setting("the rate must allow at least one unit in the window")),
            limit => Self::new(limit, window),
        }
    }

    /// A rule as the commands take it in one word, such as `100 per minute` or
    /// `10/s,100/m,5000/d`. It is counted exactly, in the packed store. A window of months or a
    /// year needs [`Config::fixed`].
    pub fn parse(rule: &str) -> Result<Self, Error> {
        Ok(Self::of(&syntax::quotas(rule.as_bytes())?).packed())
    }

    /// Counts in `count` buckets per window, from 1 to 3,600.
    pub fn buckets(self, count: u64) -> Result<Self, Error> {
        Ok(Self { algorithm: Algorithm::Buckets(Buckets::new(count)?), ..self })
    }

    /// Estimates from two fixed windows.
    pub fn weighted(self) -> Self {
        Self { algorithm: Algorithm::Weighted, ..self }
    }

    /// Counts in periods of the calendar, which is UTC by default. All room returns when a period ends.
    pub fn fixed(self) -> Self {
        Self { algorithm: Algorithm::Fixed(Calendar::default()), ..self }
    }

    /// The same, with periods counted from `start`, such as the start of a subscription.
    pub fn fixed_from(self, start: SystemTime) -> Result<Self, Error> {
        let calendar = Calendar::default().starting(unix_millis(start))?;
        Ok(Self { algorithm: Algorithm::Fixed(calendar), ..self })
    }

    /// Makes fixed periods follow the calendar and clock of `zone`: an IANA name such as
    /// `Asia/Tokyo`, or an offset such as `+09:00`.
    pub fn time_zone(self, zone: &str) -> Result<Self, Error> {
        let zone = Zone::new(zone.as_bytes()).map_err(|_| Error::UnknownZone(zone.into()))?;
        Ok(Self { zone: Some(zone), ..self })
    }

    /// Creates keys in the packed store, which is the smallest and fastest.
    pub fn packed(self) -> Self {
        if self.storage == Storage::Plain {
            Self { storage: Storage::Packed, ..self }
        } else {
            self
        }
    }

    /// Shares a sorted set with scripts whose scores are in `unit`. Such a key is never packed.
    pub fn scores(self, unit: ScoreUnit) -> Self {
        Self { storage: Storage::Scores(unit), ..self }
    }

    /// Bans the key for `duration` at its `after`th denial within one window.
    pub fn ban(self, duration: Duration, after: u64) -> Result<Self, Error> {
        Ok(Self { ban: Some(BanRule::new(span(duration, "a ban")?, after)?), ..self })
    }

    /// Tries the limit without enforcing it.
    pub fn shadow(self) -> Self {
        Self { shadow: true, ..self }
    }

    /// Counts the limit's calls under `name`: 1 to 64 of letters, digits, `_`, `.` and `-`.
    pub fn name(self, name: &str) -> Result<Self, Error> {
        Name::new(name.as_bytes())?;
        Ok(Self { name: ArrayString::from(name).ok(), ..self })
    }

    fn of(quotas: &[Quota]) -> Self {
        Self {
            quotas: std::array::from_fn(|index| quotas.get(index).copied()),
            algorithm: Algorithm::Log,
            zone: None,
            storage: Storage::Plain,
            ban: None,
            shadow: false,
            name: None,
        }
    }

    pub(crate) fn given_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Each window's length and limit.
    pub(crate) fn windows(&self) -> impl Iterator<Item = (Duration, u64)> {
        self.quotas
            .iter()
            .flatten()
            .map(|quota| (duration(quota.window.millis()), quota.limit.get()))
    }

    pub(crate) fn shortest_window(&self) -> Duration {
        self.windows().map(|(window, _)| window).min().unwrap_or_default()
    }

    /// Whether the algorithm can promise a turn.
    pub(crate) fn can_book(&self) -> bool {
        matches!(self.algorithm, Algorithm::Log | Algorithm::Buckets(_))
    }

    /// The core's form of this.
    pub(crate) fn limit(&self) -> Result<Limit<'_>, Error> {
        let quotas = self.quotas.iter().map_while(|&quota| quota).collect();
        let algorithm = match (self.algorithm, self.zone) {
            (algorithm, None) => algorithm,
            (Algorithm::Fixed(calendar), zone) => Algorithm::Fixed(Calendar { zone, ..calendar }),
            _ => return Err(sliding_window_core::Error::Needs("TZ", "FIXED").into()),
        };
        Ok(Limit {
            storage: self.storage,
            ban: self.ban,
            shadow: self.shadow,
            name: self.name.as_ref().map(|name| Name::new(name.as_bytes())).transpose()?,
            rule: Rule { quotas, algorithm },
        })
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(rule: &str) -> Result<Self, Error> {
        Self::parse(rule)
    }
}
