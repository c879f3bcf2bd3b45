//! Receipts for charges that have no ID, in the stores that keep one entry per stamp.
//!
//! Such a charge leaves nothing but its units, so its receipt says all that is needed to settle it.
//! Once it is settled, the store keeps a note under the receipt's text.

use crate::ledger::{ReceiptText, Salt};
use crate::values::{MAX_STAMP, Stamp, Units};

const SERIAL_BITS: u32 = 40;

/// As text, `stamp:cost:tag`. Release 0.1 gave `stamp:cost` for a log, and `stamp` for a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub(crate) stamp: Stamp,
    pub(crate) cost: Option<u64>,
    /// The key's salt, then a random serial that tells equal charges of one stamp apart.
    tag: Option<u64>,
}

impl Receipt {
    pub fn new(stamp: Stamp, cost: u64, salt: Salt, random: u64) -> Self {
        let tag = salt.bits() << SERIAL_BITS | random >> (u64::BITS - SERIAL_BITS);
        Self { stamp, cost: Some(cost), tag: Some(tag) }
    }

    /// Takes only the spelling that was given out: another would get a note of its own.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(text.get(..text.len().min(64))?).ok()?.split(':');
        let receipt = Self {
            stamp: parts.next()?.parse().ok().filter(|stamp| (0..=MAX_STAMP).contains(stamp))?,
            cost: parts.next().and_then(|cost| cost.parse().ok()),
            tag: parts.next().and_then(|tag| u64::from_str_radix(tag, 16).ok()),
        };
        let is_whole = receipt.cost.is_some() || receipt.tag.is_none();
        (is_whole && receipt.cost <= Some(Units::MAX.get()) && *receipt.to_text() == *text)
            .then_some(receipt)
    }

    #[inline(always)]
    pub fn to_text(self) -> ReceiptText {
        let (mut text, mut len, mut digits) = ([b':'; 64], 0, itoa::Buffer::new());
        let mut add = |part: &[u8]| {
            text[len..][..part.len()].copy_from_slice(part);
            len += part.len() + 1;
        };
        add(digits.format(self.stamp).as_bytes());
        if let Some(cost) = self.cost {
            add(digits.format(cost).as_bytes());
        }
        if let Some(tag) = self.tag {
            let hex = |digit: u8| digit + if digit < 10 { b'0' } else { b'a' - 10 };
            add(tag.to_be_bytes().map(|byte| [hex(byte >> 4), hex(byte & 15)]).as_flattened());
        }
        ReceiptText::from_buf_and_len(text, len - 1)
    }

    /// Whether the key with this salt gave the receipt.
    pub(crate) fn is_from(self, salt: Salt) -> bool {
        self.tag.map_or(salt.is_from_format_1(), |tag| tag >> SERIAL_BITS == salt.bits())
    }
}

#[test]
fn only_the_given_spelling_parses() {
    let receipt = Receipt::new(9999, 40, Salt::from_bits(0xab), u64::MAX);
    assert_eq!(*receipt.to_text(), *b"9999:40:0000abffffffffff");
    assert_eq!(Receipt::parse(&receipt.to_text()), Some(receipt));
    assert!(Receipt::parse(b"9999:40").is_some() && Receipt::parse(b"9999").is_some());
    for text in
        ["09999:40", "9999:+40", "9999:40:abffffffffff", "9999:40:0000ABFFFFFFFFFF", "9999:"]
    {
        assert_eq!(Receipt::parse(text.as_bytes()), None, "{text}");
    }
}
