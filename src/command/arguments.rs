//! The grammar as `COMMAND DOCS` and redis-cli's hints show it.

use sliding_window_core::syntax::{Command, Keyword, KeywordSpec, Operand, Place, Topic};

use crate::host::{Argument, Kind};

pub fn of(command: Command) -> Vec<Argument> {
    let key = required("key", Kind::Key, "The limiter's key.");
    let mut arguments = match command {
        Command::Refund | Command::Settle => vec![
            key,
            required("receipt", Kind::String, "The receipt or ID of a charge."),
            required(
                "units",
                Kind::Integer,
                "For a refund, the most to give back. To settle, what the charge is to hold.",
            ),
        ],
        Command::Ban => {
            vec![key, required("duration", Kind::String, "How long from now. 0 lifts the ban.")]
        }
        Command::Override => vec![
            key,
            required(
                "duration",
                Kind::String,
                "How long from now. 0 lifts the override, and needs no rule.",
            ),
            optional(rule()),
        ],
        Command::Reset => vec![key],
        Command::Info => [vec![key, optional(rule())], options(command, true)].concat(),
        Command::Top => vec![optional(required(
            "count",
            Kind::Integer,
            "How many keys: up to 100. Default 10.",
        ))],
        _ => [vec![key, rule()], options(command, true)].concat(),
    };
    if command.takes(Topic::More) {
        let limit = [vec![keyword(Keyword::And.spec())], arguments.clone()].concat();
        let more = optional(required("more-limits", Kind::Block(limit), "Further limits."));
        arguments.push(Argument { repeated: true, ..more });
    }
    [arguments, options(command, false)].concat()
}

fn rule() -> Argument {
    let two_words = vec![
        required("window", Kind::String, "Seconds, or numbers with units, such as 1m or 1h30m."),
        required("limit", Kind::Integer, "The most units in any window."),
    ];
    let forms = vec![
        required(
            "limit/window",
            Kind::String,
            "Up to 8 limits with their windows, such as 10/s,100/m.",
        ),
        required("window-limit", Kind::Block(two_words), "One window and its limit."),
    ];
    required("rule", Kind::OneOf(forms), "How many units may pass in which time.")
}

/// The options that belong to one limit, or else those of the whole call.
fn options(command: Command, of_limit: bool) -> Vec<Argument> {
    let with_dependants = |spec: &KeywordSpec| {
        let dependants = command.options().filter(|other| other.place == Place::With(spec.keyword));
        let parts = Vec::from_iter(
            [keyword(spec)].into_iter().chain(dependants.map(keyword).map(optional)),
        );
        if parts.len() == 1 {
            keyword(spec)
        } else {
            required(spec.token, Kind::Block(parts), spec.summary)
        }
    };
    let option = |spec: &'static KeywordSpec| match spec.place {
        Place::Alone => Some(with_dependants(spec)),
        Place::With(_) => None,
        Place::OneOf(kind) => {
            let group = || command.options().filter(|other| other.place == spec.place);
            let choices = Kind::OneOf(group().map(with_dependants).collect());
            (group().next()?.keyword == spec.keyword)
                .then(|| required(kind.name(), choices, "At most one of these."))
        }
    };
    let is_wanted =
        |spec: &&KeywordSpec| spec.topic != Topic::More && (spec.topic < Topic::More) == of_limit;
    command.options().filter(is_wanted).filter_map(option).map(optional).collect()
}

fn keyword(spec: &KeywordSpec) -> Argument {
    let (name, kind) = match spec.operand {
        Operand::Flag => (spec.token, Kind::Token),
        Operand::Integer(name) => (name, Kind::Integer),
        Operand::Text(name) => (name, Kind::String),
        Operand::UnixTime => ("unix-time-milliseconds", Kind::UnixTime),
    };
    Argument { token: Some(spec.token), ..required(name, kind, spec.summary) }
}

fn required(name: &'static str, kind: Kind, summary: &'static str) -> Argument {
    Argument { name, kind, token: None, summary, optional: false, repeated: false }
}

fn optional(argument: Argument) -> Argument {
    Argument { optional: true, ..argument }
}
