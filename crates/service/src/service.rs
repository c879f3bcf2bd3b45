//! What every call can reach.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use sliding_window_client::AsyncClient;
use subtle::ConstantTimeEq;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::cli::Serve;
use crate::decide::Metered;
use crate::metrics::{Metrics, Refusal};
use crate::rules::Rules;

/// For a proxy that has to pass on its client's `Authorization`.
pub const TOKEN_HEADER: &str = "sliding-window-token";

/// One thread's view of the service: its client, and what all threads share.
#[derive(Clone)]
pub struct Service {
    pub client: AsyncClient,
    shared: Arc<Shared>,
}

pub struct Shared {
    pub flags: Serve,
    pub rules: ArcSwap<Rules>,
    pub metrics: Metrics,
    pub metered: Metered,
    pub is_draining: AtomicBool,
    calls: Semaphore,
}

impl Service {
    pub fn new(flags: Serve, rules: Rules, client: AsyncClient) -> Self {
        let shared = Shared {
            calls: Semaphore::new(flags.max_calls.get() as usize),
            flags,
            rules: ArcSwap::from_pointee(rules),
            metrics: Metrics::new(),
            metered: Metered::default(),
            is_draining: AtomicBool::new(false),
        };
        Self { client, shared: shared.into() }
    }

    /// The same service with its own connections to Redis, so that no call crosses threads.
    pub fn for_thread(&self) -> Self {
        Self { client: self.client.with_own_connections(), shared: self.shared.clone() }
    }

    /// The rules in force. A call keeps them to its end, whatever is reloaded meanwhile.
    pub fn rules(&self) -> Arc<Rules> {
        self.rules.load_full()
    }

    /// A place among the calls in flight, if there is one.
    pub fn enter(&self) -> Option<SemaphorePermit<'_>> {
        self.calls.try_acquire().inspect_err(|_| self.metrics.refuse(Refusal::Calls)).ok()
    }

    /// Whether a request has the token, if one is required.
    pub fn is_authorized(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.flags.token else { return true };
        let bearer = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then_some(token.trim_ascii())
        });
        let mut offers =
            headers.get(TOKEN_HEADER).map(|it| it.as_bytes()).into_iter().chain(bearer);
        let is_right = offers.any(|offer| offer.ct_eq(token.trim().as_bytes()).into());
        if !is_right {
            self.metrics.refuse(Refusal::Token);
        }
        is_right
    }
}

impl Deref for Service {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}
