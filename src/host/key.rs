//! An open key, and what can be done to one of any type.

use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

use libc::c_int;
use redis_module::raw::{self, RedisModuleKey};

use super::context::Context;
use super::group::{Group, give_up};
use super::later_keys::Refusal;
use super::options;
use super::text::Text;

pub(super) type Handle = NonNull<RedisModuleKey>;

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
    place: Place<'a>,
    pub(super) access: Access,
    pub(super) changed: bool,
}

/// Where a key's handle is kept.
enum Place<'a> {
    Alone(Cell<Handle>),
    InGroup(Rc<Group<'a>>, usize),
}

/// Opens the keys of one command, all in one step.
pub struct Opener<'a>(&'a Context);

impl Context {
    pub fn opener(&mut self) -> Opener<'_> {
        Opener(self)
    }

    pub(super) fn open_for_writing(&self, name: &Text, flags: c_int) -> Handle {
        let handle = self.open_handle(name, Access::Write.mode() | flags);
        handle.expect("a key opens for writing even if it is missing")
    }

    fn open_handle(&self, name: &Text, mode: c_int) -> Option<Handle> {
        // SAFETY: the context is live, and the server takes its own reference to the name.
        NonNull::new(unsafe { api!(RedisModule_OpenKey)(self.0, name.raw(), mode) })
    }
}

impl<'a> Opener<'a> {
    /// `None` for a missing key, unless `access` is for writing.
    pub fn open(self, name: &'a Text, access: Access) -> Option<Key<'a>> {
        let place = Place::Alone(self.0.open_handle(name, access.mode())?.into());
        Some(Key { context: self.0, name, place, access, changed: false })
    }

    /// Opens keys for writing, or refuses several whose slot is moving. Panics on a repeated name.
    pub fn open_all<'n: 'a>(
        self,
        names: impl ExactSizeIterator<Item = &'n Text> + Clone,
    ) -> Result<impl ExactSizeIterator<Item = Key<'a>>, Refusal> {
        let (context, mut group) = (self.0, None);
        if names.len() > 1 {
            let is_new = |(index, name): (usize, &Text)| {
                names.clone().take(index).all(|other| other.bytes() != name.bytes())
            };
            assert!(names.clone().enumerate().all(is_new), "a key is opened twice");
            let if_missing = || context.check_missing_keys(names.clone());
            group = Some(Rc::new(Group::open(context, names.clone(), if_missing)?));
        }
        Ok(names.enumerate().map(move |(index, name)| {
            let place = match &group {
                Some(group) => Place::InGroup(group.clone(), index),
                None => Place::Alone(context.open_for_writing(name, 0).into()),
            };
            Key { context, name, place, access: Access::Write, changed: false }
        }))
    }
}

impl Key<'_> {
    /// Valid until the next write to any key. Unwinds if a listener has changed this one.
    #[inline(always)]
    pub(super) fn raw(&self) -> *mut RedisModuleKey {
        match &self.place {
            Place::Alone(handle) => handle.get().as_ptr(),
            Place::InGroup(group, index) => group.handle(*index).as_ptr(),
        }
    }

    /// Makes a write that creates a missing key, or that deletes one of at most `removed` elements.
    /// Every such write must come through here, because it runs other modules' listeners.
    pub(super) fn write(&self, removed: usize, write: impl FnOnce(*mut RedisModuleKey) -> c_int) {
        match &self.place {
            Place::InGroup(group, index) if self.len() <= removed => {
                group.write_alone(*index, |key| _ = write(key));
                self.raw();
            }
            _ => _ = write(self.raw()),
        }
    }

    /// Sets a string's length, or creates it as zeros.
    pub(super) fn set_string_len(&self, len: usize) {
        let creates = self.len() == 0;
        // SAFETY: the handle is open. The caller maps the bytes again.
        self.write(0, |key| unsafe { api!(RedisModule_StringTruncate)(key, len) });
        // The handle does not show what a listener has done to the new key. A group has renewed it.
        if creates && let Place::Alone(handle) = &self.place {
            // SAFETY: the handle is open, and is replaced before its next use.
            unsafe { api!(RedisModule_CloseKey)(handle.get().as_ptr()) };
            handle.set(self.context.open_for_writing(self.name, 0));
        }
        if creates && (self.key_type(), self.len()) != (KeyType::String, len) {
            give_up();
        }
    }

    #[inline(always)]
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
        // SAFETY: the key has a type.
        unsafe { self.expiry_of_value() }
    }

    /// # Safety
    /// The key exists. Redis 8.8 crashes here if it does not.
    #[inline(always)]
    pub(super) unsafe fn expiry_of_value(&self) -> Option<i64> {
        // SAFETY: the handle is open, and the key exists.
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
        self.write(usize::MAX, |key| unsafe { api!(RedisModule_UnlinkKey)(key) });
        self.replicate(c"UNLINK", &[]);
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        let handle = match &self.place {
            Place::Alone(handle) => Some(handle.get()),
            Place::InGroup(group, index) => group.take(*index),
        };
        let Some(handle) = handle else { return };
        if self.changed {
            options::signal_on_close(self.context, true);
        }
        // SAFETY: the handle is open, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(handle.as_ptr()) };
        if self.changed {
            options::signal_on_close(self.context, false);
        }
    }
}
