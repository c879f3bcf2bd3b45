//! The ACL user who runs a command.

use std::ptr::{self, NonNull};
use std::sync::LazyLock;

use libc::{c_int, c_void};
use redis_module::raw::{self, RedisModuleString, RedisModuleUser};

use super::context::Context;
use super::options::valkey_function;
use super::text::Text;

/// The ID of the client that replays an AOF.
const AOF_CLIENT: u64 = u64::MAX;

/// Takes a user, a call and its length, a database, and where to put the reason for a refusal.
type CheckInDatabase = unsafe extern "C" fn(
    *mut RedisModuleUser,
    *mut *mut RedisModuleString,
    c_int,
    c_int,
    *mut raw::RedisModuleACLLogEntryReason,
) -> c_int;

/// From Valkey 9.1 an ACL can name databases, and the older check is made for none of them.
static CHECK_IN_DATABASE: LazyLock<Option<CheckInDatabase>> = LazyLock::new(|| {
    let function = valkey_function(c"ValkeyModule_ACLCheckPermissions")?;
    // SAFETY: that is the function's type.
    Some(unsafe { std::mem::transmute::<NonNull<c_void>, CheckInDatabase>(function) })
});

pub(super) struct User<'a> {
    context: &'a Context,
    /// `None` for a user that the ACL does not list, who is allowed nothing here.
    handle: Option<NonNull<RedisModuleUser>>,
}

impl Context {
    /// `None` for a caller that no ACL binds: an AOF, a primary or another module.
    pub(super) fn user(&self) -> Option<User<'_>> {
        // SAFETY: the context is live. With no automatic memory, the name and the handle are ours.
        unsafe {
            let id = Some(api!(RedisModule_GetClientId)(self.0)).filter(|&id| id != AOF_CLIENT)?;
            let mut name = api!(RedisModule_GetClientUserNameById)(self.0, id);
            if name.is_null() {
                name = if self.has_user() {
                    api!(RedisModule_GetCurrentUserName)(self.0)
                } else {
                    ptr::null_mut()
                };
            }
            let handle = api!(RedisModule_GetModuleUserFromUserName)(Text::from_raw(name)?.raw());
            Some(User { context: self, handle: NonNull::new(handle) })
        }
    }

    /// For a caller that is no connection, such as a script. Redis 7.0 crashes if it is asked for
    /// the name of a user that is not there.
    fn has_user(&self) -> bool {
        // SAFETY: the context is live. No command has an empty name, so nothing runs and there is
        // no reply. "C" asks to run as the caller's user, and that is checked first.
        unsafe { api!(RedisModule_Call)(self.0, c"".as_ptr(), c"C".as_ptr()) };
        match std::io::Error::last_os_error().raw_os_error() {
            Some(libc::ENOTSUP) => false,
            // Early releases of 7.0 do not know "C".
            Some(libc::EBADF) => self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA),
            _ => true,
        }
    }

    /// Whether the caller passes for `@admin`. Redis 7.0 gives a module's commands no category, so
    /// there it must be allowed a command of the server's own that shows as much.
    pub fn is_admin(&self) -> bool {
        // SAFETY: only reads a pointer, which is null on a server that lacks the function.
        unsafe { raw::RedisModule_SetCommandACLCategories }.is_some()
            || self
                .user()
                .is_none_or(|user| user.may_run([&Text::new(b"SLOWLOG"), &Text::new(b"GET")]))
    }
}

impl User<'_> {
    /// The server's whole check, with selectors. `call` has at least the command's least number of words.
    pub fn may_run<const LEN: usize>(&self, call: [&Text; LEN]) -> bool {
        self.handle.is_some_and(|user| {
            let (user, mut words, len) = (user.as_ptr(), call.map(Text::raw), LEN as c_int);
            // SAFETY: the context, the user and the words are live, and the check only reads them.
            // The reason may be null.
            let status = unsafe {
                match *CHECK_IN_DATABASE {
                    Some(check) => {
                        let database = api!(RedisModule_GetSelectedDb)(self.context.0);
                        check(user, words.as_mut_ptr(), len, database, ptr::null_mut())
                    }
                    None => {
                        api!(RedisModule_ACLCheckCommandPermissions)(user, words.as_mut_ptr(), len)
                    }
                }
            };
            status as isize == raw::REDISMODULE_OK
        })
    }

    /// Notes in `ACL LOG` that the user was refused `key`.
    pub fn log_refusal(&self, key: &Text) {
        if let Some(user) = self.handle {
            let reason = raw::RedisModuleACLLogEntryReason_REDISMODULE_ACL_LOG_KEY;
            // SAFETY: the context, the user and the key are live.
            unsafe {
                api!(RedisModule_ACLAddLogEntry)(self.context.0, user.as_ptr(), key.raw(), reason)
            };
        }
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        if let Some(user) = self.handle {
            // SAFETY: the handle is ours. This frees it, and not the ACL's user.
            unsafe { api!(RedisModule_FreeModuleUser)(user.as_ptr()) };
        }
    }
}
