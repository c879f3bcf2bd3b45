//! The keyspace events of a write.

use sliding_window_core::engine::Event;

use crate::host::{Context, EventClass, Text};
use crate::stats;
use crate::store::Store;

/// What to announce about one key, once every key is closed.
#[derive(Clone, Copy)]
pub struct News {
    event: Event,
    class: EventClass,
    is_deleted: bool,
}

impl News {
    /// Of a write that has been committed to `store`.
    pub fn of(event: Event, store: &Store<'_>) -> Self {
        let class = if event == Event::Expire { EventClass::Generic } else { store.kind().1 };
        Self { event, class, is_deleted: event != Event::Charge && !store.exists() }
    }

    pub fn announce(self, context: &mut Context, key: &Text) {
        let name = match self.event {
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
        stats::count_event(self.event);
        context.announce(key, self.class, name);
        if self.is_deleted {
            context.announce(key, EventClass::Generic, c"del");
        }
    }
}
