//! Limits counted in this process, by the same code as in the module.

mod keys;
mod limits;
mod tallies;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use limits::LocalLimits;

use crate::backend::{Backend, backend};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::options::{DEFAULT_MEMORY, Fallback, Options};
use crate::remote::Pool;
use crate::runtime::finish;
use crate::statistics::{DeniedKey, NameCounts};

/// Limits that are counted in this process alone. Clones share them, across threads.
#[derive(Clone)]
pub struct Local(pub(crate) Arc<Dispatcher<Pool>>);

backend!(Local, Pool, finish);

impl Backend for Local {}

impl Local {
    /// Uses at most about 64 MiB.
    pub fn new() -> Self {
        Self::with_memory(DEFAULT_MEMORY).expect("the default is in range")
    }

    /// Uses at most about `bytes`, from 64 KiB up. Past that, the least recently used keys are forgotten.
    pub fn with_memory(bytes: usize) -> Result<Self, Error> {
        let options = Options { local_memory: bytes, ..Fallback::Local { share: 1.0 }.into() };
        Ok(Self(Dispatcher::without_server(LocalLimits::new(&options)?.into(), options).into()))
    }

    /// About how many bytes the keys take now.
    pub fn memory(&self) -> usize {
        self.0.local.memory()
    }

    /// Up to `count` of the most-denied keys of the last minute or two, most first.
    pub fn top(&self, count: usize) -> Vec<DeniedKey> {
        self.0.local.top(count)
    }

    /// The calls under each [`Config::name`](crate::Config::name).
    pub fn counts(&self) -> BTreeMap<String, NameCounts> {
        self.0.local.counts()
    }
}

impl Default for Local {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").finish_non_exhaustive()
    }
}
