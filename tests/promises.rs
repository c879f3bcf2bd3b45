//! The promises themselves, checked with no model of the arithmetic.
