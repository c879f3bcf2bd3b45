//! A thin, safe layer over the server's module API. All unsafe code is in this folder.
//!
//! It is built on `redis_module::raw` because the crate's own wrappers have no sorted sets,
//! allocate on every call, and panic on key types and bytes that users can supply.
//!
//! What makes the calls sound:
//! - The API's function pointers are written once, at load, before any other code here runs.
//! - A [`Context`] exists only during a command or a hook, on the thread that holds the server's
//!   lock. It and everything that borrows from it is `!Send`.
//! - A [`Key`] borrows its context, and the commands open each key once. So no second handle can
//!   free or move a value under the first.
//! - Whatever points into a value, a string's bytes or a sorted-set iterator, borrows the `Key`,
//!   and every write needs `&mut Key`.

/// A function of the module API. Loading fails on servers older than those that have them all.
macro_rules! api {
    ($name:ident) => {{ redis_module::raw::$name }.expect(stringify!($name))};
}

mod call;
mod context;
mod hash;
mod key;
mod load;
mod options;
mod register;
mod replicate;
mod sorted_set;
mod string;
mod text;
mod unload;

pub use context::Context;
pub use key::{Access, Key, KeyType};
pub use register::{Argument, Command, Entry, Handler, Keys, Kind};
pub use sorted_set::{Direction, Scores};
pub use string::StringKey;
pub use text::Text;
