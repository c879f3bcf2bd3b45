//! From a command's words to a checked request. The words exclude the command's own name.

use super::command::Command;
use super::keyword::{Keyword, Keywords, Operand};
use super::{list, number};
use crate::error::Error;
use crate::field::Fields;
use crate::request::{BanRule, Limit, Mode, Options, Request, Storage};
use crate::rule::{Algorithm, Quota};
use crate::values::{Buckets, Id, MAX_LIMITS, Name, ScoreUnit, Span, Time};

/// Fills an empty `request` from the words of a command that takes a rule.
pub fn parse<'a, W: AsRef<[u8]>>(
    command: Command,
    words: &'a [W],
    request: &mut Request<'a>,
) -> Result<(), Error> {
    let mut parser = Parser::new(command, words);
    loop {
        request.limits.push(Limit::blank());
        if !parser.limit(request.limits.last_mut().expect("just pushed"), &mut request.options)? {
            return request.check(command.charges());
        }
        if request.limits.len() == MAX_LIMITS {
            return Err(Error::LimitCount);
        }
    }
}

/// The same for a command that takes only one limit, with less to set up. `limit` is [`Limit::blank`].
#[inline(always)]
pub fn parse_one<'a, W: AsRef<[u8]>>(
    command: Command,
    words: &'a [W],
    limit: &mut Limit<'a>,
    options: &mut Options,
) -> Result<(), Error> {
    Parser::new(command, words).limit(limit, options)?;
    limit.check(options.mode, command.charges())
}

/// The duration and the time in the words of `SW.BAN`.
pub fn parse_ban<W: AsRef<[u8]>>(words: &[W]) -> Result<(Span, Option<Time>), Error> {
    let mut parser = Parser { position: 1, ..Parser::new(Command::Ban, words) };
    let duration = number::span(parser.next().ok_or(Error::MissingValue("duration"))?, "duration")?;
    let mut at = None;
    while let Some((_, value)) = parser.option()? {
        at = Some(number::time(value)?);
    }
    Ok((duration, at))
}

/// How many keys the words of `SW.TOP` ask for.
pub fn parse_top<W: AsRef<[u8]>>(words: &[W]) -> Result<usize, Error> {
    match words.last().map(|word| (word.as_ref(), number::count(word.as_ref()))) {
        None => Ok(10),
        Some((_, count @ 1..=100)) if words.len() == 1 => Ok(count as usize),
        Some((word, _)) => Err(Error::Count("the one argument, count,", 1, 100).in_word(word)),
    }
}

struct Parser<'a, W> {
    words: &'a [W],
    position: usize,
    accepted: Keywords,
    is_counter: bool,
    given: Keywords,
}

impl<'a, W: AsRef<[u8]>> Parser<'a, W> {
    #[inline]
    fn new(command: Command, words: &'a [W]) -> Self {
        Self {
            words,
            position: 0,
            accepted: command.options(),
            is_counter: command.is_counter(),
            given: Keywords::NONE,
        }
    }

    /// Reads a limit, to the end or through an `AND`. Gives true in that case.
    #[inline(always)]
    fn limit(&mut self, limit: &mut Limit<'a>, options: &mut Options) -> Result<bool, Error> {
        let (position, Some(key)) = (self.position, self.next()) else {
            return Err(Error::Incomplete);
        };
        (limit.key, limit.position) = (key, position);
        if self.is_counter {
            limit.rule.algorithm = Algorithm::Buckets(Buckets::DEFAULT);
        }
        self.rule(limit)?;
        Ok(self.position < self.words.len() && self.options(limit, options)?)
    }

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let word = self.words.get(self.position)?;
        self.position += 1;
        Some(word.as_ref())
    }

    #[inline(always)]
    fn rule(&mut self, limit: &mut Limit<'a>) -> Result<(), Error> {
        let Some(word) = self.next() else { return Err(Error::Incomplete) };
        if list::add_quotas(word, &mut limit.rule.quotas)? {
            limit.storage = Storage::Packed;
            return Ok(());
        }
        let Some(count) = self.next() else { return Err(Error::Rule.in_word(word)) };
        let quota = Quota { window: number::window(word)?, limit: number::units(count, "limit")? };
        limit.rule.quotas.push(quota);
        Ok(())
    }

    /// The next keyword and its operand. A word is only ever a keyword where an option can start,
    /// so keys and IDs may spell anything.
    #[inline(always)]
    fn option(&mut self) -> Result<Option<(Keyword, &'a [u8])>, Error> {
        let Some(word) = self.next() else { return Ok(None) };
        let Some(keyword) = self.accepted.find(word) else {
            return Err(self.accepted.unknown(word));
        };
        if keyword != Keyword::And {
            self.given.add(keyword)?;
        }
        match if keyword.spec().operand == Operand::None { Some(word) } else { self.next() } {
            Some(value) => Ok(Some((keyword, value))),
            None => Err(Error::MissingValue(keyword.token())),
        }
    }

    #[inline(always)]
    fn options(&mut self, limit: &mut Limit<'a>, options: &mut Options) -> Result<bool, Error> {
        let (mut has_more, mut fixed, mut after) = (false, Algorithm::FIXED, None);
        while !has_more && let Some((keyword, value)) = self.option()? {
            let quoted = |error: Error| error.in_word(value);
            match keyword {
                Keyword::Cost => limit.cost = number::units(value, "COST")?,
                Keyword::Id => limit.id = Some(Id::new(value).map_err(quoted)?),
                Keyword::Renew => limit.renew = true,
                Keyword::Buckets => {
                    limit.rule.algorithm =
                        Algorithm::Buckets(Buckets::new(number::count(value)).map_err(quoted)?);
                }
                Keyword::Weighted => limit.rule.algorithm = Algorithm::Weighted,
                Keyword::Fixed => {}
                Keyword::From => {
                    fixed = Algorithm::fixed_from(number::millis(value)).map_err(quoted)?
                }
                Keyword::Packed => limit.storage = Storage::Packed,
                Keyword::Scores => {
                    limit.storage = Storage::Scores(score_unit(value).map_err(quoted)?)
                }
                Keyword::Ban => {
                    limit.ban = Some(BanRule::new(number::span(value, "BAN duration")?, 1)?)
                }
                Keyword::After => after = Some(value),
                Keyword::Shadow => limit.shadow = true,
                Keyword::Name => limit.name = Some(Name::new(value).map_err(quoted)?),
                Keyword::And => has_more = true,
                Keyword::At => options.at = Some(number::time(value)?),
                Keyword::Force => options.mode = Mode::Force,
                Keyword::Reserve => {
                    options.mode = Mode::Reserve(number::span(value, "RESERVE duration")?);
                    if options.fields.is_empty() {
                        options.fields = Fields::WITH_INFO;
                    }
                }
                Keyword::WithInfo => options.fields = Fields::WITH_INFO,
                Keyword::Return => options.fields = list::fields(value)?,
            }
        }
        if self.given.has(Keyword::Fixed) {
            limit.rule.algorithm = fixed;
        }
        if let (Some(ban), Some(after)) = (&mut limit.ban, after) {
            *ban = BanRule::new(ban.duration, number::count(after))
                .map_err(|error| error.in_word(after))?;
        }
        self.given.end_limit()?;
        Ok(has_more)
    }
}

fn score_unit(word: &[u8]) -> Result<ScoreUnit, Error> {
    let is_spelled =
        |unit: &ScoreUnit| unit.name().as_bytes().eq_ignore_ascii_case(number::trim(word));
    ScoreUnit::ALL.into_iter().find(is_spelled).ok_or(Error::ScoreUnit)
}
