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
    Settled,
}

/// How one limit came out of a call.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub standing: Standing,
    pub over: bool,
    pub repeat: bool,
    /// Whether an entry was made, renewed or moved. It is then the key's last.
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
    if mode == Mode::Settle {
        return Ok((Some(0), limits.iter().map(|it| settle(&mut keys[it.key], it, now)).collect()));
    }
    let claims = Vec::from_iter(limits.iter().map(|limit| Claim {
        key: &keys[limit.key],
        limit,
        now,
        mode,
    }));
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
        let key = &mut keys[limit.key];
        if let Some(entry) = entry {
            key.entries.retain(|old| !part.repeat || old.name != limit.id);
            key.add(entry);
        } else if let Some(ban @ (1.., _)) = limit.ban
            && part.standing == Standing::Blocked
            && (limit.cost > 0 && !part.repeat && key.banned(now) == 0)
        {
            key.strike(limit, now, ban);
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
    let books = |it: &&Claim| it.earlier().is_none() || it.moved().is_some();
    let patience = if claims.iter().any(|it| books(&it)) { patience } else { 366 * DAY };
    let override_end =
        |it: &Claim| it.limit.meters.iter().find_map(|&meter| it.key.limit(meter, it.now).1);
    let ends = claims.iter().filter(books).filter_map(override_end);
    let patience = ends.fold(patience, |most, end| most.min(end - claims[0].now - 1));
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
    let name_end = |turn: i64| claim.limit.name_life.map(|life| turn.max(claim.now) + life);
    if let Some(entry) = claim.earlier() {
        let mut entry = entry.clone();
        if claim.moved().is_some() && (stamp > entry.stamp || time > claim.now) {
            (entry.stamp, entry.time) = (stamp.max(entry.stamp), time.max(entry.time));
        }
        entry.name_end = name_end(entry.time);
        return Ok((claim.moved().is_some() || claim.limit.renew).then_some(entry));
    } else if cost == 0 {
        return Ok(None);
    }
    if meter.used(&claim.key.entries, claim.now) + cost > MAX_UNITS {
        return Err(Stop::Error("10^15"));
    }
    Ok(Some(Entry {
        stamp,
        time,
        cost,
        units: cost,
        name: claim.limit.id.clone(),
        name_end: name_end(time),
    }))
}

fn settle(key: &mut Key, limit: &Limit, now: i64) -> Part {
    let (meter, cost, name) = (limit.longest(), limit.cost, limit.id.clone());
    let found = key.find(name.as_ref().expect("an ID"), now).map(|index| key.entries.remove(index));
    let earlier = found.filter(|entry| limit.is_fixed() || entry.stamp >= meter.oldest(now));
    let is_charged = cost > earlier.as_ref().map_or(0, |entry| entry.units);
    let new = Entry { stamp: meter.stamp(now), time: now, cost, units: cost, name, name_end: None };
    let mut entry = earlier.unwrap_or(new);
    entry.settle(cost, meter, now);
    entry.name_end = limit.name_life.map(|life| entry.time.max(now) + life);
    key.add(entry);
    Part { standing: Standing::Settled, over: false, repeat: false, is_charged }
}
