//! The commands' words. The grammar is stated once, in `keyword` and `command`.

mod command;
mod encode;
mod keyword;
mod list;
mod number;
mod parse;

pub use command::Command;
pub use encode::{algorithm_words, encode, encode_amendment};
pub use keyword::{Group, Keyword, KeywordSpec, Operand, Place, Topic};
pub use list::quotas;
pub use number::{count, integer, span, time, units, window};
pub use parse::{parse, parse_amendment, parse_one, parse_top};
