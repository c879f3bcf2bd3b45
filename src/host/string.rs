//! A string value edited in place.

use std::ops::Range;
use std::ptr::NonNull;

use sliding_window_core::packed::{HEAD_LEN, Image};

use super::{Access, Key, Text};

/// The server doubles a string's allocation as it grows. Up to this size, that is undone.
const EXACT_FIT_LEN: usize = 16 << 10;

/// A string key, or a missing one, and what has changed in it since it was last replicated.
pub struct StringKey<'a> {
    key: Key<'a>,
    /// The value's bytes. Whatever can move them maps them again.
    value: NonNull<[u8]>,
    access: Access,
    replaced: bool,
    /// The changes in the first `HEAD_LEN` bytes all lie before this offset.
    head_end: usize,
    other_changes: Vec<Range<usize>>,
}

impl<'a> StringKey<'a> {
    /// `access` must be what the key was opened with.
    #[inline]
    pub fn new(key: Key<'a>, access: Access) -> Self {
        let value = map(&key, access);
        Self { key, value, access, replaced: false, head_end: 0, other_changes: Vec::new() }
    }

    /// Replicates the changes so far.
    #[inline]
    pub fn flush(&mut self) {
        let head = 0..std::mem::take(&mut self.head_end);
        if std::mem::take(&mut self.replaced) {
            self.other_changes.clear();
            match self.bytes() {
                [] => self.key.unlink(),
                value => self.key.replicate(c"SET", &[Text::new(value), Text::new(b"KEEPTTL")]),
            }
        } else {
            self.replicate_range(head);
            while let Some(range) = self.other_changes.pop() {
                self.replicate_range(range);
            }
        }
    }

    #[inline]
    pub fn expiry(&self) -> Option<i64> {
        self.key.expiry()
    }

    pub fn set_expiry(&mut self, expiry: i64) {
        self.key.set_expiry(expiry);
        self.value = map(&self.key, self.access);
    }

    #[inline]
    fn replicate_range(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            let offset = Text::from_integer(range.start as i64);
            self.key.replicate(c"SETRANGE", &[offset, Text::new(&self.bytes()[range])]);
        }
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        // SAFETY: the handle is open, and `&mut self` rules out any use of the old bytes.
        let set_len = |len| unsafe { api!(RedisModule_StringTruncate)(self.key.raw(), len) };
        if (1..len).contains(&self.key.len()) && len <= EXACT_FIT_LEN {
            // Shrinking, even by a byte, frees the spare room once it exceeds the length.
            set_len(len + 1);
        }
        set_len(len);
        self.value = map(&self.key, self.access);
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(self.access == Access::Write);
        // SAFETY: mapped for writing, so the server has made the value unshared. For a missing key
        // it is empty.
        unsafe { self.value.as_mut() }
    }
}

#[inline]
fn map(key: &Key<'_>, access: Access) -> NonNull<[u8]> {
    let mut len = 0;
    // SAFETY: the handle is open. The result is null for a key of another type.
    let start = unsafe { api!(RedisModule_StringDMA)(key.raw(), &mut len, access.mode()) };
    NonNull::slice_from_raw_parts(NonNull::new(start.cast()).expect("a string key"), len)
}

impl Image for StringKey<'_> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: see the field.
        unsafe { self.value.as_ref() }
    }

    #[inline]
    fn edit(&mut self, range: Range<usize>) -> &mut [u8] {
        if range.end > self.value.len() {
            self.resize(range.end);
        }
        if range.end <= HEAD_LEN {
            self.head_end = self.head_end.max(range.end);
        } else {
            self.other_changes.push(range.clone());
        }
        &mut self.bytes_mut()[range]
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        self.replaced = true;
        if bytes.is_empty() {
            self.value = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
        } else {
            self.resize(bytes.len());
            self.bytes_mut().copy_from_slice(&bytes);
        }
    }
}
