//! The keyspace events of a write.

use sliding_window_core::engine::Event;

use crate::host::{Context, EventClass, Text};
use crate::stats;
use crate::store::Store;

/// What a key is like after a call.
#[derive(Clone, Copy)]
pub struct Condition {
    class: EventClass,
    exists: bool,
}

impl Condition {
    #[inline(always)]
    pub fn of(store: &Store<'_>) -> Self {
        Self { class: store.kind().1, exists: store.exists() }
    }

    /// Counts and announces what happened to the key, once every key is closed.
    #[inline(always)]
    pub fn announce(self, context: &mut Context, key: &Text, event: Option<Event>) {
        let Some(event) = event else { return };
        let name = match event {
            Event::Charge => c"sw.charge",
            Event::Settle => c"sw.settle",
            Event::Refund => c"sw.refund",
            Event::Strike => c"sw.strike",
            Event::Ban => c"sw.ban",
            Event::Unban => c"sw.unban",
            Event::Override => c"sw.override",
            Event::Reset => c"sw.reset",
            Event::Expire => c"expire",
        };
        stats::count_event(event);
        context.announce(
            key,
            if event == Event::Expire { EventClass::Generic } else { self.class },
            name,
        );
        if !self.exists {
            context.announce(key, EventClass::Generic, c"del");
        }
    }
}
