//! Running one of the server's own commands. Slow to start, so never on the usual path.

use std::ffi::CStr;
use std::ptr::NonNull;

use redis_module::raw::{self, RedisModuleCallReply};
use smallvec::SmallVec;

use super::context::Context;
use super::text::Text;

pub(super) struct CallReply(NonNull<RedisModuleCallReply>);

impl Context {
    /// `None` if the server refuses the command, or it fails. It must not write to a key, nor
    /// read a missing one while any is open: both run other modules' listeners.
    pub(super) fn call(&self, command: &CStr, words: &[&[u8]]) -> Option<CallReply> {
        let words: SmallVec<[Text; 4]> = words.iter().map(|word| Text::new(word)).collect();
        // SAFETY: "v" takes an array of strings and its length. A read cannot expire a key under
        // an open handle, because the expiry clock stands still until the outer command ends.
        let reply = unsafe {
            api!(RedisModule_Call)(
                self.0,
                command.as_ptr(),
                c"v".as_ptr(),
                words.as_ptr(),
                words.len(),
            )
        };
        let reply = CallReply(NonNull::new(reply)?);
        // SAFETY: the reply is live.
        let kind = unsafe { api!(RedisModule_CallReplyType)(reply.0.as_ptr()) };
        (kind as isize != raw::REDISMODULE_REPLY_ERROR).then_some(reply)
    }
}

impl CallReply {
    /// Negative for a reply of another type.
    pub fn integer(&self) -> i64 {
        // SAFETY: the reply is live.
        unsafe { api!(RedisModule_CallReplyInteger)(self.0.as_ptr()) }
    }

    pub fn element_bytes(&self, index: usize) -> Option<&[u8]> {
        let mut len = 0;
        // SAFETY: a reply's parts and their bytes live as long as it does. Only strings have bytes.
        unsafe {
            let part =
                NonNull::new(api!(RedisModule_CallReplyArrayElement)(self.0.as_ptr(), index))?;
            let start = api!(RedisModule_CallReplyStringPtr)(part.as_ptr(), &mut len);
            (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), len))
        }
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        // SAFETY: the reply is ours, and is not used again.
        unsafe { api!(RedisModule_FreeCallReply)(self.0.as_ptr()) }
    }
}
