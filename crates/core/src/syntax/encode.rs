//! From a request to the words that parse back to it.

use std::fmt::Write;

use arrayvec::ArrayString;

use super::command::Command;
use super::keyword::Keyword;
use crate::field::Fields;
use crate::request::{Limit, Mode, Request, Storage};
use crate::rule::Algorithm;
use crate::values::{Buckets, Units, Window};

/// Passes each word of `command`, its name first, to `word`. The request has passed its check.
/// Options that the command does not take are left out.
pub fn encode(command: Command, request: &Request<'_>, word: impl FnMut(&[u8])) {
    let mut encoder = Encoder { command, word };
    (encoder.word)(command.name().as_bytes());
    for (index, limit) in request.limits.iter().enumerate() {
        encoder.flag(Keyword::And, index > 0);
        encoder.limit(limit);
    }
    let options = request.options;
    encoder.number(Keyword::At, options.at.map(|at| at.millis() as u64));
    encoder.flag(Keyword::Force, options.mode == Mode::Force);
    if let Mode::Reserve(patience) = options.mode {
        encoder.millis(Keyword::Reserve, patience.millis());
    }
    if options.fields == Fields::WITH_INFO && command.charges() {
        encoder.flag(Keyword::WithInfo, true);
    } else if !options.fields.is_empty() {
        let mut names = Word::new();
        options.fields.iter().for_each(|field| {
            [",", field.name()].into_iter().for_each(|part| names.push_str(part))
        });
        encoder.text(Keyword::Return, Some(&names.as_bytes()[1..]));
    }
}

/// Room for the longest rule, or for every field.
type Word = ArrayString<256>;

struct Encoder<F> {
    command: Command,
    word: F,
}

impl<F: FnMut(&[u8])> Encoder<F> {
    fn limit(&mut self, limit: &Limit<'_>) {
        (self.word)(limit.key);
        let mut rule = Word::new();
        if let ([quota], Storage::Plain) = (&limit.rule.quotas[..], limit.storage) {
            write_window(&mut rule, quota.window);
            (self.word)(rule.as_bytes());
            (self.word)(itoa::Buffer::new().format(quota.limit.get()).as_bytes());
        } else {
            for quota in &limit.rule.quotas {
                write!(rule, ",{}/", quota.limit.get()).expect("room for eight quotas");
                write_window(&mut rule, quota.window);
            }
            (self.word)(&rule.as_bytes()[1..]);
        }
        self.number(Keyword::Cost, (limit.cost != Units::ONE).then_some(limit.cost.get()));
        self.text(Keyword::Id, limit.id.map(|id| id.bytes()));
        self.flag(Keyword::Renew, limit.renew);
        match limit.rule.algorithm {
            Algorithm::Log => {}
            Algorithm::Buckets(Buckets::DEFAULT) if self.command.is_counter() => {}
            Algorithm::Buckets(count) => self.number(Keyword::Buckets, Some(count.get())),
            Algorithm::Weighted => self.flag(Keyword::Weighted, true),
            fixed @ Algorithm::Fixed { from } => {
                self.flag(Keyword::Fixed, true);
                self.number(
                    Keyword::From,
                    (fixed != Algorithm::FIXED).then_some(from.millis() as u64),
                );
            }
        }
        if let Storage::Scores(unit) = limit.storage {
            self.text(Keyword::Scores, Some(unit.name().as_bytes()));
        }
        if let Some(ban) = limit.ban {
            self.millis(Keyword::Ban, ban.duration.millis());
            self.number(Keyword::After, (ban.after > 1).then_some(ban.after.into()));
        }
        self.flag(Keyword::Shadow, limit.shadow);
        self.text(Keyword::Name, limit.name.map(|name| name.bytes()));
    }

    fn flag(&mut self, keyword: Keyword, is_set: bool) {
        if is_set && self.command.options().has(keyword) {
            (self.word)(keyword.token().as_bytes());
        }
    }

    fn text(&mut self, keyword: Keyword, value: Option<&[u8]>) {
        if let Some(value) = value.filter(|_| self.command.options().has(keyword)) {
            (self.word)(keyword.token().as_bytes());
            (self.word)(value);
        }
    }

    fn number(&mut self, keyword: Keyword, value: Option<u64>) {
        let mut digits = itoa::Buffer::new();
        self.text(keyword, value.map(|value| digits.format(value).as_bytes()));
    }

    fn millis(&mut self, keyword: Keyword, millis: i64) {
        self.text(keyword, Some(format!("{millis}ms").as_bytes()));
    }
}

fn write_window(text: &mut Word, window: Window) {
    let (count, unit) =
        window.months().map_or((window.millis(), "ms"), |months| (months.into(), "mo"));
    text.push_str(itoa::Buffer::new().format(count));
    text.push_str(unit);
}
