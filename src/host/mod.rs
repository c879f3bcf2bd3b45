//! A thin, safe layer over the server's module API. All unsafe code is in this folder, and it
//! imports nothing from the folders beside it.
//!
//! It is built on `redis_module::raw` because the crate's own wrappers have no sorted sets,
//! allocate on every call, and panic on key types and bytes that users can supply.
//!
//! What makes the calls sound:
//! - The API's function pointers are written once, at load, before any other code here runs.
//! - A [`Context`] exists only during a command or a hook, on the thread that holds the server's
//!   lock. It and everything that borrows from it is `!Send`.
//! - Keys are opened in one step, by an `Opener`, which borrows the context exclusively and opens no
//!   name twice. So no second handle can free or move a value in use.
//! - Whatever points into a value, a string's bytes or a sorted-set iterator, borrows the [`Key`],
//!   and every write needs `&mut Key`.
//! - Other modules' listeners may change any key. They run when a lookup finds a key expired or
//!   missing, when a write creates or deletes one, and in [`Context::announce`]. At those steps no
//!   other key's value is open: `group.rs` closes it, and checks it when it opens it again. A key
//!   that fails the check unwinds the call at its next use.
//! - A listener that writes to the very key of its event upsets the server's own code, here as in
//!   `ZADD`. A new string is opened again, so that it survives what `MSET` does.
//! - One rule is left to callers, as the types do not show it: finish with one key's bytes,
//!   iterator and unsent changes before writing to another key.
//! - Variadic calls pass only pointers and `usize`, which have one width on every supported target.

/// A function of the module API, for use in an `unsafe` block. None is null, since loading fails on
/// servers older than those that have them all.
macro_rules! api {
    ($name:ident) => {{ redis_module::raw::$name }.unwrap_unchecked()};
}

mod call;
mod context;
mod group;
mod hash;
mod kept;
mod key;
mod later_keys;
pub mod load;
mod locked;
mod natives;
mod options;
mod register;
mod replicate;
mod sorted_set;
mod string;
mod text;
mod user;

pub use context::{Context, EventClass};
pub use kept::Kept;
pub use key::{Access, Key, KeyType};
pub use later_keys::Refusal;
pub(crate) use load::export;
pub use load::{Info, Module};
pub use locked::Locked;
pub use register::{Argument, EntryPoint, Handler, Kind, Registration, Role};
pub use sorted_set::{Direction, Scores};
pub use string::StringKey;
pub use text::Text;
