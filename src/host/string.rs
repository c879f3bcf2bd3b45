//! A string value edited in place.

use std::mem::{replace, take};
use std::ops::Range;
use std::ptr::NonNull;

use sliding_window_core::packed::Image;
use smallvec::SmallVec;

use super::kept::Kept;
use super::key::{Access, Key};
use super::text::Text;

/// A command costs more than this many bytes. So changes this close together are sent as one, and a
/// short value is sent whole, with its expiry.
const NEAR: usize = 96;

/// The server doubles a string's allocation as it grows, but adds at most this much.
const MAX_SLACK: usize = 1 << 20;

/// Up to this length, that slack is worth a second copy to undo.
const EXACT_FIT_LEN: usize = 3 << 20;

/// A string key, or a missing one, and what has changed in it since it was last replicated.
pub struct StringKey<'a> {
    key: Key<'a>,
    /// The value's bytes, or the replacement's. Whatever can move them maps them again.
    value: NonNull<[u8]>,
    /// A whole new value. It may yet grow, which costs less here than in the key.
    replacement: Option<Vec<u8>>,
    /// The latest change, which is usually the only one. Empty if there is none.
    latest: Range<usize>,
    earlier: SmallVec<[Range<usize>; 8]>,
}

impl<'a> StringKey<'a> {
    #[inline(always)]
    pub fn new(key: Key<'a>) -> Self {
        Self { value: map(&key), key, replacement: None, latest: 0..0, earlier: SmallVec::new() }
    }

    #[inline(always)]
    fn replicate_range(&mut self, range: Range<usize>) {
        // SAFETY: see the field. Replicating does not touch the value.
        self.key.replicate_range(range.start, unsafe { &self.value.as_ref()[range] });
    }

    /// Replicates the changes so far, and sets the expiry if there is a new one.
    fn flush(&mut self, expiry: Option<i64>) {
        self.earlier.extend(Some(take(&mut self.latest)).filter(|range| !range.is_empty()));
        self.earlier.sort_unstable_by_key(|range| range.start);
        self.earlier.dedup_by(|range, earlier| join(earlier, range));
        let commands = self.earlier.len() + usize::from(expiry.is_some());
        let is_short = !self.earlier.is_empty() && self.value.len() <= NEAR * commands;
        if self.store_replacement() || is_short {
            self.earlier.clear();
            return self.replicate_whole(expiry);
        }
        while let Some(range) = self.earlier.pop() {
            self.replicate_range(range);
        }
        if let Some(expiry) = expiry {
            self.key.set_expiry(expiry);
            self.value = map(&self.key);
        }
    }

    /// Whether there was one. An empty one is left for [`Self::replicate_whole`] to delete the key.
    fn store_replacement(&mut self) -> bool {
        let Some(bytes) = self.replacement.take() else { return false };
        self.value = NonNull::from(&mut [][..]);
        if !bytes.is_empty() {
            self.resize(bytes.len());
            self.bytes_mut().copy_from_slice(&bytes);
        }
        true
    }

    fn replicate_whole(&mut self, expiry: Option<i64>) {
        static PXAT: Kept = Kept::new();
        static KEEPTTL: Kept = Kept::new();
        if self.value.is_empty() {
            return self.key.unlink();
        }
        let value = Text::new(self.bytes());
        let Some(expiry) = expiry else {
            let option = KEEPTTL.get(&self.key, || Text::new(b"KEEPTTL"));
            return self.key.replicate(c"SET", [&value, option]);
        };
        self.key.set_expiry_here(expiry);
        self.value = map(&self.key);
        let option = PXAT.get(&self.key, || Text::new(b"PXAT"));
        self.key.replicate(c"SET", [&value, option, &Text::from_integer(expiry)]);
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        if let Some(bytes) = &mut self.replacement {
            bytes.resize(len, 0);
            self.value = NonNull::from(&mut bytes[..]);
            return;
        }
        let set_len = |len| self.key.set_string_len(len);
        if (1..len).contains(&self.key.len()) && len <= EXACT_FIT_LEN {
            // Shrinking frees the slack, once that exceeds the length.
            set_len(len + len.saturating_sub(MAX_SLACK) + 1);
        }
        set_len(len);
        self.value = map(&self.key);
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(self.key.access == Access::Write);
        // SAFETY: mapped for writing, so the server has made the value unshared. For a missing key
        // it is empty, and a replacement is ours.
        unsafe { self.value.as_mut() }
    }
}

/// Widens `range` to take in `other`, if they are near.
fn join(range: &mut Range<usize>, other: &Range<usize>) -> bool {
    let is_near = other.start <= range.end + NEAR && range.start <= other.end + NEAR;
    if is_near {
        *range = range.start.min(other.start)..range.end.max(other.end);
    }
    is_near
}

#[inline(always)]
fn map(key: &Key<'_>) -> NonNull<[u8]> {
    let mut len = 0;
    // SAFETY: the handle is open. The result is null for a key of another type.
    let start = unsafe { api!(RedisModule_StringDMA)(key.raw(), &mut len, key.access.mode()) };
    NonNull::slice_from_raw_parts(NonNull::new(start.cast()).expect("a string key"), len)
}

impl Image for StringKey<'_> {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.key.raw(); // Unwinds if a listener has moved the bytes.
        // SAFETY: see the field.
        unsafe { self.value.as_ref() }
    }

    #[inline(always)]
    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        self.key.raw(); // As in `bytes`.
        if range.end > self.value.len() {
            self.resize(range.end);
        }
        if self.latest.is_empty() {
            self.latest = range.clone();
        } else if !range.is_empty() && !join(&mut self.latest, &range) {
            self.earlier.push(replace(&mut self.latest, range.clone()));
        }
        &mut self.bytes_mut()[range]
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        self.key.raw(); // As in `bytes`.
        self.value = NonNull::from(&mut self.replacement.insert(bytes)[..]);
    }

    #[inline(always)]
    fn expiry(&self) -> Option<i64> {
        match self.value.is_empty() || self.replacement.is_some() {
            true => self.key.expiry(),
            // SAFETY: the bytes are the key's own, so it exists.
            false => unsafe { self.key.expiry_of_value() },
        }
    }

    fn finish(&mut self, expiry: Option<i64>) {
        if expiry.is_some()
            || self.replacement.is_some()
            || self.latest.is_empty()
            || !self.earlier.is_empty()
        {
            return self.flush(expiry);
        }
        let only = take(&mut self.latest);
        self.replicate_range(only);
    }
}

impl Drop for StringKey<'_> {
    /// Only a panic leaves changes unsent. Replicas must get even those, or they would drift.
    fn drop(&mut self) {
        if self.replacement.is_some() || !self.latest.is_empty() {
            self.flush(None);
        }
    }
}
