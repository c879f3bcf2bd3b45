use std::cell::OnceCell;

use super::key::Key;
use super::text::Text;

/// A server string that is made at its first use and never freed, to spare later calls an allocation.
pub struct Kept(OnceCell<Text>);

// SAFETY: the string, and so its reference count, is reached only through a `Key`. That exists only
// on the thread that holds the server's lock, and the borrow ends with the command.
unsafe impl Sync for Kept {}

impl Kept {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    pub fn get<'a>(&'a self, _: &Key<'a>, make: impl FnOnce() -> Text) -> &'a Text {
        self.0.get_or_init(make)
    }
}
