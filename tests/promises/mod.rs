//! The promises themselves, checked with no model of the arithmetic.

mod bans;
mod bystanders;
mod clock;
mod foreign;
mod old_entries;
mod windows;
