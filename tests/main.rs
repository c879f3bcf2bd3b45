//! The module on real servers, one topic a file.

mod arguments;
mod citizen;
mod cluster;
mod durability;
mod examples;
mod expiry;
mod faults;
mod hostile;
mod introspection;
mod jobs;
mod loading;
mod manual;
mod model;
mod promises;
mod properties;
mod scale;
mod soak;
mod sorted_set;
mod stored_data;
mod support;
