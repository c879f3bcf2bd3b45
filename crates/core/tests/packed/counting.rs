use std::ops::Range;

use rand::prelude::*;
use sliding_window_core::packed::Image;

/// A seeded key that counts what would be replicated.
pub struct Counting {
    pub bytes: Vec<u8>,
    pub random: StdRng,
    pub replaced: usize,
    pub edited: usize,
}

impl Image for Counting {
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        self.edited += range.len();
        self.bytes.resize(self.bytes.len().max(range.end), 0);
        &mut self.bytes[range]
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        self.replaced += bytes.len();
        self.bytes = bytes;
    }

    fn expiry(&self) -> Option<i64> {
        None
    }

    fn finish(&mut self, _: Option<i64>) {}

    fn random(&mut self) -> u64 {
        self.random.random()
    }
}
