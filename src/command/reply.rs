//! A reply as a value. It is sent once all else is done, so an error or a panic never follows half of one.

use sliding_window_core::{Fields, Status, Statuses};

use crate::host::Context;

#[expect(clippy::large_enum_variant, reason = "a reply is filled in place, and never moved")]
pub enum Reply {
    Nil,
    Integer(i64),
    Statuses { statuses: Statuses, fields: Fields, shape: Shape },
    Top(Vec<(Vec<u8>, u32)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The one status, as an array of its fields.
    One,
    /// An array of those.
    Many,
    /// An array of maps, each of which also names this store.
    Maps(&'static str),
}

impl Reply {
    /// Makes this a reply of statuses, which are large, and gives them to be filled in place.
    #[inline(always)]
    pub fn statuses(&mut self, fields: Fields, shape: Shape) -> &mut Statuses {
        *self = Self::Statuses { statuses: Statuses::new(), fields, shape };
        let Self::Statuses { statuses, .. } = self else { unreachable!("just set") };
        statuses
    }

    #[inline(always)]
    pub fn send(&self, context: &Context) {
        match self {
            Self::Integer(value) => context.reply_integer(*value),
            Self::Nil => context.reply_bytes_or_null(None),
            Self::Statuses { statuses, fields, shape } => {
                send_statuses(context, statuses, *fields, *shape)
            }
            Self::Top(keys) => send_top(context, keys),
        }
    }
}

fn send_top(context: &Context, keys: &[(Vec<u8>, u32)]) {
    context.reply_array(keys.len());
    for (key, denials) in keys {
        context.reply_array(2);
        context.reply_bytes_or_null(Some(key));
        context.reply_integer((*denials).into());
    }
}

fn send_statuses(context: &Context, statuses: &[Status], fields: Fields, shape: Shape) {
    let text = |text: &str| context.reply_bytes_or_null(Some(text.as_bytes()));
    if shape != Shape::One {
        context.reply_array(statuses.len());
    }
    for status in statuses {
        let store = if let Shape::Maps(store) = shape { Some(store) } else { None };
        match store {
            Some(_) => context.reply_map(fields.iter().len() + 1),
            None => context.reply_array(fields.iter().len()),
        }
        for field in fields.iter() {
            if store.is_some() {
                text(field.name());
            }
            match status.number(field) {
                Some(number) => context.reply_integer(number),
                None => context.reply_bytes_or_null(status.receipt.as_deref()),
            }
        }
        if let Some(store) = store {
            ["store", store].into_iter().for_each(text);
        }
    }
}
