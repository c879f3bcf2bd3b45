//! Registers a command from its description: entry point, flags, keys, ACL categories and docs.

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use libc::{c_char, c_int};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::context::Context;
use super::group::Disturbed;
use super::natives::{self, Unreplicable};
use super::text::Text;

pub struct Registration {
    pub name: &'static str,
    pub summary: &'static str,
    pub complexity: &'static str,
    pub since: &'static str,
    /// As in `COMMAND INFO`: the words with the name, negated if that is a minimum.
    pub arity: c_int,
    pub role: Role,
    pub arguments: Vec<Argument>,
    pub entry_point: EntryPoint,
}

/// What a command does to its key, which is its first word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    /// A write that the server allows at `maxmemory`.
    Amend,
    Write,
    /// It has no key, and shows the names of others.
    Admin,
}

/// An argument as `COMMAND DOCS` describes it.
#[derive(Clone)]
pub struct Argument {
    pub name: &'static str,
    pub kind: Kind,
    pub token: Option<&'static str>,
    pub summary: &'static str,
    pub optional: bool,
    pub repeated: bool,
}

#[derive(Clone)]
pub enum Kind {
    Key,
    String,
    Integer,
    UnixTime,
    Token,
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

/// A command's code.
pub trait Handler {
    /// Replies once, as its last step. `call` is the command's name and words.
    fn run(context: &mut Context, call: &[Text]);

    /// Replies in place of a run that panicked.
    fn recover(context: &Context);
}

/// A handler in the form that the server calls.
#[derive(Clone, Copy)]
pub struct EntryPoint(raw::RedisModuleCmdFunc);

impl EntryPoint {
    pub const fn of<H: Handler>() -> Self {
        Self(Some(enter::<H>))
    }
}

/// No panic gets past this function: one that reached the server would abort it.
unsafe extern "C" fn enter<H: Handler>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    let mut context = Context(ctx);
    // SAFETY: the server passes `argc` live strings.
    let call = unsafe { std::slice::from_raw_parts(argv.cast::<Text>(), argc as usize) };
    match catch_unwind(AssertUnwindSafe(|| H::run(&mut context, call))) {
        Ok(()) => {}
        Err(cause) if cause.is::<Disturbed>() => context.reply_error(
            "ERR another module changed one of the keys during the call: others may be charged"
                .into(),
        ),
        Err(_) => H::recover(&context),
    }
    raw::REDISMODULE_OK as c_int
}

/// Keeps the C forms of a description alive while the server copies them.
#[derive(Default)]
struct Arena {
    texts: Vec<CString>,
    lists: Vec<Vec<raw::RedisModuleCommandArg>>,
}

/// Whether the server took the command.
pub(super) fn register(context: &Context, command: &Registration) -> bool {
    let write = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE;
    let (flags, categories, key_flags) = match command.role {
        Role::Read => (c"readonly fast", c"read fast", Some(raw::REDISMODULE_CMD_KEY_RO)),
        Role::Amend => (c"write fast", c"write fast", Some(write)),
        Role::Write => (c"write fast deny-oom", c"write fast", Some(write)),
        Role::Admin => (c"admin allow-stale", c"admin dangerous slow", None),
    };

    let (entry_point, tips) = match command.role {
        // Time alone changes these replies, so a client must not cache them.
        Role::Read | Role::Admin => (command.entry_point, c"nondeterministic_output".as_ptr()),
        _ if natives::complaint(context).is_some() => {
            (EntryPoint::of::<Unreplicable>(), ptr::null())
        }
        _ => (command.entry_point, ptr::null()),
    };

    // SAFETY: all zeros is a valid key spec, and ends a list of them.
    let mut key_specs: [raw::RedisModuleCommandKeySpec; 2] = unsafe { std::mem::zeroed() };
    let first_word = &mut key_specs[0];
    first_word.flags = (key_flags.unwrap_or(0) | raw::REDISMODULE_CMD_KEY_ACCESS).into();
    first_word.begin_search_type =
        raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    first_word.bs.index.pos = 1;
    first_word.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    first_word.fk.range.keystep = 1;

    let mut arena = Arena::default();
    let info = raw::RedisModuleCommandInfo {
        version: &raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
        },
        summary: arena.text(command.summary),
        complexity: arena.text(command.complexity),
        since: arena.text(command.since),
        history: ptr::null_mut(),
        tips,
        arity: command.arity,
        key_specs: key_flags.map_or(ptr::null_mut(), |_| key_specs.as_mut_ptr()),
        args: arena.list(&command.arguments),
    };

    let ok = |status: c_int| status as isize == raw::REDISMODULE_OK;
    let (name, key) = (arena.text(&command.name.to_ascii_lowercase()), key_flags.is_some().into());
    // SAFETY: this runs during load. Every pointer outlives the calls, which copy what they keep.
    unsafe {
        if !ok(api!(RedisModule_CreateCommand)(
            context.0,
            name,
            entry_point.0,
            flags.as_ptr(),
            key,
            key,
            key,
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

impl Arena {
    fn text(&mut self, text: &str) -> *const c_char {
        self.texts.push(CString::new(text).expect("descriptions have no NUL"));
        self.texts[self.texts.len() - 1].as_ptr()
    }

    fn list(&mut self, arguments: &[Argument]) -> *mut raw::RedisModuleCommandArg {
        // SAFETY: all zeros is a valid argument, and ends a list of them.
        let blank: raw::RedisModuleCommandArg = unsafe { std::mem::zeroed() };
        let mut list = Vec::new();
        for argument in arguments {
            let (type_, parts) = match &argument.kind {
                Kind::Key => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, None),
                Kind::String => (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, None),
                Kind::Integer => {
                    (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, None)
                }
                Kind::UnixTime => {
                    (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_UNIX_TIME, None)
                }
                Kind::Token => {
                    (raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, None)
                }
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
                name: self.text(&argument.name.to_ascii_lowercase()),
                type_,
                key_spec_index: if matches!(argument.kind, Kind::Key) { 0 } else { -1 },
                token: argument.token.map_or(ptr::null(), |token| self.text(token)),
                summary: self.text(argument.summary),
                flags: (optional | repeated) as c_int,
                subargs: parts.map_or(ptr::null_mut(), |parts| self.list(parts)),
                ..blank
            });
        }
        list.push(blank);
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }
}
