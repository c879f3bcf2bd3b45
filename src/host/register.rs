//! Registers a command from its description: entry point, flags, keys, ACL categories and docs.

use std::ffi::{CStr, CString};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Access, Context, Text};
use crate::error::Error;
use crate::stats;

pub struct Command {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub since: &'static CStr,
    /// As in `COMMAND INFO`: the words with the name, negated if that is a minimum.
    pub arity: c_int,
    pub access: Access,
    /// Whether the server refuses the command at `maxmemory`.
    pub uses_memory: bool,
    pub arguments: &'static [Argument],
    pub entry: Entry,
}

/// An argument as `COMMAND DOCS` describes it.
#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static CStr,
    pub kind: Kind,
    pub token: Option<&'static CStr>,
    pub summary: &'static CStr,
    pub optional: bool,
    pub repeated: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Key,
    String,
    Integer,
    UnixTime,
    Token,
    OneOf(&'static [Argument]),
    Block(&'static [Argument]),
}

#[derive(Clone, Copy)]
pub enum Keys {
    /// The first word is the only key.
    First,
    /// The function gives the keys' positions among the words. It may run on any thread.
    Found(fn(&[Text]) -> Vec<usize>),
}

/// A command's code. `words` leaves out the command's name.
pub trait Handler {
    const KEYS: Keys = Keys::First;

    /// Replies once, or returns an error having replied nothing.
    fn run(context: &Context, words: &[Text]) -> Result<(), Error>;
}

/// A handler in the form that the server calls.
pub struct Entry {
    function: raw::RedisModuleCmdFunc,
    keys: Keys,
}

impl Entry {
    pub const fn of<H: Handler>() -> Self {
        Self { function: Some(enter::<H>), keys: H::KEYS }
    }
}

/// No panic gets past this function: one that reached the server would abort it.
unsafe extern "C" fn enter<H: Handler>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    let context = Context(ctx);
    // SAFETY: the server passes `argc` live strings, the first being the command's name.
    let words = unsafe { &std::slice::from_raw_parts(argv.cast::<Text>(), argc as usize)[1..] };
    let outcome = catch_unwind(AssertUnwindSafe(|| match H::KEYS {
        // SAFETY: the context is live.
        Keys::Found(find) if unsafe { api!(RedisModule_IsKeysPositionRequest)(ctx) } != 0 => {
            for position in find(words) {
                let (position, flags) = (position as c_int + 1, key_flags(Access::Write) as c_int);
                // SAFETY: the context is live, and the position is within `argv`.
                unsafe { api!(RedisModule_KeyAtPosWithFlags)(ctx, position, flags) };
            }
            Ok(())
        }
        _ => H::run(&context, words),
    }));
    if let Err(error) = outcome.unwrap_or_else(|_| {
        stats::PANICS.increment();
        Err(Error::Panic)
    }) {
        context.reply_error(error.to_string());
    }
    raw::REDISMODULE_OK as c_int
}

fn key_flags(access: Access) -> u32 {
    raw::REDISMODULE_CMD_KEY_ACCESS
        | match access {
            Access::Read => raw::REDISMODULE_CMD_KEY_RO,
            Access::Write => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
        }
}

/// Whether the server took the command.
pub(super) fn register(context: &Context, command: &Command) -> bool {
    let movable_keys = matches!(command.entry.keys, Keys::Found(_));
    let (flags, categories) = match command.access {
        Access::Read => ("readonly fast", c"read fast"),
        Access::Write => ("write fast", c"write fast"),
    };
    let deny_oom = if command.uses_memory { " deny-oom" } else { "" };
    let getkeys = if movable_keys { " getkeys-api" } else { "" };
    let flags = CString::new([flags, deny_oom, getkeys].concat()).expect("flags have no NUL");

    // SAFETY: all zeros is a valid key spec, and ends a list of them.
    let mut key_specs: [raw::RedisModuleCommandKeySpec; 2] = unsafe { std::mem::zeroed() };
    let first_word = &mut key_specs[0];
    // An incomplete spec makes the server ask the command itself.
    let incomplete = if movable_keys { raw::REDISMODULE_CMD_KEY_INCOMPLETE } else { 0 };
    first_word.flags = (key_flags(command.access) | incomplete).into();
    first_word.begin_search_type =
        raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    first_word.bs.index.pos = 1;
    first_word.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    first_word.fk.range.keystep = 1;

    let mut argument_lists = Vec::new();
    let info = raw::RedisModuleCommandInfo {
        version: &raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
        },
        summary: command.summary.as_ptr(),
        complexity: command.complexity.as_ptr(),
        since: command.since.as_ptr(),
        history: ptr::null_mut(),
        tips: ptr::null(),
        arity: command.arity,
        key_specs: key_specs.as_mut_ptr(),
        args: describe(command.arguments, &mut argument_lists),
    };

    let ok = |status: c_int| status as isize == raw::REDISMODULE_OK;
    let name = command.name.as_ptr();
    // SAFETY: this runs during load. Every pointer outlives the calls, which copy what they keep.
    unsafe {
        if !ok(api!(RedisModule_CreateCommand)(
            context.0,
            name,
            command.entry.function,
            flags.as_ptr(),
            1,
            1,
            1,
        )) {
            return false;
        }
        let handle = api!(RedisModule_GetCommand)(context.0, name);
        // Redis 7.0 cannot give a module's commands categories.
        let set_categories = raw::RedisModule_SetCommandACLCategories;
        ok(api!(RedisModule_SetCommandInfo)(handle, &info))
            && set_categories.is_none_or(|set| ok(set(handle, categories.as_ptr())))
    }
}

/// The C form of `arguments`. It points into `lists`.
fn describe(
    arguments: &[Argument],
    lists: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    // SAFETY: all zeros is a valid argument, and ends a list of them.
    let blank: raw::RedisModuleCommandArg = unsafe { std::mem::zeroed() };
    let mut list = Vec::new();
    for argument in arguments {
        let (type_, parts) = match argument.kind {
            Kind::Key => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, None),
            Kind::String => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, None),
            Kind::Integer => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, None),
            Kind::UnixTime => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_UNIX_TIME, None),
            Kind::Token => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, None),
            Kind::OneOf(parts) => {
                (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF, Some(parts))
            }
            Kind::Block(parts) => {
                (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK, Some(parts))
            }
        };
        let optional = if argument.optional { raw::REDISMODULE_CMD_ARG_OPTIONAL } else { 0 };
        let repeated = if argument.repeated { raw::REDISMODULE_CMD_ARG_MULTIPLE } else { 0 };
        list.push(raw::RedisModuleCommandArg {
            name: argument.name.as_ptr(),
            type_,
            key_spec_index: if matches!(argument.kind, Kind::Key) { 0 } else { -1 },
            token: argument.token.map_or(ptr::null::<c_char>(), CStr::as_ptr),
            summary: argument.summary.as_ptr(),
            flags: (optional | repeated) as c_int,
            subargs: parts.map_or(ptr::null_mut(), |parts| describe(parts, lists)),
            ..blank
        });
    }
    list.push(blank);
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}
