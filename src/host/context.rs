//! One running command: its clock, its reply, and the news of what it changed.

use std::ffi::{CStr, CString};

use libc::{c_int, c_long};
use redis_module::raw::{self, RedisModuleCtx};

use super::text::Text;

/// The class that `notify-keyspace-events` knows an event by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventClass {
    Generic,
    String,
    Hash,
    SortedSet,
}

pub struct Context(pub(super) *mut RedisModuleCtx);

impl Context {
    /// The server's clock in Unix milliseconds.
    pub fn now(&self) -> i64 {
        // SAFETY: neither takes an argument. The cached clock is the one that expires keys, and
        // costs no system call, but Redis 7.0 does not export it.
        unsafe {
            match raw::RedisModule_CachedMicroseconds {
                Some(micros) => micros() / 1000,
                None => api!(RedisModule_Milliseconds)(),
            }
        }
    }

    pub(super) fn has_flag(&self, flag: u32) -> bool {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 & flag != 0 }
    }

    pub fn reply_integer(&self, value: i64) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.0, value) };
    }

    /// The next `len` replies are the array's elements.
    pub fn reply_array(&self, len: usize) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithArray)(self.0, len as c_long) };
    }

    /// The next `2 * len` replies are the map's names and values. RESP2 gets them as an array.
    pub fn reply_map(&self, len: usize) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithMap)(self.0, len as c_long) };
    }

    pub fn reply_bytes_or_null(&self, bytes: Option<&[u8]>) {
        // SAFETY: the context is live, and the server copies the bytes.
        unsafe {
            match bytes {
                Some(bytes) => api!(RedisModule_ReplyWithStringBuffer)(
                    self.0,
                    bytes.as_ptr().cast(),
                    bytes.len(),
                ),
                None => api!(RedisModule_ReplyWithNull)(self.0),
            }
        };
    }

    pub fn reply_error(&self, message: String) {
        let message = CString::new(message).unwrap_or_else(|_| c"ERR".into());
        // SAFETY: the context is live, and the server copies the message.
        unsafe { api!(RedisModule_ReplyWithError)(self.0, message.as_ptr()) };
    }

    /// Tells keyspace subscribers that `key` changed. Other modules' listeners run inside this
    /// call, and `&mut self` shows that every key is closed.
    pub fn announce(&mut self, key: &Text, class: EventClass, event: &CStr) {
        let class: c_int = match class {
            EventClass::String => raw::REDISMODULE_NOTIFY_STRING,
            EventClass::Hash => raw::REDISMODULE_NOTIFY_HASH,
            EventClass::SortedSet => raw::REDISMODULE_NOTIFY_ZSET,
            EventClass::Generic => raw::REDISMODULE_NOTIFY_GENERIC,
        };
        // SAFETY: the context and both strings are live.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(self.0, class, event.as_ptr(), key.raw());
        }
    }
}
