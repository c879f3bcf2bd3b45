//! What a limiter counts in.

use std::sync::Arc;

use crate::error::Error;
use crate::local::Local;
use crate::operation::Operation;
use crate::request::BackendId;

/// What a blocking [`Limiter`](crate::Limiter) counts in: a [`Client`](crate::Client) or a [`Local`].
pub trait Backend: AnyBackend {
    #[doc(hidden)]
    fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error>;
}

/// A blocking or an async backend.
pub trait AnyBackend: Clone {
    fn id(&self) -> BackendId;
}

impl AnyBackend for Local {
    fn id(&self) -> BackendId {
        BackendId::Local(Arc::as_ptr(&self.0).addr())
    }
}

impl Backend for Local {
    fn run<O: Operation>(&self, call: O) -> Result<O::Output, Error> {
        call.run_locally(&self.0)
    }
}
