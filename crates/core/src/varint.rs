//! Unsigned LEB128 integers, which every stored format is made of. They may be padded.

/// Reads the integer at `offset`, and moves past it.
#[inline(always)]
pub fn read(bytes: &[u8], offset: &mut usize) -> Option<u64> {
    let mut next = || bytes.get(*offset).map(|&byte| u64::from(byte)).inspect(|_| *offset += 1);
    // Nearly all have one byte or two, which are quicker without the loop.
    let first = next()?;
    if first < 0x80 {
        return Some(first);
    }
    let mut byte = next()?;
    let (mut value, mut shift) = (first & 0x7f | (byte & 0x7f) << 7, 14u32);
    while byte >= 0x80 {
        byte = next()?;
        value |= (byte & 0x7f).wrapping_shl(shift);
        shift = shift.wrapping_add(7);
    }
    Some(value)
}

/// Gives `out` the bytes of an integer.
#[inline(always)]
pub fn encode(mut value: u64, out: &mut impl FnMut(u8)) {
    while value >= 0x80 {
        out(value as u8 | 0x80);
        value >>= 7;
    }
    out(value as u8);
}

/// Writes an integer at `offset`, and moves past it.
pub fn write(bytes: &mut [u8], offset: &mut usize, value: u64) {
    encode(value, &mut |byte| {
        bytes[*offset] = byte;
        *offset += 1;
    });
}
