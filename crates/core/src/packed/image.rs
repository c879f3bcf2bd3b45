use std::ops::Range;

/// The bytes that a packed ledger lives in. A Redis string uses the calls to learn what to replicate.
pub trait Image {
    /// Empty for a ledger with no entries.
    fn bytes(&self) -> &[u8];

    /// The bytes in `range`, to be changed. A range past the end grows the image with zeros.
    fn edit(&mut self, range: Range<usize>) -> &mut [u8];

    fn replace(&mut self, bytes: Vec<u8>);
}

impl Image for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        if self.len() < range.end {
            self.resize(range.end, 0);
        }
        &mut self[range]
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        *self = bytes;
    }
}
