//! Bans: by hand, and after repeated denials.

use crate::ledger::{Ban, Ledger, Write};
use crate::request::BanRule;
use crate::values::{Clock, Span};

/// Plans `SW.BAN`, and gives the milliseconds that the earlier ban had left.
pub fn plan_ban(ledger: &impl Ledger, clock: Clock, duration: Span) -> (i64, Write<'static>) {
    let (left, mut write) = (end(ledger, clock) - clock.now, Write::default());
    let usage_expiry = usage_expiry(ledger, clock);
    if duration.millis() > 0 {
        impose(&mut write, clock, duration, usage_expiry);
    } else if ledger.ban().is_some() {
        write.ban = Some(None);
        write.expiry = usage_expiry.filter(|_| left > 0).map(|expiry| expiry.max(clock.server + 1));
    }
    (left, write)
}

/// When the key's ban ends: the call's own time if there is none.
#[inline]
pub fn end(ledger: &impl Ledger, clock: Clock) -> i64 {
    let Some(Ban { until, .. }) = ledger.ban() else { return clock.now };
    // A ban from a wrong clock ends with its key.
    clock.death(ledger.expiry()).map_or(until, |death| death.min(until)).max(clock.now)
}

/// The expiry that the key would have if it were not banned.
#[inline(always)]
pub fn usage_expiry(ledger: &impl Ledger, clock: Clock) -> Option<i64> {
    match ledger.ban() {
        Some(ban) if ban.until > clock.now => {
            Some(ban.usage_expiry).filter(|&expiry| expiry > 0).min(ledger.expiry())
        }
        _ => ledger.expiry(),
    }
}

/// Adds to `write` the expiry that the key's units need, without cutting a ban short.
#[inline]
pub fn keep_until(write: &mut Write<'_>, ledger: &impl Ledger, clock: Clock, expiry: i64) {
    write.expiry = Some(expiry);
    if let Some(ban) = ledger.ban().filter(|ban| ban.until > clock.now) {
        write.ban = Some(Some(Ban { until: end(ledger, clock), usage_expiry: expiry, ..ban }));
        write.expiry.take_if(|&mut expiry| Some(expiry) <= ledger.expiry());
    }
}

/// Whether `ban` has ended, and no denial in it still counts.
pub fn is_spent(ban: Ban, now: i64, window: i64) -> bool {
    ban.until <= now && (ban.strikes == 0 || (now - ban.first_strike).abs() >= window)
}

/// Adds to `write` a denial of a key that is not banned, which may ban it.
pub fn strike(
    write: &mut Write<'_>,
    ledger: &impl Ledger,
    clock: Clock,
    rule: BanRule,
    window: i64,
) {
    let earlier = ledger.ban().filter(|&ban| !is_spent(ban, clock.now, window));
    let (strikes, first_strike) =
        earlier.map_or((1, clock.now), |ban| (ban.strikes.saturating_add(1), ban.first_strike));
    let expiry = write.expiry.or(ledger.expiry());
    if strikes >= rule.after {
        return impose(write, clock, rule.duration, expiry);
    }
    write.ban = Some(Some(Ban { strikes, first_strike, ..Ban::default() }));
    if expiry < Some(clock.to_server(first_strike + window)) {
        write.expiry = Some(clock.to_server(first_strike + 2 * window));
    }
}

fn impose(write: &mut Write<'_>, clock: Clock, duration: Span, usage_expiry: Option<i64>) {
    let until = clock.now + duration.millis();
    // The margin lets `AT` run somewhat slower than the server's clock.
    let expiry = clock.to_server(until + duration.millis().min(60_000));
    let usage_expiry = usage_expiry.unwrap_or(0);
    write.ban = Some(Some(Ban { until, usage_expiry, ..Ban::default() }));
    write.imposes_ban = true;
    write.expiry = Some(expiry.max(usage_expiry));
}
