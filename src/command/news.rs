//! The keyspace events of a write.

use std::ffi::CStr;

use sliding_window_core::{Ban, Edit, Write};

use crate::host::{Context, EventClass, Text};
use crate::stats;
use crate::store::Stored;

/// What to announce about one key, once every key is closed.
#[derive(Clone, Copy)]
pub struct News {
    class: EventClass,
    event: &'static CStr,
    is_deleted: bool,
}

impl News {
    /// Of a write that has been committed to `store`. `amendment` is the event for a changed charge.
    #[inline(always)]
    pub fn of(write: &Write<'_>, store: &impl Stored, amendment: &'static CStr) -> Option<Self> {
        let class = store.event_class();
        let event = match (&write.edit, write.ban) {
            (Some(Edit::Charge(_)), _) => {
                return Some(Self { class, event: c"sw.charge", is_deleted: false });
            }
            (Some(Edit::Settle { .. }), _) => amendment,
            (None, _) if write.imposes_ban => {
                stats::BANNED.increment();
                c"sw.ban"
            }
            (None, Some(Some(Ban { strikes: 1.., .. }))) => c"sw.strike",
            (None, Some(None)) => c"sw.unban",
            (None, _) => {
                let class = EventClass::Generic;
                return (!write.is_empty()).then_some(Self {
                    class,
                    event: c"expire",
                    is_deleted: false,
                });
            }
        };
        Some(Self { class, event, is_deleted: !store.exists() })
    }

    #[inline]
    pub fn announce(self, context: &mut Context, key: &Text) {
        context.announce(key, self.class, self.event);
        if self.is_deleted {
            context.announce(key, EventClass::Generic, c"del");
        }
    }
}
