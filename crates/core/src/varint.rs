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

/// Writes an integer at `offset`, and moves past it.
pub fn write(bytes: &mut [u8], offset: &mut usize, mut value: u64) {
    while value >= 0x80 {
        bytes[*offset] = value as u8 | 0x80;
        *offset += 1;
        value >>= 7;
    }
    bytes[*offset] = value as u8;
    *offset += 1;
}
