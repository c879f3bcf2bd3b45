//! Lists of integers as text, for the bookkeeping in hashes and sorted sets.

use arrayvec::ArrayVec;

/// Joins up to seven `numbers` with spaces, after a `prefix` of up to 16 bytes.
#[inline]
pub fn join(prefix: &[u8], numbers: &[u64]) -> ArrayVec<u8, { 16 + 7 * 21 }> {
    let (mut text, mut digits) = (ArrayVec::new(), itoa::Buffer::new());
    let mut append =
        |bytes: &[u8]| text.try_extend_from_slice(bytes).expect("room for seven numbers");
    append(prefix);
    for (index, &number) in numbers.iter().enumerate() {
        if index > 0 {
            append(b" ");
        }
        append(digits.format(number).as_bytes());
    }
    text
}

/// The reverse of [`join`]: at most `N` numbers, each below 2^60 so that a few can be added.
#[inline]
pub fn split<const N: usize>(text: &[u8]) -> Option<ArrayVec<u64, N>> {
    let (mut numbers, mut number) = (ArrayVec::new(), None);
    for &byte in text.get(..text.len().min(N * 21))? {
        number = match byte {
            b'0'..=b'9' => Some(number.unwrap_or(0) * 10 + u64::from(byte - b'0')),
            b' ' => numbers.try_push(number?).ok().map(|()| None)?,
            _ => return None,
        };
        if number >= Some(1 << 60) {
            return None;
        }
    }
    numbers.try_push(number?).ok()?;
    Some(numbers)
}
