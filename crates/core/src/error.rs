/// Why a call was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "window must be from 1ms to 366d: seconds (60, 0.25), or numbers with units \
         (500ms, 60s, 1.5m, 1h30m, 1d, 1w)"
    )]
    Window,
    #[error(
        "{0} must be from 0 to 366d: seconds (60, 0.25), or numbers with units \
         (500ms, 60s, 1.5m, 1h30m, 1d, 1w)"
    )]
    Span(&'static str),
    #[error("the unit 'M' could be minute or month: write 'm' or 'month'")]
    MinuteOrMonth,
    #[error(
        "a window of months or years needs FIXED, and is a whole number of months from 1 to 12"
    )]
    Months,
    #[error(
        "a rule is a window and a limit (1m 100), or one word of 1 to 8 limits with their \
         windows (100/m or 10/s,100/m)"
    )]
    Rule,
    #[error("a counter takes one window: for several, use SW.ACQUIRE or give each its own key")]
    CounterWindows,
    #[error("{0} must be an integer from 0 to 10^15")]
    Units(&'static str),
    #[error("{0} must be an integer from {1} to {2}")]
    Count(&'static str, u32, u32),
    #[error("{0} must be Unix milliseconds from 0 to 2^45; microseconds are out of range")]
    Time(&'static str),
    #[error("{0} looks like Unix seconds: give milliseconds")]
    Seconds(&'static str),
    #[error("ID must be 1 to 256 bytes")]
    Id,
    #[error("NAME must be 1 to 64 of letters, digits, '_', '.' and '-'")]
    Name,
    #[error("TZ must be an IANA zone, such as Asia/Tokyo, or an offset, such as +09:00")]
    Zone,
    #[error("the key has recorded no rule: give one")]
    NoRule,
    #[error("an override can only name windows of the key's rule, which is '{0}'")]
    OverrideWindow(Box<str>),
    #[error("SCORES must be s, ms, us or ns")]
    ScoreUnit,
    #[error("RETURN takes any of these fields, each once, with commas between: {0}")]
    Field(Box<str>),
    #[error("this ID was charged a cost of {0}, and a repeat cannot cost more: use SW.SETTLE")]
    RepeatCostsMore(u64),
    #[error("this receipt is from release 0.1 and names a whole bucket: use SW.REFUND")]
    BucketReceipt,
    #[error("a sorted set with SCORES {0} holds one unit an entry, so units must be 0 or 1")]
    SharedSet(&'static str),
    #[error("RESERVE cannot be used with {0}, which cannot promise a turn")]
    Reserve(&'static str),
    #[error("a call takes 1 to 64 limits")]
    LimitCount,
    #[error("each limit needs its own key, and one key is given twice")]
    DuplicateKey,
    #[error("the call would take the units in use past 10^15")]
    Overflow,
    #[error("the key is at its size limit until some of its entries expire")]
    Full,
    #[error(
        "syntax error: each limit starts with key, window and limit, or with key and limit/window"
    )]
    Incomplete,
    #[error("syntax error: {0} needs a value")]
    MissingValue(&'static str),
    #[error("syntax error: {0} is given twice")]
    Repeated(&'static str),
    #[error("syntax error: {0} needs {1}")]
    Needs(&'static str, &'static str),
    #[error("syntax error: {0} and {1} cannot be used together")]
    Conflict(&'static str, &'static str),
    #[error("syntax error: unknown option '{word}'; this command accepts {accepted}")]
    UnknownOption { word: Box<str>, accepted: Box<str> },
    #[error("{cause}; got '{word}'")]
    InWord { cause: Box<Error>, word: Box<str> },
}

impl Error {
    /// The same error, naming the word that caused it.
    #[cold]
    pub(crate) fn in_word(self, word: &[u8]) -> Self {
        Self::InWord { cause: self.into(), word: quote(word) }
    }
}

/// A caller's word, cut and escaped, because it goes into a one-line reply.
pub(crate) fn quote(word: &[u8]) -> Box<str> {
    word[..word.len().min(32)].escape_ascii().to_string().into()
}
