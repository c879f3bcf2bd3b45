use arrayvec::ArrayString;

use crate::syntax::integer;
use crate::{MAX_STAMP, Stamp, Units};

/// Names a charge in a store that keeps one entry per stamp. As text: `stamp` or `stamp:share`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub stamp: Stamp,
    /// A log's entry is one request, but requests of one millisecond are stored together.
    /// The request's own cost keeps its refund from taking the others' units.
    pub own_share: Option<u64>,
}

impl Receipt {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = text.splitn(2, |&byte| byte == b':');
        let stamp = integer(parts.next()?).filter(|&stamp| stamp <= MAX_STAMP as u64)? as Stamp;
        let own_share = match parts.next() {
            Some(share) => Some(integer(share)?),
            None => None,
        };
        Some(Self { stamp, own_share })
    }

    pub fn to_text(self) -> ArrayString<41> {
        let (mut text, mut digits) = (ArrayString::new(), itoa::Buffer::new());
        text.push_str(digits.format(self.stamp));
        if let Some(share) = self.own_share {
            text.push(':');
            text.push_str(digits.format(share));
        }
        text
    }

    /// How many of `units` this receipt may take off its entry.
    pub fn refundable(self, units: Units) -> u64 {
        units.get().min(self.own_share.unwrap_or(u64::MAX))
    }
}
