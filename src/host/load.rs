//! The hooks that the server calls outside a command: load, unload and `INFO`.

use std::ffi::{CStr, CString};
use std::panic::catch_unwind;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{c_int, c_void};
use redis_module::alloc::RedisAlloc;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleInfoCtx};

use super::context::Context;
use super::register::{Registration, register};
use super::{natives, options};

/// Counts the module's memory toward the server's `used_memory`.
#[global_allocator]
static ALLOCATOR: RedisAlloc = RedisAlloc;

static IS_SHUTTING_DOWN: AtomicBool = AtomicBool::new(false);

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

pub trait Module {
    fn commands() -> Vec<Registration>;
    fn info(info: &mut Info);
}

/// Defines the function by which the server loads a [`Module`].
macro_rules! export {
    ($module:ty) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            _argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: libc::c_int,
        ) -> libc::c_int {
            // SAFETY: the server passes a live context.
            unsafe { $crate::host::load::on_load::<$module>(ctx, argc) }
        }
    };
}
pub(crate) use export;

/// # Safety
/// `ctx` is the context that the server loads the module with.
pub unsafe fn on_load<M: Module>(ctx: *mut RedisModuleCtx, argument_count: c_int) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the context is live. This fills in the API, so nothing before it may allocate.
    let status = unsafe { raw::Export_RedisModule_Init(ctx, c"sw".as_ptr(), VERSION, api_version) };
    if status as isize != raw::REDISMODULE_OK {
        return status;
    }
    match catch_unwind(|| load::<M>(&Context(ctx), argument_count)) {
        Ok(Ok(())) => status,
        Ok(Err(reason)) => refuse(ctx, reason),
        Err(_) => refuse(ctx, c"sliding-window panicked"),
    }
}

/// Servers keep pointers to a module's commands, in connections and in ACL rules, and crash on
/// them after an unload. Valkey also unloads its modules as the last step of a shutdown.
#[unsafe(no_mangle)]
extern "C" fn RedisModule_OnUnload(ctx: *mut RedisModuleCtx) -> c_int {
    if IS_SHUTTING_DOWN.load(Relaxed) {
        return raw::REDISMODULE_OK as c_int;
    }
    refuse(ctx, c"sliding-window cannot be unloaded safely: upgrade or remove it by a restart or a failover")
}

fn load<M: Module>(context: &Context, argument_count: c_int) -> Result<(), &'static CStr> {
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
    if let Some(complaint) = natives::complaint(context) {
        warn(context.0, &CString::new(complaint).unwrap_or_default());
    }
    if !M::commands().iter().all(|command| register(context, command)) {
        return Err(c"the server refused one of the SW or SWC commands: is its name taken?");
    }
    let shutdown = raw::RedisModuleEvent { id: raw::REDISMODULE_EVENT_SHUTDOWN, dataver: 1 };
    // SAFETY: the context is live.
    unsafe {
        api!(RedisModule_RegisterInfoFunc)(context.0, Some(on_info::<M>));
        api!(RedisModule_SubscribeToServerEvent)(context.0, shutdown, Some(on_shutdown));
    }
    Ok(())
}

fn refuse(ctx: *mut RedisModuleCtx, reason: &CStr) -> c_int {
    warn(ctx, reason);
    raw::REDISMODULE_ERR as c_int
}

fn warn(ctx: *mut RedisModuleCtx, message: &CStr) {
    // SAFETY: the context is live or null, and the format takes one C string.
    unsafe { api!(RedisModule_Log)(ctx, c"warning".as_ptr(), c"%s".as_ptr(), message.as_ptr()) };
}

extern "C" fn on_shutdown(
    _: *mut RedisModuleCtx,
    _: raw::RedisModuleEvent,
    _: u64,
    _: *mut c_void,
) {
    IS_SHUTTING_DOWN.store(true, Relaxed);
}

/// The module's section of `INFO`. The server puts `sw_` before each field's name.
pub struct Info(*mut RedisModuleInfoCtx);

impl Info {
    pub fn number(&mut self, name: &CStr, value: u64) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_InfoAddFieldULongLong)(self.0, name.as_ptr(), value) };
    }

    pub fn text(&mut self, name: &CStr, value: &CStr) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_InfoAddFieldCString)(self.0, name.as_ptr(), value.as_ptr()) };
    }
}

unsafe extern "C" fn on_info<M: Module>(ctx: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    // SAFETY: the context is live. This fails if `INFO` did not ask for the section.
    if unsafe { api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr()) } as isize
        == raw::REDISMODULE_OK
    {
        // The panic hook has logged whatever went wrong.
        let _ = catch_unwind(|| M::info(&mut Info(ctx)));
    }
}
