//! The promises themselves, checked with no model of the arithmetic.

mod bans;
mod budgets;
mod bystanders;
mod clock;
mod corners;
mod foreign;
mod ledger;
mod moves;
mod old_entries;
mod windows;
