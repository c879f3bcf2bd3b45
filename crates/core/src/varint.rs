//! Unsigned LEB128 integers, which every stored format is made of. They may be padded.

/// Reads the integer at `offset`, and moves past it.
pub fn read(bytes: &[u8], offset: &mut usize) -> Option<u64> {
    let (mut value, mut shift) = (0, 0u32);
    loop {
        let byte = *bytes.get(*offset)?;
        *offset += 1;
        value |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            return Some(value);
        }
        shift = shift.wrapping_add(7);
    }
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
