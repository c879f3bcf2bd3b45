//! Low-level writes do not replicate, so each is followed by the native command with its effect.
//! A replica or an AOF then needs neither the module nor the primary's clock.

use std::ffi::CStr;

use super::key::Key;
use super::text::Text;

impl Key<'_> {
    /// Queues `command key arguments...` for replicas and the AOF, and counts toward save points.
    #[inline]
    pub(super) fn replicate(&mut self, command: &CStr, arguments: &[Text]) {
        self.changed = true;
        let (ctx, command, key) = (self.context.0, command.as_ptr(), self.name.raw());
        // SAFETY: each "s" takes a string, and "v" an array of them and its length, which may be
        // 0. The server takes its own references.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            match arguments {
                // The usual lengths are spelled out, because "v" costs a reallocation.
                [only] => replicate(ctx, command, c"ss".as_ptr(), key, only.raw()),
                [first, second] => {
                    replicate(ctx, command, c"sss".as_ptr(), key, first.raw(), second.raw())
                }
                all => replicate(ctx, command, c"sv".as_ptr(), key, all.as_ptr(), all.len()),
            }
        };
    }

    /// Queues a `SETRANGE`.
    #[inline]
    pub(super) fn replicate_range(&mut self, offset: usize, bytes: &[u8]) {
        self.changed = true;
        let mut digits = itoa::Buffer::new();
        let (offset, command, key) = (digits.format(offset), c"SETRANGE".as_ptr(), self.name.raw());
        // SAFETY: "s" takes a string, and each "b" some bytes and their length. The server copies them.
        unsafe {
            api!(RedisModule_Replicate)(
                self.context.0,
                command,
                c"sbb".as_ptr(),
                key,
                offset.as_ptr(),
                offset.len(),
                bytes.as_ptr(),
                bytes.len(),
            )
        };
    }
}
