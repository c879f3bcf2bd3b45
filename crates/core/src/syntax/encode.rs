//! From a request to the words that parse back to it.

use super::command::Command;
use super::keyword::Keyword;
use crate::engine::{Amendment, Claim, Fields, Mode, Request};
use crate::limit::spelling::{Word, push_window, rule_word};
use crate::limit::{Algorithm, Buckets, Span, Storage, Time, Units};

/// Passes each word of `command`, its name first, to `word`. The request has passed its check.
/// Options that the command does not take are left out.
pub fn encode(command: Command, request: &Request<'_>, word: impl FnMut(&[u8])) {
    let (mut encoder, options) = (Encoder { command, word }, request.options);
    (encoder.word)(command.name().as_bytes());
    for (index, claim) in request.claims.iter().enumerate() {
        encoder.flag(Keyword::And, index > 0);
        encoder.claim(claim, options.mode);
    }
    encoder.time(Keyword::At, options.at);
    match options.mode {
        Mode::Try => {}
        Mode::Force => encoder.flag(Keyword::Force, true),
        Mode::Reserve(patience) => encoder.span(Keyword::Reserve, Some(patience)),
        Mode::Settle => encoder.flag(Keyword::Settle, true),
    }
    if options.fields == Fields::WITH_INFO && command.charges() {
        encoder.flag(Keyword::WithInfo, true);
    } else if !options.fields.is_empty() {
        let mut names = Word::new();
        options
            .fields
            .iter()
            .flat_map(|field| [",", field.name()])
            .for_each(|part| names.push_str(part));
        encoder.text(Keyword::Return, Some(&names.as_bytes()[1..]));
    }
}

/// The same for a command that changes `key` without a rule.
pub fn encode_amendment(
    key: &[u8],
    amendment: &Amendment<'_>,
    at: Option<Time>,
    mut word: impl FnMut(&[u8]),
) {
    let number = |number: u64| Vec::from(number.to_string());
    let span = |span: &Span| Vec::from(format!("{}ms", span.millis()));
    let (command, operands) = match amendment {
        Amendment::Settle(name, units) => {
            (Command::Settle, vec![name.to_vec(), number(units.get())])
        }
        Amendment::Refund(name, units) => {
            (Command::Refund, vec![name.to_vec(), number(units.get())])
        }
        Amendment::Ban(duration) => (Command::Ban, vec![span(duration)]),
        Amendment::Override(duration, quotas) => {
            (Command::Override, vec![span(duration), rule_word(quotas).as_bytes().into()])
        }
        Amendment::Reset => (Command::Reset, Vec::new()),
    };
    [command.name().as_bytes(), key].into_iter().for_each(&mut word);
    // An override that is lifted has no rule.
    let is_blank = |operand: &&Vec<u8>| operand.is_empty() && command == Command::Override;
    operands.iter().filter(|operand| !is_blank(operand)).for_each(|operand| word(operand));
    Encoder { command, word }.time(Keyword::At, at);
}

/// An algorithm as `SW.INFO` gives it: `log`, or the words that ask for it.
pub fn algorithm_words(algorithm: Algorithm) -> String {
    let mut words = Vec::new();
    let word = |word: &[u8]| {
        let text = String::from_utf8_lossy(word);
        words.push(if Keyword::find(word).is_some() { text.to_lowercase() } else { text.into() });
    };
    Encoder { command: Command::Info, word }.algorithm(algorithm);
    if words.is_empty() { "log".into() } else { words.join(" ") }
}

struct Encoder<F> {
    command: Command,
    word: F,
}

impl<F: FnMut(&[u8])> Encoder<F> {
    fn claim(&mut self, Claim { limit, demand, .. }: &Claim<'_>, mode: Mode) {
        (self.word)(demand.key);
        match (&limit.rule.quotas[..], limit.storage) {
            ([], _) => return,
            ([quota], Storage::Plain) => {
                let mut window = Word::new();
                push_window(&mut window, quota.window, false);
                (self.word)(window.as_bytes());
                (self.word)(itoa::Buffer::new().format(quota.limit.get()).as_bytes());
            }
            (quotas, _) => (self.word)(rule_word(quotas).as_bytes()),
        }
        let has_cost = demand.cost != Units::ONE || mode == Mode::Settle;
        self.number(Keyword::Cost, has_cost.then_some(demand.cost.get()));
        self.text(Keyword::Id, demand.id.map(|id| id.bytes()));
        self.flag(Keyword::Renew, demand.renew);
        self.span(Keyword::For, demand.id_life);
        self.algorithm(limit.rule.algorithm);
        if let Storage::Scores(unit) = limit.storage {
            self.text(Keyword::Scores, Some(unit.name().as_bytes()));
        }
        self.span(Keyword::Ban, limit.ban.map(|ban| ban.duration));
        self.number(Keyword::After, limit.ban.map(|ban| ban.after).filter(|&after| after > 1));
        self.flag(Keyword::Shadow, limit.shadow);
        self.text(Keyword::Name, limit.name.map(|name| name.bytes()));
    }

    fn algorithm(&mut self, algorithm: Algorithm) {
        match algorithm {
            Algorithm::Log => {}
            Algorithm::Buckets(Buckets::DEFAULT) if self.command.is_counter() => {}
            Algorithm::Buckets(count) => self.number(Keyword::Buckets, Some(count.get())),
            Algorithm::Weighted => self.flag(Keyword::Weighted, true),
            Algorithm::Fixed(calendar) => {
                self.flag(Keyword::Fixed, true);
                self.time(Keyword::From, calendar.from);
                self.text(Keyword::Tz, calendar.zone.map(|zone| zone.name().as_bytes()));
            }
        }
    }

    fn flag(&mut self, keyword: Keyword, is_set: bool) {
        if is_set && self.command.takes(keyword.spec().topic) {
            (self.word)(keyword.token().as_bytes());
        }
    }

    fn text(&mut self, keyword: Keyword, value: Option<&[u8]>) {
        if let Some(value) = value.filter(|_| self.command.takes(keyword.spec().topic)) {
            (self.word)(keyword.token().as_bytes());
            (self.word)(value);
        }
    }

    fn number(&mut self, keyword: Keyword, value: Option<u64>) {
        let mut digits = itoa::Buffer::new();
        self.text(keyword, value.map(|value| digits.format(value).as_bytes()));
    }

    fn time(&mut self, keyword: Keyword, time: Option<Time>) {
        self.number(keyword, time.map(|time| time.millis() as u64));
    }

    fn span(&mut self, keyword: Keyword, span: Option<Span>) {
        let text = span.map(|span| format!("{}ms", span.millis()));
        self.text(keyword, text.as_deref().map(str::as_bytes));
    }
}
