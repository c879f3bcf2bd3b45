//! From a command's words to a checked request. The words exclude the command's own name.

use super::command::Command;
use super::keyword::{Given, Keyword, Operand, Topic};
use super::{list, number};
use crate::engine::{Amendment, Claim, Fields, Mode, Options, Request};
use crate::error::{Error, quote};
use crate::limit::{
    Algorithm, BanRule, Buckets, Calendar, Id, MAX_LIMITS, Name, Quota, Quotas, ScoreUnit, Storage,
    Time, Zone,
};

/// Fills an empty `request` from the words of a command that takes a rule.
pub fn parse<'a, W: AsRef<[u8]>>(
    command: Command,
    words: &'a [W],
    request: &mut Request<'a>,
) -> Result<(), Error> {
    let mut parser = Parser::new(command, words);
    while request.claims.len() < MAX_LIMITS {
        request.claims.push(Claim::default());
        if !parser.claim(request.claims.last_mut().expect("just pushed"), &mut request.options)? {
            return request.check(command.charges());
        }
    }
    Err(Error::LimitCount)
}

/// The same for a command that takes only one limit, with less to set up. Only `SW.INFO` may leave
/// the rule out, which then has no quotas.
#[inline(always)]
pub fn parse_one<'a, W: AsRef<[u8]>>(
    command: Command,
    words: &'a [W],
    claim: &mut Claim<'a>,
    options: &mut Options,
) -> Result<(), Error> {
    let mut parser = Parser::new(command, words);
    if command == Command::Info && words.get(1).is_none_or(is_keyword) {
        (claim.demand.key, parser.position) = (words.first().ok_or(Error::Incomplete)?.as_ref(), 1);
        parser.options(claim, options)?;
        return parser
            .limit_option
            .map_or(Ok(()), |option| Err(Error::Needs(option.token(), "a rule")));
    }
    parser.claim(claim, options)?;
    claim.check(options.mode, command.charges())
}

/// No rule spells one.
fn is_keyword(word: &impl AsRef<[u8]>) -> bool {
    Keyword::find(word.as_ref()).is_some()
}

/// The words of a command that changes a key without a rule, and its `AT`. The first word is the key.
pub fn parse_amendment<'a, W: AsRef<[u8]>>(
    command: Command,
    words: &'a [W],
) -> Result<(Amendment<'a>, Option<Time>), Error> {
    let mut parser = Parser { position: 1, ..Parser::new(command, words) };
    let mut next = |name| parser.next().ok_or(Error::MissingValue(name));
    let amendment = match command {
        Command::Settle => {
            Amendment::Settle(next("receipt")?, number::units(next("units")?, "units")?)
        }
        Command::Refund => {
            Amendment::Refund(next("receipt")?, number::units(next("units")?, "units")?)
        }
        Command::Ban => Amendment::Ban(number::span(next("duration")?, "duration")?),
        Command::Override => {
            let (span, mut quotas) = (number::span(next("duration")?, "duration")?, Quotas::new());
            match words.get(2).is_none_or(is_keyword) {
                true if span.millis() > 0 => return Err(Error::Needs("an override", "a rule")),
                true => {}
                false => _ = parser.rule(&mut quotas)?,
            }
            Amendment::Override(span, quotas)
        }
        _ => Amendment::Reset,
    };
    let mut at = None;
    while let Some((_, value)) = parser.option()? {
        at = Some(number::time(value)?);
    }
    Ok((amendment, at))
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
    command: Command,
    words: &'a [W],
    position: usize,
    given: Given,
    /// The latest option that belongs to a limit.
    limit_option: Option<Keyword>,
    lacks_cost: bool,
}

impl<'a, W: AsRef<[u8]>> Parser<'a, W> {
    fn new(command: Command, words: &'a [W]) -> Self {
        let given = Given::default();
        Self { command, words, position: 0, given, limit_option: None, lacks_cost: false }
    }

    fn next(&mut self) -> Option<&'a [u8]> {
        let word = self.words.get(self.position)?;
        self.position += 1;
        Some(word.as_ref())
    }

    /// Reads a limit, to the end or through an `AND`. Gives true in that case.
    #[inline(always)]
    fn claim(&mut self, claim: &mut Claim<'a>, options: &mut Options) -> Result<bool, Error> {
        let (position, Some(key)) = (self.position, self.next()) else {
            return Err(Error::Incomplete);
        };
        (claim.position, claim.demand.key) = (position, key);
        if self.command.is_counter() {
            claim.limit.rule.algorithm = Algorithm::Buckets(Buckets::DEFAULT);
        }
        claim.limit.storage = self.rule(&mut claim.limit.rule.quotas)?;
        let is_bare = self.position == self.words.len() && options.mode != Mode::Settle;
        Ok(!is_bare && self.options(claim, options)?)
    }

    /// Reads a rule in either form, and gives the store that this form asks for.
    #[inline(always)]
    fn rule(&mut self, quotas: &mut Quotas) -> Result<Storage, Error> {
        let Some(word) = self.next() else { return Err(Error::Incomplete) };
        if list::add_quotas(word, quotas)? {
            return Ok(Storage::Packed);
        }
        let Some(count) = self.next() else { return Err(Error::Rule.in_word(word)) };
        quotas.push(Quota { window: number::window(word)?, limit: number::units(count, "limit")? });
        Ok(Storage::Plain)
    }

    /// The next keyword and its operand. A word is only ever a keyword where an option can start,
    /// so keys and IDs may spell anything.
    #[inline(always)]
    fn option(&mut self) -> Result<Option<(Keyword, &'a [u8])>, Error> {
        let Some(word) = self.next() else { return Ok(None) };
        let keyword = Keyword::find(word).filter(|found| self.command.takes(found.spec().topic));
        let Some(keyword) = keyword else { return Err(unknown_option(self.command, word)) };
        self.given.add(keyword)?;
        if keyword.spec().topic < Topic::More {
            self.limit_option = Some(keyword);
        }
        match if keyword.spec().operand == Operand::Flag { Some(word) } else { self.next() } {
            Some(value) => Ok(Some((keyword, value))),
            None => Err(Error::MissingValue(keyword.token())),
        }
    }

    /// Reads a limit's options, to the end or through an `AND`. Gives true in that case.
    #[inline(always)]
    fn options(&mut self, claim: &mut Claim<'a>, options: &mut Options) -> Result<bool, Error> {
        let Claim { limit, demand, .. } = claim;
        let (mut has_more, mut calendar, mut after) = (false, Calendar::default(), None);
        while !has_more && let Some((keyword, value)) = self.option()? {
            let quoted = |error: Error| error.in_word(value);
            match keyword {
                Keyword::Cost => demand.cost = number::units(value, "COST")?,
                Keyword::Id => demand.id = Some(Id::new(value).map_err(quoted)?),
                Keyword::Renew => demand.renew = true,
                Keyword::For => demand.id_life = Some(number::span(value, "FOR duration")?),
                Keyword::Buckets => {
                    let count = Buckets::new(number::count(value)).map_err(quoted)?;
                    limit.rule.algorithm = Algorithm::Buckets(count);
                }
                Keyword::Weighted => limit.rule.algorithm = Algorithm::Weighted,
                Keyword::Fixed => {}
                Keyword::From => {
                    calendar = calendar.starting(number::millis(value)).map_err(quoted)?
                }
                Keyword::Tz => calendar.zone = Some(Zone::new(value).map_err(quoted)?),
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
                Keyword::Settle => options.mode = Mode::Settle,
                Keyword::WithInfo => options.fields = Fields::WITH_INFO,
                Keyword::Return => options.fields = list::fields(value)?,
            }
        }
        if self.given.has(Keyword::Fixed) {
            limit.rule.algorithm = Algorithm::Fixed(calendar);
        }
        if let (Some(ban), Some(after)) = (&mut limit.ban, after) {
            let rule = BanRule::new(ban.duration, number::count(after));
            *ban = rule.map_err(|error| error.in_word(after))?;
        }
        self.lacks_cost |= !self.given.has(Keyword::Cost);
        // A cost that was left out would settle real usage to 1.
        if options.mode == Mode::Settle && self.lacks_cost {
            return Err(Error::Needs("SETTLE", "a COST for each limit"));
        }
        self.given = self.given.end_limit()?;
        Ok(has_more)
    }
}

#[cold]
fn unknown_option(command: Command, word: &[u8]) -> Error {
    let accepted = Vec::from_iter(command.options().map(|spec| spec.token));
    Error::UnknownOption { word: quote(word), accepted: accepted.join(", ").into() }
}

fn score_unit(word: &[u8]) -> Result<ScoreUnit, Error> {
    let is_spelled =
        |unit: &ScoreUnit| unit.name().as_bytes().eq_ignore_ascii_case(number::trim(word));
    ScoreUnit::ALL.into_iter().find(is_spelled).ok_or(Error::ScoreUnit)
}
