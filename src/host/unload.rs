//! Makes `MODULE UNLOAD` safe.
//!
//! Redis and Valkey free a module's commands while connections still point to them: each to its
//! last command, and to those queued in `MULTI`. The server then crashes in `EXEC`, in
//! `CLIENT LIST` or, on Redis 8, on that connection's next call. A module cannot clear those
//! pointers, so it closes the connections that hold them.

use std::ffi::CStr;

use redis_module::raw;

use super::Context;
use crate::command::COMMANDS;

pub(super) fn prepare(context: &Context) -> Result<(), &'static CStr> {
    // SAFETY: the context is live.
    let flags = unsafe { api!(RedisModule_GetContextFlags)(context.0) };
    if flags as u32 & raw::REDISMODULE_CTX_FLAGS_MULTI != 0 {
        return Err(c"sliding-window cannot be unloaded inside MULTI");
    }
    let refused = c"sliding-window needs CLIENT LIST and CLIENT KILL to unload safely";
    let clients = context.call(c"CLIENT", &[b"LIST"]).ok_or(refused)?;
    for client in clients.bytes().ok_or(refused)?.split(|&byte| byte == b'\n') {
        let field = |name: &[u8]| {
            client.split(|&byte| byte == b' ').find_map(|field| field.strip_prefix(name))
        };
        let last_command = field(b"cmd=");
        let called_us =
            COMMANDS.iter().any(|command| last_command == Some(command.name.to_bytes()));
        let has_queue = !matches!(field(b"multi="), None | Some(b"-1" | b"0"));
        if let Some(id) = field(b"id=").filter(|_| called_us || has_queue) {
            context.call(c"CLIENT", &[b"KILL", b"ID", id]).ok_or(refused)?;
        }
    }
    Ok(())
}
