//! The server's checks on a command's keys, for the keys after the first.
//!
//! A command whose keys depend on its words would name them through `getkeys-api`. That crashes
//! servers with I/O threads, which make a module context off the main thread to ask. So such a
//! command declares its first key, and has the rest checked here before it writes.

use std::ptr;

use redis_module::raw;

use super::context::Context;
use super::options;
use super::text::Text;

/// The ID of the client that replays an AOF.
const AOF_CLIENT: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    NoPermission,
    CrossSlot,
    Migrating,
}

impl Context {
    /// Refuses `later` keys that the caller could not have given first, or that are in another slot
    /// than `first`. `call` is the command's name and words.
    pub fn check_later_keys<'a>(
        &self,
        call: &[Text],
        first: &Text,
        later: impl Iterator<Item = &'a Text> + Clone,
    ) -> Result<(), Refusal> {
        if let Some(user) = self.user_name() {
            self.check_permission(&user, call, later.clone())?;
        }
        if options::is_cluster() && later.map(slot).any(|other| other != slot(first)) {
            return Err(Refusal::CrossSlot);
        }
        Ok(())
    }

    /// Refuses keys, some of them missing, whose slot is moving: those may be on the other node.
    pub fn check_missing_keys<'a>(
        &self,
        keys: impl Iterator<Item = &'a Text>,
    ) -> Result<(), Refusal> {
        // The server routes this as it would the caller's own command, with the caller's `ASKING`.
        if options::is_cluster()
            && self.call(c"EXISTS", &Vec::from_iter(keys.map(Text::bytes))).is_none()
        {
            return Err(Refusal::Migrating);
        }
        Ok(())
    }

    fn check_permission<'a>(
        &self,
        name: &Text,
        call: &[Text],
        mut keys: impl Iterator<Item = &'a Text>,
    ) -> Result<(), Refusal> {
        // SAFETY: the name is live. The result is ours to free, or null for a user that is not in
        // the ACL. The check only reads `argv`, which has the command's least number of words.
        unsafe {
            let user = api!(RedisModule_GetModuleUserFromUserName)(name.raw());
            if user.is_null() {
                return Err(Refusal::NoPermission);
            }
            let refused = keys.find(|key| {
                let mut argv = [call[0].raw(), key.raw(), call[2].raw()];
                api!(RedisModule_ACLCheckCommandPermissions)(user, argv.as_mut_ptr(), 3) as isize
                    != raw::REDISMODULE_OK
            });
            if let Some(key) = refused {
                let reason = raw::RedisModuleACLLogEntryReason_REDISMODULE_ACL_LOG_KEY;
                api!(RedisModule_ACLAddLogEntry)(self.0, user, key.raw(), reason);
            }
            api!(RedisModule_FreeModuleUser)(user);
            refused.map_or(Ok(()), |_| Err(Refusal::NoPermission))
        }
    }

    /// `None` for a caller that no ACL binds: an AOF, a primary or another module.
    fn user_name(&self) -> Option<Text> {
        // SAFETY: the context is live, and with no automatic memory the strings are ours.
        unsafe {
            let id = Some(api!(RedisModule_GetClientId)(self.0)).filter(|&id| id != AOF_CLIENT)?;
            Text::from_raw(api!(RedisModule_GetClientUserNameById)(self.0, id)).or_else(|| {
                Text::from_raw(if self.has_user() {
                    api!(RedisModule_GetCurrentUserName)(self.0)
                } else {
                    ptr::null_mut()
                })
            })
        }
    }

    /// For a caller that is no connection, such as a script. Redis 7.0 crashes if it is asked for
    /// the name of a user that is not there.
    fn has_user(&self) -> bool {
        // SAFETY: the context is live. No command has an empty name, so nothing runs and there is
        // no reply. "C" asks to run as the caller's user, and that is checked first.
        let flags = unsafe {
            api!(RedisModule_Call)(self.0, c"".as_ptr(), c"C".as_ptr());
            (
                std::io::Error::last_os_error().raw_os_error(),
                api!(RedisModule_GetContextFlags)(self.0) as u32,
            )
        };
        match flags {
            (Some(libc::ENOTSUP), _) => false,
            // Early releases of 7.0 do not know "C".
            (Some(libc::EBADF), flags) => flags & raw::REDISMODULE_CTX_FLAGS_LUA != 0,
            _ => true,
        }
    }
}

/// As the cluster specification gives it. Redis 7.0 does not offer it to modules.
fn slot(key: &Text) -> u16 {
    let key = key.bytes();
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}').filter(|&len| len > 0)?])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % 16_384
}
