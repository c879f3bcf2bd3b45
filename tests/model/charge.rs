//! The commands that charge.

use super::claim::{Claim, joint_wait};
use super::key::{Entry, Key};
use super::{DAY, Limit, MAX_UNITS, Mode};

/// Why the model has no reply to give. It has changed nothing.
#[derive(Debug)]
pub enum Stop {
    /// The call gets an error with these words.
    Error(&'static str),
    /// The module was free to choose a time that its reply does not show.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// With this delay.
    Admitted(i64),
    Bystander,
    Blocked,
    Shadowed,
}

/// How one limit came out of a call.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub standing: Standing,
    pub over: bool,
    pub repeat: bool,
    /// Whether an entry was made or moved. It is then the key's last.
    pub is_charged: bool,
}

/// Runs a call, and gives its delay if it is admitted. `quoted` is the module's own, which is taken
/// if it is one of several that the manual allows.
pub fn charge(
    keys: &mut [Key],
    limits: &[Limit],
    (now, mode): (i64, Mode),
    quoted: Option<i64>,
) -> Result<(Option<i64>, Vec<Part>), Stop> {
    let claims =
        Vec::from_iter(limits.iter().map(|limit| Claim { key: &keys[limit.key], limit, now }));
    if claims.iter().any(|claim| claim.key.is_wrong_type(claim.limit)) {
        return Err(Stop::Error("WRONGTYPE"));
    }
    let enforced = Vec::from_iter(claims.iter().copied().filter(|claim| !claim.limit.shadow));
    if enforced.iter().any(costs_more) {
        return Err(Stop::Error("cannot cost more"));
    }
    let delay = admit(&enforced, mode, 0, Some(quoted))?;
    let mut own = Vec::new();
    for claim in &claims {
        let is_decided = delay.is_some() && !claim.limit.shadow;
        own.push(if is_decided {
            delay
        } else {
            admit(&[*claim], mode, delay.unwrap_or(0), None)?
        });
    }
    let has_blocker = claims.iter().zip(&own).any(|(it, own)| !it.limit.shadow && own.is_none());

    let mut plans = Vec::new();
    for (claim, own) in claims.iter().zip(own) {
        let mut standing = match (own, claim.limit.shadow) {
            (_, true) if own.is_none() || costs_more(claim) => Standing::Shadowed,
            (None, _) => Standing::Blocked,
            (Some(own), _) if delay.is_some() => Standing::Admitted(own),
            // Each limit has a turn, but they have none in common.
            (_, false) if !has_blocker && !claim.fits(now) => Standing::Blocked,
            _ => Standing::Bystander,
        };
        let entry = match standing {
            Standing::Admitted(own) => entry(claim, own),
            _ => Ok(None),
        };
        // What would be an error for a shadow must not stop the call.
        let entry = if claim.limit.shadow && entry.is_err() {
            standing = Standing::Shadowed;
            None
        } else {
            entry?
        };
        let (over, repeat) = (claim.is_over() || costs_more(claim), claim.earlier().is_some());
        plans.push((Part { standing, over, repeat, is_charged: entry.is_some() }, entry));
    }
    let commit = |(limit, (part, entry)): (&Limit, (Part, Option<Entry>))| {
        let (key, window) = (&mut keys[limit.key], limit.longest().length(now));
        if let Some(entry) = entry {
            key.entries.retain(|old| !part.repeat || old.name != limit.id);
            key.forgive(now, window);
            key.add(limit, now, entry);
        } else if let Some(ban @ (1.., _)) = limit.ban
            && part.standing == Standing::Blocked
            && (limit.cost > 0 && !part.repeat && key.banned(now) == 0)
        {
            key.strike(now, window, ban);
        }
        part
    };
    Ok((delay, limits.iter().zip(plans).map(commit).collect()))
}

/// The delay, of at least `least`, with which `claims` admit the call. `reply` is what the module
/// chose, if that shows.
fn admit(
    claims: &[Claim],
    mode: Mode,
    least: i64,
    reply: Option<Option<i64>>,
) -> Result<Option<i64>, Stop> {
    let fits = |delay| claims.iter().all(|claim| claim.fits(claim.now + delay));
    let Mode::Reserve(patience) = mode else {
        return Ok((mode == Mode::Force || fits(0)).then_some(0));
    };
    if claims.iter().any(|claim| claim.is_banned() && claim.earlier().is_none()) {
        return Ok(None);
    }
    let keeps_turn = claims.iter().all(|it| it.earlier().is_some() && it.renewed().is_none());
    let patience = if keeps_turn { 366 * DAY } else { patience };
    let wait = joint_wait(claims, least);
    Ok(match reply {
        _ if wait.least > patience => None,
        _ if wait.is_exact() => Some(wait.least),
        None => return Err(Stop::Unknown),
        Some(None) if wait.most > patience => None,
        Some(Some(delay)) if wait.allows(delay) && delay <= patience && fits(delay) => Some(delay),
        Some(_) => Some(wait.least),
    })
}

fn costs_more(claim: &Claim) -> bool {
    claim.earlier().is_some_and(|entry| entry.cost < claim.limit.cost)
}

/// The entry that an admitted limit makes or moves.
fn entry(claim: &Claim, delay: i64) -> Result<Option<Entry>, Stop> {
    let (meter, cost, time) = (claim.limit.longest(), claim.limit.cost, claim.now + delay);
    let stamp = meter.stamp(time);
    if claim.earlier().is_some() || cost == 0 {
        let moved = claim.renewed().filter(|entry| entry.stamp < stamp);
        return Ok(moved.map(|entry| Entry { stamp, time, ..entry.clone() }));
    }
    if meter.used(&claim.key.entries, claim.now) + cost > MAX_UNITS {
        return Err(Stop::Error("10^15"));
    }
    Ok(Some(Entry { stamp, time, cost, units: cost, name: claim.limit.id.clone() }))
}
