//! Low-level writes do not replicate, so each is followed by the native command with its effect.
//! A replica or an AOF then needs neither the module nor the primary's clock.

use std::ffi::CStr;
use std::ptr;

use redis_module::raw::RedisModuleString;
use sliding_window_core::packed::FULL_HEAD;
use smallvec::SmallVec;

use super::kept::Kept;
use super::key::Key;
use super::text::Text;

/// Nearly every write to a string starts in a packed value's head.
static OFFSETS: [Kept; FULL_HEAD] = [const { Kept::new() }; FULL_HEAD];

impl Key<'_> {
    /// Queues `command key arguments...` for replicas and the AOF, and counts toward save points.
    pub(super) fn replicate<'t>(
        &mut self,
        command: &CStr,
        arguments: impl IntoIterator<Item = &'t Text>,
    ) {
        debug_assert!(super::natives::REPLICATED.contains(&command));
        self.changed = true;
        let (ctx, command, key) = (self.context.0, command.as_ptr(), self.name.raw());
        let all = SmallVec::<[*mut RedisModuleString; 4]>::from_iter(
            arguments.into_iter().map(Text::raw),
        );
        let nth = |index: usize| all.get(index).copied().unwrap_or(ptr::null_mut());
        // SAFETY: each "s" takes a string, and "v" an array of them and its length. The server takes
        // its own references, and reads no more arguments than the format names.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            // The usual lengths are spelled out, because "v" costs a reallocation.
            match [c"s", c"ss", c"sss", c"ssss", c"sssss"].get(all.len()) {
                Some(format) => {
                    replicate(ctx, command, format.as_ptr(), key, nth(0), nth(1), nth(2), nth(3))
                }
                None => replicate(ctx, command, c"sv".as_ptr(), key, all.as_ptr(), all.len()),
            }
        };
    }

    /// Queues a `SETRANGE`.
    pub(super) fn replicate_range(&mut self, offset: usize, bytes: &[u8]) {
        self.changed = true;
        let (ctx, command, key) = (self.context.0, c"SETRANGE".as_ptr(), self.name.raw());
        let (start, len, mut digits) = (bytes.as_ptr(), bytes.len(), itoa::Buffer::new());
        // SAFETY: each "s" takes a string, and each "b" some bytes and their length. The server
        // copies those.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            if let Some(kept) = OFFSETS.get(offset) {
                let offset = kept.get(self, || Text::from_integer(offset as i64));
                replicate(ctx, command, c"ssb".as_ptr(), key, offset.raw(), start, len)
            } else {
                let offset = digits.format(offset);
                replicate(
                    ctx,
                    command,
                    c"sbb".as_ptr(),
                    key,
                    offset.as_ptr(),
                    offset.len(),
                    start,
                    len,
                )
            }
        };
    }
}
