//! Limits counted in this process.

mod keys;
mod ledger;
mod share;

use std::sync::Arc;

pub use share::Share;

use crate::call::{AnyBackend, BackendId, Call};
use crate::{Backend, Error, Fallback, Options};

pub const DEFAULT_MEMORY: usize = 64 << 20;

/// Limits that are counted in this process alone. Clones share them, across threads.
#[derive(Clone, Debug)]
pub struct Local(Arc<Share>);

impl Local {
    /// Uses at most about 64 MiB.
    pub fn new() -> Self {
        Self::with_memory(DEFAULT_MEMORY).expect("the default is in range")
    }

    /// Uses at most about `bytes`, from 64 KiB up. Past that, the least recently used keys are forgotten.
    pub fn with_memory(bytes: usize) -> Result<Self, Error> {
        let options = Options { local_memory: bytes, ..Fallback::Local { share: 1.0 }.into() };
        Ok(Self(Share::new(&options)?.into()))
    }

    /// About how many bytes the keys take now.
    pub fn memory(&self) -> usize {
        self.0.keys().size
    }
}

impl Default for Local {
    fn default() -> Self {
        Self::new()
    }
}

impl AnyBackend for Local {
    fn id(&self) -> BackendId {
        BackendId::Local(Arc::as_ptr(&self.0).addr())
    }
}

impl Backend for Local {
    fn run<C: Call>(&self, call: C) -> Result<C::Output, Error> {
        call.run_locally(&self.0)
    }
}
