use std::cell::{RefCell, RefMut};

use super::context::Context;
use super::load::Info;

/// State that the server's own lock guards, so that using it takes no atomic instruction.
pub struct Locked<T>(RefCell<Option<T>>);

// SAFETY: the value is reached only through a `Context` or an `Info`. Those exist only on the thread
// that holds the server's lock, and the borrow cannot outlive them.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T: Default> Locked<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    pub fn get<'a>(&'a self, _: &'a Context) -> RefMut<'a, T> {
        RefMut::map(self.0.borrow_mut(), Option::get_or_insert_default)
    }

    /// Does nothing if the value was never used, or is in use by a command that a crash has interrupted.
    pub fn describe(&self, info: &mut Info, describe: impl FnOnce(&T, &mut Info)) {
        if let Ok(Some(value)) = self.0.try_borrow().as_deref() {
            describe(value, info);
        }
    }
}
