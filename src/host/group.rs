//! Several keys that are open at once.
//!
//! Other modules' listeners run when a key expires, is created or is deleted, and may change any
//! key. A handle to a value that a listener has freed cannot even be closed. So the handles are
//! kept here, where those to a value are closed before such a step and opened again after it.

use std::cell::Cell;
use std::ptr::NonNull;

use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleKey};
use smallvec::SmallVec;

use super::context::Context;
use super::key::{Access, Handle};
use super::text::Text;

/// What a call unwinds with when it comes to a key that a listener has changed under it.
pub(super) struct Disturbed;

pub(super) struct Group<'a> {
    context: &'a Context,
    members: Box<[Member<'a>]>,
}

struct Member<'a> {
    name: &'a Text,
    /// Between steps, `None` only for a key that a listener has changed.
    handle: Cell<Option<Handle>>,
}

type Members<'a> = SmallVec<[&'a Member<'a>; 4]>;

/// A value's type, its length and the address of a string's bytes. If these are as they were, then
/// whatever points into the value is still valid.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape(c_int, usize, Option<NonNull<c_char>>);

impl<'a> Group<'a> {
    /// Opens `names` for writing. `if_missing` runs first if any is missing, with none open.
    pub fn open<'n: 'a, E>(
        context: &'a Context,
        names: impl Iterator<Item = &'n Text>,
        if_missing: impl FnOnce() -> Result<(), E>,
    ) -> Result<Self, E> {
        let members = names.map(|name| Member { name, handle: Cell::new(None) }).collect();
        let group = Self { context, members };
        let mut live: Members<'_> = group.members.iter().collect();
        // Every key that is due expires here, so the call sees what the listeners make of that.
        if live.iter().filter(|member| !group.exists(member)).count() > 0 {
            live.iter().for_each(|member| member.close());
            if_missing()?;
            group.retain_live(&mut live);
        }
        live.into_iter().for_each(|member| _ = group.open_member(member));
        Ok(group)
    }

    pub fn handle(&self, index: usize) -> Handle {
        self.members[index].handle.get().unwrap_or_else(|| give_up())
    }

    /// The caller closes it.
    pub fn take(&self, index: usize) -> Option<Handle> {
        self.members[index].handle.take()
    }

    /// Makes a write that may create or delete the key at `index`, with no other value open.
    #[cold]
    pub fn write_alone(&self, index: usize, write: impl FnOnce(*mut RedisModuleKey)) {
        let writer = &self.members[index];
        let others = self.members.iter().filter(|&member| !std::ptr::eq(member, writer));
        let closed = Vec::from_iter(others.filter_map(Member::close_value));
        let mut live: Members<'_> = closed.iter().map(|&(member, _)| member).collect();
        // The handle of a missing key does not show that a listener has made the key since.
        let may_write = has_value(self.handle(index)) || !self.exists(writer);
        if may_write {
            write(self.handle(index).as_ptr());
            writer.close();
            live.push(writer);
        }

        self.retain_live(&mut live);
        if may_write && writer.handle.get().is_none() {
            self.open_member(writer);
        }
        for (member, before) in closed {
            // One that has a handle by now is missing.
            if member.handle.get().is_some() || shape(self.open_member(member)) != before {
                member.close();
            }
        }
    }

    /// Drops the missing keys from `members`, and leaves those open. Only the lookup of a missing
    /// key can have run a listener, so after a round that finds none, opening the rest runs none.
    fn retain_live(&self, members: &mut Members<'_>) {
        let mut count = usize::MAX;
        while members.len() < count {
            count = members.len();
            members.retain(|member| self.exists(member));
        }
    }

    /// Looks a key up afresh, and leaves it open only if it is missing.
    fn exists(&self, member: &Member<'_>) -> bool {
        member.close();
        let exists = has_value(self.open_as(member, raw::REDISMODULE_OPEN_KEY_NOTOUCH as c_int));
        if exists {
            member.close();
        }
        exists
    }

    fn open_member(&self, member: &Member<'_>) -> Handle {
        self.open_as(member, 0)
    }

    fn open_as(&self, member: &Member<'_>, flags: c_int) -> Handle {
        let handle = self.context.open_for_writing(member.name, flags);
        member.handle.set(Some(handle));
        handle
    }
}

impl Member<'_> {
    fn close(&self) {
        if let Some(handle) = self.handle.take() {
            // SAFETY: the handle is open, and is not used again.
            unsafe { api!(RedisModule_CloseKey)(handle.as_ptr()) };
        }
    }

    /// Closes a key that has a value, and gives the shape that it must have when it is next opened.
    fn close_value(&self) -> Option<(&Self, Shape)> {
        let shape = shape(self.handle.get().filter(|&handle| has_value(handle))?);
        self.close();
        Some((self, shape))
    }
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        self.members.iter().for_each(Member::close);
    }
}

fn has_value(handle: Handle) -> bool {
    // SAFETY: the handle is open. Only strings and streams can be empty, and their types tell.
    unsafe {
        api!(RedisModule_KeyType)(handle.as_ptr()) as isize != raw::REDISMODULE_KEYTYPE_EMPTY
            || api!(RedisModule_ValueLength)(handle.as_ptr()) > 0
    }
}

fn shape(handle: Handle) -> Shape {
    let key = handle.as_ptr();
    // SAFETY: the handle is open. Mapping gives null for another type, and moves no mapped string.
    unsafe {
        let bytes = api!(RedisModule_StringDMA)(key, &mut 0, Access::Write.mode());
        Shape(
            api!(RedisModule_KeyType)(key),
            api!(RedisModule_ValueLength)(key),
            NonNull::new(bytes),
        )
    }
}

/// This is no bug, so it passes by the panic hook.
#[cold]
pub(super) fn give_up() -> ! {
    std::panic::resume_unwind(Box::new(Disturbed))
}
