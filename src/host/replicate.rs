//! Low-level writes do not replicate, so each is followed by the native command with its effect.
//! A replica or an AOF then needs neither the module nor the primary's clock.

use std::ffi::CStr;

use super::{Key, Text};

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
}
