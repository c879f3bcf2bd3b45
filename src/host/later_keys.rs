//! The server's checks on a command's keys, for the keys after the first.
//!
//! A command whose keys depend on its words would name them through `getkeys-api`. That crashes
//! servers with I/O threads, which make a module context off the main thread to ask. So such a
//! command declares its first key, and has the rest checked here before it writes.

use super::context::Context;
use super::options;
use super::text::Text;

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
        if let Some(user) = self.user()
            && let Some(key) = later.clone().find(|key| !user.may_run([&call[0], key, &call[2]]))
        {
            user.log_refusal(key);
            return Err(Refusal::NoPermission);
        }
        if options::is_cluster() && later.map(slot).any(|other| other != slot(first)) {
            return Err(Refusal::CrossSlot);
        }
        Ok(())
    }

    /// Refuses keys, some of them missing, whose slot is moving: those may be on the other node.
    pub(super) fn check_missing_keys<'a>(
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
