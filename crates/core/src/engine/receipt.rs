//! Receipts for charges that have no ID, in the stores that keep one entry per stamp.
//!
//! Such a charge leaves nothing but its units, so its receipt says all that is needed to settle it.
//! Once it is settled, the store keeps a note under the receipt's text.

use smallvec::SmallVec;

use super::ledger::Held;
use crate::limit::{MAX_STAMP, Stamp, Units};

const SERIAL_BITS: u32 = 40;

pub type ReceiptText = SmallVec<[u8; 64]>;

/// 24 bits that tell one key's receipts from those of any other, or of an earlier key of that name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Salt(u32);

impl Salt {
    pub fn from_bits(bits: u64) -> Self {
        Self(bits as u32 & 0xff_ffff)
    }

    /// The lowest bit says whether the key may hold charges of format 1, whose receipts have no salt.
    pub fn new(random: u64, from_format_1: bool) -> Self {
        Self::from_bits(random << 1 | u64::from(from_format_1))
    }

    pub fn bits(self) -> u64 {
        self.0.into()
    }
}

/// As text, `stamp:cost:tag`, and for a pooled charge `:lead` after that. Format 1 gave
/// `stamp:cost` for a log, and `stamp` for a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    stamp: Stamp,
    cost: Option<u64>,
    /// The key's salt, then a random serial that tells equal charges of one stamp apart.
    tag: Option<u64>,
    /// How long before its stamp the charge was made.
    lead: Option<i64>,
}

impl Receipt {
    pub fn new(held: &Held, salt: Salt, random: u64) -> Self {
        let tag = salt.bits() << SERIAL_BITS | random >> (u64::BITS - SERIAL_BITS);
        let lead = held.is_pooled.then_some(held.stamp - held.time);
        Self { stamp: held.stamp, cost: Some(held.cost), tag: Some(tag), lead }
    }

    /// Takes only the spelling that was given out: another would get a note of its own.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(text.get(..text.len().min(64))?).ok()?.split(':');
        let stamp = parts.next()?.parse().ok().filter(|stamp| (0..=MAX_STAMP).contains(stamp))?;
        let cost = parts.next().and_then(|cost| cost.parse().ok());
        let tag = cost.and(parts.next()).and_then(|tag| u64::from_str_radix(tag, 16).ok());
        let lead = tag.and(parts.next()).and_then(|lead| lead.parse().ok());
        let receipt =
            Self { stamp, cost, tag, lead: lead.filter(|lead| (0..=stamp).contains(lead)) };
        (cost <= Some(Units::MAX.get()) && *receipt.to_text() == *text).then_some(receipt)
    }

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
        if let Some(lead) = self.lead {
            add(digits.format(lead).as_bytes());
        }
        ReceiptText::from_buf_and_len(text, len - 1)
    }

    /// The most that the charge can hold, if the key with this salt gave the receipt. Its cost is 0
    /// if the receipt does not say it.
    pub(super) fn charge(self, salt: Salt) -> Option<Held> {
        let is_own = self.tag.map_or(salt.0 & 1 == 1, |tag| tag >> SERIAL_BITS == salt.bits());
        is_own.then(|| Held {
            time: self.stamp - self.lead.unwrap_or(0),
            is_pooled: self.lead.is_some(),
            cost: self.cost.unwrap_or(0),
            ..Held::new(self.stamp, self.cost.unwrap_or(Units::MAX.get()))
        })
    }
}

#[test]
fn only_the_given_spelling_parses() {
    let (held, salt) = (Held::new(9999, 40), Salt::from_bits(0xab));
    let pooled = Held { is_pooled: true, time: 9000, ..held };
    for (held, text) in
        [(held, "9999:40:0000abffffffffff"), (pooled, "9999:40:0000abffffffffff:999")]
    {
        assert_eq!(*Receipt::new(&held, salt, u64::MAX).to_text(), *text.as_bytes());
        assert_eq!(Receipt::parse(text.as_bytes()).unwrap().charge(salt), Some(held));
    }
    assert!(Receipt::parse(b"9999:40").is_some() && Receipt::parse(b"9999").is_some());
    for text in
        ["09999:40", "9999:+40", "9999:40:abffffffffff", "9999:40:0000ABFFFFFFFFFF", "9999:"]
    {
        assert_eq!(Receipt::parse(text.as_bytes()), None, "{text}");
    }
}
