//! Low-level writes do not replicate, so each is followed by the native command with its effect.
//! A replica or an AOF then needs neither the module nor the primary's clock.

use std::ffi::CStr;

use super::{Key, Text};

impl Key<'_> {
    /// Queues `command key arguments...` for replicas and the AOF, and counts toward save points.
    #[inline]
    pub(super) fn replicate(&self, command: &CStr, arguments: &[Text]) {
        // SAFETY: "s" takes a string, and "v" an array of them and its length, which may be 0.
        // The server takes its own references.
        unsafe {
            api!(RedisModule_Replicate)(
                self.context.0,
                command.as_ptr(),
                c"sv".as_ptr(),
                self.name.raw(),
                arguments.as_ptr(),
                arguments.len(),
            )
        };
    }
}
