//! From a `rate_limit` as it is written to the client's configuration.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Duration;

use serde_saphyr::Spanned;
use sliding_window_client::{self as client, Config, Local};
use sliding_window_core::limit::{Buckets, Quota, Quotas, Units, Window};
use sliding_window_core::syntax;

use super::file::RateLimit;
use super::key;
use super::mistake::{Mistake, unknown};
use crate::protocol::{Override, Unit};

/// A log has up to an entry for each unit of its limit.
const LONGEST_LOG: u64 = 1_000_000;

/// One limit of a descriptor.
#[derive(Clone)]
pub struct Limit {
    pub config: Config,
    pub quotas: Quotas,
    pub name: Option<String>,
    /// What ends its keys: its name, or else its longest window. Never its number.
    pub tag: String,
    pub is_shadow: bool,
    pub charge_denied: Option<bool>,
}

/// A length of time as the module reads it: `250ms`, `15m`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, sliding_window_core::Error> {
    Ok(Duration::from_millis(syntax::span(text.as_bytes(), "a duration")?.millis() as u64))
}

impl Limit {
    /// `None` if it is `unlimited`.
    pub fn read(written: &RateLimit, shadow_mode: bool) -> Result<Option<Self>, Mistake> {
        let Some((rule, is_calendar)) = rule_of(written)? else { return Ok(None) };
        let wrong = |cause: &dyn Display| match written.rule.as_ref().or(written.unit.as_ref()) {
            Some(place) => Mistake::at(place, cause),
            None => Mistake::new(cause),
        };
        let limit = Self::of(&rule).map_err(|cause| wrong(&cause))?;
        let has_months = limit.quotas.iter().any(|quota| quota.window.months().is_some());
        let counted = limit.algorithm(written, is_calendar || has_months).map_err(|mistake| {
            written.rule.iter().fold(mistake, |mistake, place| mistake.or_at(place))
        })?;
        let is_shadow = shadow_mode || written.shadow == Some(true);
        let banning = with_ban(counted, written)?;
        // A limit that is only being tried bans nobody.
        let config = if is_shadow { counted.shadow() } else { banning };
        check(config).map_err(|cause| wrong(&cause))?;
        let name = written.name.clone().filter(|name| !name.is_empty());
        let tag = name.as_deref().map_or(limit.tag, key::word);
        let charge_denied = written.charge_denied;
        Ok(Some(Self { config, quotas: limit.quotas, name, tag, is_shadow, charge_denied }))
    }

    /// The limit that a descriptor brings, unless it makes no sense.
    pub fn from_override(given: &Override, is_shadow: bool) -> Option<Self> {
        let unit = Unit::try_from(given.unit).ok().filter(|&unit| unit != Unit::Unknown)?;
        let multiplier = given.unit_multiplier.unwrap_or(1).max(1);
        let rule = spell(given.requests_per_unit.into(), multiplier, unit, unit.is_calendar());
        let limit = Self::of(&rule).ok()?;
        let config = limit.algorithm(&RateLimit::default(), unit.is_calendar()).ok()?;
        Some(Self { config: if is_shadow { config.shadow() } else { config }, is_shadow, ..limit })
    }

    /// The client's limit on `key`.
    pub fn on(&self, key: &str) -> client::Limit {
        let limit = client::Limit::new(key, self.config);
        match &self.name {
            Some(name) => limit.named(key::printable(name)),
            None => limit,
        }
    }

    /// The window with the least limit.
    pub fn tightest(&self) -> Quota {
        *self.quotas.iter().min_by_key(|quota| quota.limit.get()).expect("a rule has a window")
    }

    fn of(rule: &str) -> Result<Self, client::Error> {
        let (config, quotas) = (Config::parse(rule)?, syntax::quotas(rule.as_bytes())?);
        let longest = quotas.iter().map(|quota| quota.window).max().expect("a rule has a window");
        let tag = window_name(longest);
        Ok(Self { config, quotas, name: None, tag, is_shadow: false, charge_denied: None })
    }

    fn algorithm(&self, written: &RateLimit, is_calendar: bool) -> Result<Config, Mistake> {
        let weighted = written.weighted.as_ref().filter(|it| it.value);
        let calendar_option = written.tz.as_ref().or(written.fixed_from.as_ref());
        let is_estimate = written.buckets.is_some() || weighted.is_some();
        let is_fixed = written.fixed.as_ref().map_or(is_calendar && !is_estimate, |it| it.value);
        let is_huge = self.quotas.iter().any(|quota| quota.limit.get() > LONGEST_LOG);
        if let Some(option) = calendar_option.filter(|_| !is_fixed) {
            return Err(Mistake::at(option, "`tz` and `fixed_from` need `fixed: true`"));
        }
        match (&written.buckets, weighted, is_fixed) {
            (None, None, true) => self.calendar(written),
            (None, Some(_), false) => Ok(self.config.weighted()),
            (Some(count), None, false) => at(count, self.config.buckets(count.value)),
            (None, None, false) if !is_huge => Ok(self.config),
            (None, None, false) if self.quotas.len() == 1 => {
                self.config.buckets(Buckets::DEFAULT.get()).map_err(Mistake::new)
            }
            (None, None, false) => Err(Mistake::new(
                "a limit over a million is counted in buckets, which take one window: \
                 make `rate_limit` a list, and give that window an item of its own",
            )),
            _ => Err(Mistake::new("choose one of `buckets`, `weighted` and `fixed`")),
        }
    }

    fn calendar(&self, written: &RateLimit) -> Result<Config, Mistake> {
        let mut config = self.config.fixed();
        if let Some(from) = &written.fixed_from {
            let example = "`fixed_from` takes a time with its offset, such as 2027-01-31T00:00:00Z";
            let start = at(from, from.value.parse::<jiff::Timestamp>().map_err(|_| example))?;
            config = at(from, config.fixed_from(at(from, start.try_into())?))?;
        }
        written.tz.as_ref().map_or(Ok(config), |zone| at(zone, config.time_zone(&zone.value)))
    }
}

/// The rule as one word, and whether its unit follows the calendar. `None` is unlimited.
fn rule_of(written: &RateLimit) -> Result<Option<(String, bool)>, Mistake> {
    let unlimited = written.unlimited.as_ref().filter(|it| it.value);
    let unit = written.unit.as_ref().filter(|it| !it.value.is_empty());
    let has_numbers = written.requests_per_unit.is_some() || written.unit_multiplier.is_some();
    match (unlimited, &written.rule, unit) {
        (Some(_), None, None) => Ok(None),
        (Some(place), ..) => Err(Mistake::at(place, "`unlimited` takes no `unit` or `rule`")),
        (None, Some(rule), None) if !has_numbers => Ok(Some((rule.value.clone(), false))),
        (None, Some(rule), _) => {
            Err(Mistake::at(rule, "`rule` stands in place of `unit` and `requests_per_unit`"))
        }
        (None, None, None) => Err(Mistake::new(
            "`rate_limit` needs `unit` and `requests_per_unit`, or `rule`, or `unlimited: true`",
        )),
        (None, None, Some(name)) => {
            let known = || unknown("unit", &name.value, &Unit::ALL.map(Unit::name));
            let unit = at(name, Unit::named(name.value.trim()).ok_or_else(known))?;
            let missing = "`unit` needs `requests_per_unit`, which is 0 to deny every request";
            let count = at(name, written.requests_per_unit.as_ref().ok_or(missing))?;
            at(count, Units::new(count.value, "requests_per_unit"))?;
            let slides = written.fixed.as_ref().is_some_and(|it| !it.value)
                || written.weighted.as_ref().is_some_and(|it| it.value)
                || written.buckets.is_some();
            let is_calendar = unit.is_calendar() && !slides;
            let multiplier = written.unit_multiplier.as_ref().map_or(1, |it| it.value);
            Ok(Some((spell(count.value, multiplier, unit, is_calendar), is_calendar)))
        }
    }
}

fn spell(count: u64, multiplier: u32, unit: Unit, is_calendar: bool) -> String {
    if is_calendar {
        format!("{count}/{multiplier}{}", unit.name())
    } else {
        format!("{count}/{}s", u64::from(multiplier) * unit.seconds())
    }
}

fn with_ban(config: Config, written: &RateLimit) -> Result<Config, Mistake> {
    match (&written.ban, &written.ban_after) {
        (None, None) => Ok(config),
        (None, Some(after)) => Err(Mistake::at(after, "`ban_after` needs `ban`")),
        (Some(ban), after) => {
            let after = after.as_ref().map_or(1, |it| it.value);
            at(ban, config.ban(at(ban, duration(&ban.value))?, after))
        }
    }
}

/// `minute`, `5minute` or `500ms`.
fn window_name(window: Window) -> String {
    match Unit::dividing(window) {
        _ if window.millis() % 1000 != 0 => format!("{}ms", window.millis()),
        (1, unit) => unit.name().into(),
        (count, unit) => format!("{count}{}", unit.name()),
    }
}

/// Has the module's own code find options that cannot be combined.
fn check(config: Config) -> Result<(), client::Error> {
    static TRIAL: LazyLock<Local> = LazyLock::new(Local::new);
    TRIAL.check(&client::Limit::new("trial", config).into()).map(drop)
}

fn at<T, P>(place: &Spanned<P>, outcome: Result<T, impl Display>) -> Result<T, Mistake> {
    outcome.map_err(|cause| Mistake::at(place, cause))
}
