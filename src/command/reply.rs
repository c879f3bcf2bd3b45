//! A reply as a value. It is sent once all else is done, so an error or a panic never follows half of one.

use sliding_window_core::engine::{Field, Fields, Status};

use crate::host::Context;

pub enum Reply {
    Nil,
    Integer(i64),
    /// An array of fields for each status, and an array of those if `is_nested`.
    Statuses {
        statuses: Vec<Status>,
        fields: Fields,
        is_nested: bool,
    },
    /// A map for each window, which also has these names and texts.
    Windows {
        windows: Vec<Status>,
        texts: Vec<(&'static str, String)>,
    },
    Top(Vec<(Vec<u8>, u32)>),
}

impl Reply {
    pub fn send(&self, context: &Context) {
        let text = |text: &str| context.reply_bytes_or_null(Some(text.as_bytes()));
        match self {
            Self::Integer(value) => context.reply_integer(*value),
            Self::Nil => context.reply_bytes_or_null(None),
            Self::Statuses { statuses, fields, is_nested } => {
                if *is_nested {
                    context.reply_array(statuses.len());
                }
                for status in statuses {
                    context.reply_array(fields.iter().len());
                    fields.iter().for_each(|field| match field {
                        Field::Receipt => context.reply_bytes_or_null(status.receipt.as_deref()),
                        number => context.reply_integer(status[number]),
                    });
                }
            }
            Self::Windows { windows, texts } => {
                context.reply_array(windows.len());
                for status in windows {
                    context.reply_map(Fields::OF_WINDOW.iter().len() + texts.len());
                    for field in Fields::OF_WINDOW.iter() {
                        text(field.name());
                        context.reply_integer(status[field]);
                    }
                    texts.iter().flat_map(|(name, value)| [*name, value]).for_each(text);
                }
            }
            Self::Top(keys) => {
                context.reply_array(keys.len());
                for (key, denials) in keys {
                    context.reply_array(2);
                    context.reply_bytes_or_null(Some(key));
                    context.reply_integer((*denials).into());
                }
            }
        }
    }
}
