//! The server's own commands that writes replicate as. `rename-command` can take them away, and
//! then Redis drops a write from replication, while Valkey sends what no server will accept.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::context::Context;
use super::register::Handler;
use super::text::Text;

pub(super) const REPLICATED: [&CStr; 8] =
    [c"SET", c"SETRANGE", c"ZADD", c"ZREM", c"HSET", c"HDEL", c"PEXPIREAT", c"UNLINK"];

static COMPLAINT: OnceLock<Option<String>> = OnceLock::new();

/// Why no write can be replicated, if so. Commands are renamed only before modules load.
pub(super) fn complaint(context: &Context) -> Option<&'static str> {
    let complain = || {
        let missing = REPLICATED.into_iter().filter(|name| !context.has_command(name));
        let names = Vec::from_iter(missing.map(CStr::to_string_lossy)).join(", ");
        (!names.is_empty()).then(|| {
            format!(
                "module sw cannot write, because its writes replicate as commands that this \
                 server has renamed or disabled: remove rename-command for {names}"
            )
        })
    };
    COMPLAINT.get_or_init(complain).as_deref()
}

/// Stands in for every command that writes, on a server with a [`complaint`].
pub(super) struct Unreplicable;

impl Handler for Unreplicable {
    fn run(context: &mut Context, _: &[Text]) {
        Self::recover(context);
    }

    fn recover(context: &Context) {
        context.reply_error(format!("ERR {}", complaint(context).unwrap_or_default()));
    }
}

impl Context {
    fn has_command(&self, name: &CStr) -> bool {
        let name = Text::new(name.to_bytes());
        // SAFETY: the context and the one word are live. Each of these commands needs more words,
        // so the server only says why it has no keys, and allocates nothing.
        unsafe { api!(RedisModule_GetCommandKeys)(self.0, &mut name.raw(), 1, &mut 0) };
        std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOENT)
    }
}
