//! The module's option bits, and what it learns of the server as it loads.

use std::ffi::CStr;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use libc::{c_int, c_void};
use redis_module::raw;

use super::context::Context;

/// Without this option, Valkey refuses `CLUSTER MIGRATESLOTS` while the module is loaded.
const VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

/// Spares Valkey a lookup of each replicated command's name. `natives.rs` checks them once.
const VALKEY_SKIP_COMMAND_VALIDATION: u32 = 1 << 4;

static IS_CLUSTER: AtomicBool = AtomicBool::new(false);

/// The bits that never change. Setting options overwrites them all.
static FIXED: AtomicU32 = AtomicU32::new(0);

pub(super) fn initialise(context: &Context) {
    // Redis may give Valkey's bits other meanings. `HANDLE_FORKLESS` stays off: a forkless save
    // makes way only for a command's declared keys, and the later keys of a call are not declared.
    let valkey = if valkey_function(c"ValkeyModule_Alloc").is_some() {
        VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION | VALKEY_SKIP_COMMAND_VALIDATION
    } else {
        0
    };
    FIXED.store(raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD | valkey, Relaxed);
    signal_on_close(context, false);
    IS_CLUSTER.store(context.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER), Relaxed);
}

pub(super) fn is_cluster() -> bool {
    IS_CLUSTER.load(Relaxed)
}

/// Whether closing a key that was opened for writing tells `WATCH` and client tracking.
///
/// It is off, or a denial would trip them, except while a changed key closes. That does what
/// `SignalModifiedKey` does, without the second lookup of the key that Redis 8.8 makes there.
pub(super) fn signal_on_close(context: &Context, signal: bool) {
    let silent = if signal { 0 } else { raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED };
    // SAFETY: the context is live. The server only stores the bits, and reads them on each close.
    unsafe {
        api!(RedisModule_SetModuleOptions)(context.0, (FIXED.load(Relaxed) | silent) as c_int)
    };
}

/// A function of Valkey's that the bindings lack, if the server has it.
pub(super) fn valkey_function(name: &CStr) -> Option<NonNull<c_void>> {
    let mut function = ptr::null_mut::<c_void>();
    // SAFETY: the server writes one pointer, if it has a function of that name.
    unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    NonNull::new(function)
}
