//! An open key, and what can be done to one of any type.

use std::ptr::NonNull;

use libc::c_int;
use redis_module::raw::{self, RedisModuleKey};
use smallvec::SmallVec;

use super::context::Context;
use super::options;
use super::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub(super) fn mode(self) -> c_int {
        match self {
            Self::Read => raw::REDISMODULE_READ as c_int,
            Self::Write => (raw::REDISMODULE_READ | raw::REDISMODULE_WRITE) as c_int,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    Missing,
    String,
    Hash,
    SortedSet,
    Other,
}

/// The server refuses writes through a key opened for reading, and calls meant for another type.
pub struct Key<'a> {
    pub(super) context: &'a Context,
    pub(super) name: &'a Text,
    handle: NonNull<RedisModuleKey>,
    pub(super) access: Access,
    pub(super) changed: bool,
}

/// Opens the keys of one command.
pub struct Opener<'a> {
    context: &'a Context,
    opened: SmallVec<[&'a Text; 4]>,
}

impl Context {
    #[inline(always)]
    pub fn opener(&mut self) -> Opener<'_> {
        Opener { context: self, opened: SmallVec::new() }
    }
}

impl<'a> Opener<'a> {
    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// `None` for a missing key, unless `access` is for writing. Panics on a name that it has opened.
    #[inline(always)]
    pub fn open(&mut self, name: &'a Text, access: Access) -> Option<Key<'a>> {
        assert!(
            self.opened.iter().all(|other| other.bytes() != name.bytes()),
            "a key is opened twice"
        );
        self.opened.push(name);
        // SAFETY: the context and the name outlive the handle.
        let handle =
            unsafe { api!(RedisModule_OpenKey)(self.context.0, name.raw(), access.mode()) };
        Some(Key {
            context: self.context,
            name,
            handle: NonNull::new(handle)?,
            access,
            changed: false,
        })
    }
}

impl Key<'_> {
    #[inline]
    pub(super) fn raw(&self) -> *mut RedisModuleKey {
        self.handle.as_ptr()
    }

    #[inline]
    pub fn key_type(&self) -> KeyType {
        // SAFETY: the handle is open.
        match unsafe { api!(RedisModule_KeyType)(self.raw()) } as isize {
            raw::REDISMODULE_KEYTYPE_STRING => KeyType::String,
            raw::REDISMODULE_KEYTYPE_HASH => KeyType::Hash,
            raw::REDISMODULE_KEYTYPE_ZSET => KeyType::SortedSet,
            // The server also says "empty" of a type that its module API has no number for.
            raw::REDISMODULE_KEYTYPE_EMPTY if self.len() == 0 => KeyType::Missing,
            _ => KeyType::Other,
        }
    }

    /// Bytes of a string, fields of a hash or members of a sorted set.
    #[inline]
    pub fn len(&self) -> usize {
        // SAFETY: the handle is open.
        unsafe { api!(RedisModule_ValueLength)(self.raw()) }
    }

    /// When the key expires, in Unix milliseconds.
    #[inline(always)]
    pub fn expiry(&self) -> Option<i64> {
        // SAFETY: the handle is open.
        if unsafe { api!(RedisModule_KeyType)(self.raw()) } as isize
            == raw::REDISMODULE_KEYTYPE_EMPTY
        {
            return None;
        }
        // SAFETY: the handle is open, and the key exists. Redis 8.8 crashes here if it does not.
        let expiry = unsafe { api!(RedisModule_GetAbsExpire)(self.raw()) };
        (expiry != raw::REDISMODULE_NO_EXPIRE.into()).then_some(expiry)
    }

    pub fn set_expiry(&mut self, expiry: i64) {
        self.set_expiry_here(expiry);
        self.replicate(c"PEXPIREAT", &[Text::from_integer(expiry)]);
    }

    /// The caller replicates it.
    pub(super) fn set_expiry_here(&mut self, expiry: i64) {
        // SAFETY: the handle is open. This can move the value, which `&mut self` allows.
        unsafe { api!(RedisModule_SetAbsExpire)(self.raw(), expiry) };
    }

    /// Deletes the key. The server frees a large value in the background.
    pub fn unlink(&mut self) {
        // SAFETY: the handle is open, and stays usable as that of a missing key.
        unsafe { api!(RedisModule_UnlinkKey)(self.raw()) };
        self.replicate(c"UNLINK", &[]);
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.changed {
            options::signal_on_close(self.context, true);
        }
        // SAFETY: the handle is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.raw()) };
        if self.changed {
            options::signal_on_close(self.context, false);
        }
    }
}
