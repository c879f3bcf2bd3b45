//! From a command's words to a checked request. The words exclude the command's own name.

mod keyword;
mod number;

pub use keyword::Grammar;
use keyword::{Keyword, Keywords};
pub use number::{integer, time, units, window};

use crate::{Algorithm, Buckets, Error, Id, MAX_LIMITS, Mode, Rule, Time, Units};

/// `key window limit` and the options that belong to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit<'a> {
    /// The key's position among the words.
    pub key: usize,
    pub rule: Rule,
    pub cost: Units,
    pub id: Option<Id<'a>>,
    pub packed: bool,
}

/// The options that belong to the whole call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub at: Option<Time>,
    pub mode: Mode,
    pub with_info: bool,
}

/// Parses a command that names one limit.
#[inline]
pub fn parse_one<W: AsRef<[u8]>>(
    words: &[W],
    grammar: Grammar,
) -> Result<(Limit<'_>, Options), Error> {
    let mut parser = Parser::new(words, grammar);
    let limit = parser.limit()?;
    Ok((limit, parser.options))
}

/// Parses `SW.MACQUIRE`. After an error, `limits` holds those that came before it.
pub fn parse_many<'a, W: AsRef<[u8]>>(
    words: &'a [W],
    limits: &mut Vec<Limit<'a>>,
) -> Result<Options, Error> {
    let mut parser = Parser::new(words, Grammar::MACQUIRE);
    loop {
        let limit = parser.limit()?;
        let key = words[limit.key].as_ref();
        if limits.iter().any(|earlier| words[earlier.key].as_ref() == key) {
            return Err(Error::DuplicateKey);
        }
        limits.push(limit);
        if !parser.seen.has(Keyword::And) {
            return Ok(parser.options);
        }
        if limits.len() == MAX_LIMITS {
            return Err(Error::LimitCount);
        }
        parser.seen.retain(Keywords::OF_CALL);
    }
}

struct Parser<'a, W> {
    words: &'a [W],
    position: usize,
    grammar: Grammar,
    seen: Keywords,
    options: Options,
}

impl<'a, W: AsRef<[u8]>> Parser<'a, W> {
    #[inline]
    fn new(words: &'a [W], grammar: Grammar) -> Self {
        Self { words, position: 0, grammar, seen: Keywords::default(), options: Options::default() }
    }

    /// Reads one limit, up to the end or through the next `AND`. A word is only ever a keyword
    /// where an option can start, so keys and IDs may spell anything.
    #[inline]
    fn limit(&mut self) -> Result<Limit<'a>, Error> {
        let key = self.position;
        let [_, window, limit, ..] = &self.words[key..] else {
            return Err(Error::Incomplete);
        };
        self.position += 3;
        let rule = Rule {
            window: number::window(window.as_ref())?,
            limit: number::units(limit.as_ref(), "limit")?,
            algorithm: if self.grammar.counter {
                Algorithm::Buckets(Buckets::DEFAULT)
            } else {
                Algorithm::Log
            },
        };
        let mut limit = Limit { key, rule, cost: Units::ONE, id: None, packed: false };
        while let Some(word) = self.next() {
            let keyword = self.grammar.accepts.find(word)?;
            self.note(keyword)?;
            match keyword {
                Keyword::Cost => limit.cost = number::units(self.value(keyword)?, "COST")?,
                Keyword::Id => limit.id = Some(Id::new(self.value(keyword)?)?),
                Keyword::Packed => limit.packed = true,
                Keyword::Weighted => limit.rule.algorithm = Algorithm::Weighted,
                Keyword::Buckets => {
                    let count = integer(self.value(keyword)?).unwrap_or(u64::MAX);
                    limit.rule.algorithm = Algorithm::Buckets(Buckets::new(count)?);
                }
                Keyword::At => self.options.at = Some(number::time(self.value(keyword)?)?),
                Keyword::WithInfo => self.options.with_info = true,
                Keyword::Force => self.options.mode = Mode::Force,
                Keyword::Reserve => {
                    self.options.mode = Mode::Reserve(number::patience(self.value(keyword)?)?);
                    self.options.with_info = true;
                }
                Keyword::And => break,
            }
        }
        if limit.id.is_some() && (limit.packed || limit.rule.algorithm != Algorithm::Log) {
            return Err(Error::IdUnsupported);
        }
        Ok(limit)
    }

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let word = self.words.get(self.position)?;
        self.position += 1;
        Some(word.as_ref())
    }

    #[inline]
    fn value(&mut self, keyword: Keyword) -> Result<&'a [u8], Error> {
        self.next().ok_or_else(|| Error::MissingValue(keyword.name()))
    }

    #[inline]
    fn note(&mut self, keyword: Keyword) -> Result<(), Error> {
        if self.seen.has(keyword) {
            return Err(Error::Repeated(keyword.name()));
        }
        if let Some(rival) = keyword.rival().filter(|&rival| self.seen.has(rival)) {
            return Err(Error::Conflict(rival.name(), keyword.name()));
        }
        self.seen.insert(keyword);
        Ok(())
    }
}
