use std::ops::Range;

/// The key that a packed ledger lives in. A Redis string uses the calls to learn what to replicate.
pub trait Image {
    /// Empty for a missing key.
    fn bytes(&self) -> &[u8];

    /// The bytes in `range`, to be changed. A range past the end grows the image with zeros.
    fn edit(&mut self, range: Range<usize>) -> &mut [u8];

    fn replace(&mut self, bytes: Vec<u8>);

    fn expiry(&self) -> Option<i64>;

    /// Ends one call's changes, and sets the expiry if there is a new one.
    fn finish(&mut self, expiry: Option<i64>);

    /// For salts, receipts and the key of the fingerprints.
    fn random(&mut self) -> u64 {
        rand::random()
    }
}

/// A key in this process. Its owner must drop it once `expiry` has passed.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub bytes: Vec<u8>,
    pub expiry: Option<i64>,
}

impl Image for Memory {
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        if self.bytes.len() < range.end {
            self.bytes.resize(range.end, 0);
        }
        &mut self.bytes[range]
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        self.bytes = bytes;
    }

    fn expiry(&self) -> Option<i64> {
        self.expiry
    }

    fn finish(&mut self, expiry: Option<i64>) {
        self.expiry = expiry.or(self.expiry).filter(|_| !self.bytes.is_empty());
    }
}
