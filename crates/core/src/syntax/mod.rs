//! The commands' words. The grammar is stated once, in `keyword` and `command`.

mod command;
mod encode;
mod keyword;
mod list;
mod number;
mod parse;

pub use command::Command;
pub use encode::encode;
pub use keyword::{Group, Keyword, KeywordSpec, Keywords, Operand, Place};
pub use list::quotas;
pub use number::{count, integer, leading_integer, span, time, units, window};
pub use parse::{parse, parse_ban, parse_one, parse_top};
