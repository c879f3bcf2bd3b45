//! The module on real servers, one topic a file.

mod model;
mod properties;
mod support;
