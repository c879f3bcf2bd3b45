//! The hooks that the server calls outside a command: load, unload and `INFO`.

use std::ffi::{CStr, CString};
use std::panic::{UnwindSafe, catch_unwind};
use std::ptr;

use libc::c_int;
use redis_module::alloc::RedisAlloc;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleInfoCtx, RedisModuleString};

use super::register::register;
use super::{Context, options, unload};
use crate::command::COMMANDS;
use crate::stats;

/// Counts the module's memory toward the server's `used_memory`.
#[global_allocator]
static ALLOCATOR: RedisAlloc = RedisAlloc;

/// As `MODULE LIST` shows it: 1.2.3 is 10203.
const VERSION: c_int = number(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
    + number(env!("CARGO_PKG_VERSION_MINOR")) * 100
    + number(env!("CARGO_PKG_VERSION_PATCH"));

const fn number(digits: &str) -> c_int {
    match c_int::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("Cargo gives version numbers as digits"),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    _argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context is live. This fills in the API, so nothing before it may allocate.
    let status = unsafe {
        raw::Export_RedisModule_Init(
            ctx,
            c"sw".as_ptr(),
            VERSION,
            raw::REDISMODULE_APIVER_1 as c_int,
        )
    };
    if status as isize != raw::REDISMODULE_OK {
        return status;
    }
    guarded(ctx, |context| load(context, argc))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnUnload(ctx: *mut RedisModuleCtx) -> c_int {
    guarded(ctx, unload::prepare)
}

/// Runs a hook, and logs why if it fails.
fn guarded(
    ctx: *mut RedisModuleCtx,
    hook: impl FnOnce(&Context) -> Result<(), &'static CStr> + UnwindSafe,
) -> c_int {
    match catch_unwind(|| hook(&Context(ctx))).unwrap_or(Err(c"sliding-window panicked")) {
        Ok(()) => raw::REDISMODULE_OK as c_int,
        Err(reason) => {
            warn(ctx, reason);
            raw::REDISMODULE_ERR as c_int
        }
    }
}

fn load(context: &Context, argument_count: c_int) -> Result<(), &'static CStr> {
    // SAFETY: only reads a pointer, which is null on a server that lacks the function.
    if unsafe { raw::RedisModule_SetCommandInfo }.is_none() {
        return Err(c"sliding-window needs Redis 7.0 or later, or Valkey");
    }
    if argument_count > 0 {
        return Err(c"sliding-window takes no load arguments");
    }
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.to_string().escape_debug().to_string();
        warn(ptr::null_mut(), &CString::new(format!("sw {message}")).unwrap_or_default());
    }));

    options::initialise(context);
    // SAFETY: the context is live.
    unsafe { api!(RedisModule_RegisterInfoFunc)(context.0, Some(info)) };
    let registered = COMMANDS.iter().all(|command| register(context, command));
    registered
        .then_some(())
        .ok_or(c"the server refused one of the SW or SWC commands: is its name taken?")
}

fn warn(ctx: *mut RedisModuleCtx, message: &CStr) {
    // SAFETY: the context is live or null, and the format takes one C string.
    unsafe { api!(RedisModule_Log)(ctx, c"warning".as_ptr(), c"%s".as_ptr(), message.as_ptr()) };
}

unsafe extern "C" fn info(ctx: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    // SAFETY: the context is live. The server ignores the fields if `INFO` did not ask for them.
    unsafe {
        api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr());
        for counter in stats::ALL {
            api!(RedisModule_InfoAddFieldULongLong)(ctx, counter.name.as_ptr(), counter.get());
        }
    }
}
