//! The model's calls as commands.

use crate::model::{Counting, Limit, Meter, Mode, Window};

pub const FIELDS: [&str; 16] = [
    "allowed",
    "remaining",
    "wait_ms",
    "reset_ms",
    "receipt",
    "limit",
    "window_ms",
    "used",
    "next_ms",
    "over",
    "repeat",
    "banned_ms",
    "previous",
    "current",
    "now_ms",
    "override_ms",
];

pub fn key(index: usize) -> String {
    format!("k{index}")
}

/// The rule alone, in either of its forms.
pub fn windows(limit: &Limit) -> String {
    let window = |meter: &Meter| match meter.window {
        Window::Millis(millis) => format!("{millis}ms"),
        Window::Months(12) => "1year".into(),
        Window::Months(months) => format!("{months}mo"),
    };
    let first = &limit.meters[0];
    if limit.is_one_word {
        let each = limit.meters.iter().map(|meter| format!("{}/{}", meter.limit, window(meter)));
        Vec::from_iter(each).join(",")
    } else {
        format!("{} {}", window(first), first.limit)
    }
}

/// The key, the rule, and the options that every command with a rule takes.
pub fn rule(limit: &Limit) -> String {
    let counting = match limit.meters[0].counting {
        Counting::Log => String::new(),
        Counting::Buckets(count) => format!("BUCKETS {count}"),
        Counting::Weighted => "WEIGHTED".into(),
        Counting::Fixed(None) => "FIXED".into(),
        Counting::Fixed(Some(from)) => format!("FIXED FROM {from}"),
    };
    let store = match limit.scores {
        Some(unit) => format!("SCORES {unit}"),
        None => if limit.packed { "PACKED" } else { "" }.into(),
    };
    format!("{} {} {counting} {store}", key(limit.key), windows(limit))
}

pub fn charged_limit(limit: &Limit, mode: Mode) -> String {
    let options = [
        (limit.cost != 1 || mode == Mode::Settle).then(|| format!("COST {}", limit.cost)),
        limit.id.as_ref().map(|id| format!("ID {id}")),
        limit.renew.then(|| "RENEW".into()),
        limit.name_life.map(|life| format!("FOR {life}ms")),
        limit.ban.map(|(duration, _)| format!("BAN {duration}ms")),
        limit.ban.filter(|&(_, after)| after > 1).map(|(_, after)| format!("AFTER {after}")),
        limit.shadow.then(|| "SHADOW".into()),
        limit.is_named.then(|| format!("NAME {}", key(limit.key))),
    ];
    format!("{} {}", rule(limit), Vec::from_iter(options.into_iter().flatten()).join(" "))
}

/// `is_multi` asks for `SW.MACQUIRE`, which more than one limit needs.
pub fn charge(
    limits: &[Limit],
    is_multi: bool,
    (now, mode): (i64, Mode),
    fields: &[&str],
) -> String {
    let name = match limits[0].is_log() {
        _ if is_multi => "SW.MACQUIRE",
        true => "SW.ACQUIRE",
        false => "SWC.INCR",
    };
    let limits = Vec::from_iter(limits.iter().map(|it| charged_limit(it, mode))).join(" AND ");
    let mode = match mode {
        Mode::Try => String::new(),
        Mode::Force => "FORCE".into(),
        Mode::Settle => "SETTLE".into(),
        Mode::Reserve(patience) => format!("RESERVE {patience}ms"),
    };
    let fields = match fields {
        [] => String::new(),
        _ if fields == &FIELDS[..5] => "WITHINFO".into(),
        _ => format!("RETURN {}", fields.join(",")),
    };
    format!("{name} {limits} AT {now} {mode} {fields}")
}
