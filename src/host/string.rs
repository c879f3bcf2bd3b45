//! A string value edited in place.

use std::mem::{replace, take};
use std::ops::Range;
use std::ptr::NonNull;

use sliding_window_core::packed::Image;
use smallvec::SmallVec;

use super::kept::Kept;
use super::key::{Access, Key};
use super::text::Text;

/// Changes this close together are sent as one: a second command costs more than the bytes between.
const NEAR: usize = 96;

/// The server doubles a string's allocation as it grows, but adds at most this much.
const MAX_SLACK: usize = 1 << 20;

/// Up to this length, that slack is worth a second copy to undo.
const EXACT_FIT_LEN: usize = 3 << 20;

/// A string key, or a missing one, and what has changed in it since it was last replicated.
pub struct StringKey<'a> {
    key: Key<'a>,
    /// The value's bytes. Whatever can move them maps them again.
    value: NonNull<[u8]>,
    is_replaced: bool,
    /// The latest change, which is usually the only one. Empty if there is none.
    latest: Range<usize>,
    earlier: SmallVec<[Range<usize>; 8]>,
}

impl<'a> StringKey<'a> {
    #[inline(always)]
    pub fn new(key: Key<'a>) -> Self {
        Self { value: map(&key), key, is_replaced: false, latest: 0..0, earlier: SmallVec::new() }
    }

    #[inline(always)]
    fn replicate_range(&mut self, range: Range<usize>) {
        // SAFETY: see the field. Replicating does not touch the value.
        self.key.replicate_range(range.start, unsafe { &self.value.as_ref()[range] });
    }

    /// Replicates the changes so far, and sets the expiry if there is a new one.
    #[inline(never)]
    fn flush(&mut self, mut expiry: Option<i64>) {
        self.earlier.extend(Some(take(&mut self.latest)).filter(|range| !range.is_empty()));
        if take(&mut self.is_replaced) {
            self.earlier.clear();
            match (
                Some(self.bytes()).filter(|value| !value.is_empty()).map(Text::new),
                expiry.take(),
            ) {
                (None, _) => self.key.unlink(),
                (Some(value), None) => self.key.replicate(c"SET", &[value, Text::new(b"KEEPTTL")]),
                (Some(value), Some(expiry)) => {
                    self.key.set_expiry_here(expiry);
                    static PXAT: Kept = Kept::new();
                    let unit = PXAT.get(&self.key, || Text::new(b"PXAT"));
                    self.key.replicate(c"SET", [&value, unit, &Text::from_integer(expiry)]);
                }
            }
            self.value = map(&self.key);
        }
        self.earlier.sort_unstable_by_key(|range| range.start);
        self.earlier.dedup_by(|range, earlier| join(earlier, range));
        while let Some(range) = self.earlier.pop() {
            self.replicate_range(range);
        }
        if let Some(expiry) = expiry {
            self.key.set_expiry(expiry);
            self.value = map(&self.key);
        }
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        // SAFETY: the handle is open, and `&mut self` rules out any use of the old bytes.
        let set_len = |len| unsafe { api!(RedisModule_StringTruncate)(self.key.raw(), len) };
        if (1..len).contains(&self.key.len()) && len <= EXACT_FIT_LEN {
            // Shrinking frees the slack, once that exceeds the length.
            set_len(len + len.saturating_sub(MAX_SLACK) + 1);
        }
        set_len(len);
        self.value = map(&self.key);
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(self.key.access == Access::Write);
        // SAFETY: mapped for writing, so the server has made the value unshared. For a missing key
        // it is empty.
        unsafe { self.value.as_mut() }
    }
}

/// Widens `range` to take in `other`, if they are near.
#[inline]
fn join(range: &mut Range<usize>, other: &Range<usize>) -> bool {
    let is_near = other.start <= range.end + NEAR && range.start <= other.end + NEAR;
    if is_near {
        *range = range.start.min(other.start)..range.end.max(other.end);
    }
    is_near
}

#[inline]
fn map(key: &Key<'_>) -> NonNull<[u8]> {
    let mut len = 0;
    // SAFETY: the handle is open. The result is null for a key of another type.
    let start = unsafe { api!(RedisModule_StringDMA)(key.raw(), &mut len, key.access.mode()) };
    NonNull::slice_from_raw_parts(NonNull::new(start.cast()).expect("a string key"), len)
}

impl Image for StringKey<'_> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: see the field.
        unsafe { self.value.as_ref() }
    }

    #[inline(always)]
    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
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
        self.is_replaced = true;
        if bytes.is_empty() {
            self.value = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
        } else {
            self.resize(bytes.len());
            self.bytes_mut().copy_from_slice(&bytes);
        }
    }

    #[inline(always)]
    fn expiry(&self) -> Option<i64> {
        // SAFETY: only a key that exists has bytes.
        (!self.value.is_empty()).then(|| unsafe { self.key.expiry_of_existing() })?
    }

    #[inline(always)]
    fn finish(&mut self, expiry: Option<i64>) {
        if expiry.is_some()
            || self.is_replaced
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
    #[inline]
    fn drop(&mut self) {
        if self.is_replaced || !self.latest.is_empty() {
            self.flush(None);
        }
    }
}
