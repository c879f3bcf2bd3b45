//! Waiting for a turn in a future, which may be dropped at any point.

use std::time::Duration;

use tokio::runtime::Handle;

use crate::client::AsyncClient;
use crate::decision::Decision;
use crate::error::Error;
use crate::limiter::Limiter;
use crate::status::Receipt;

impl Limiter<AsyncClient> {
    /// Books a turn for `cost` and sleeps until it comes. If that would take longer than
    /// `max_wait`, the call is denied at once. Dropping the future gives the turn back.
    pub async fn acquire(&self, cost: u64, max_wait: Duration) -> Result<Decision, Error> {
        let limiter = self.clone();
        // A task of its own reads the receipt even if this future is dropped before the reply.
        let booking = tokio::spawn(async move {
            let decision = limiter.submit(limiter.request(cost).reserve(max_wait)).await?;
            let receipt = decision.limits()[0].receipt.clone();
            Ok::<_, Error>((decision, Turn { limiter, receipt, runtime: Handle::current() }))
        });
        let (mut decision, mut turn) = match booking.await.map_err(|error| error.try_into_panic()) {
            Ok(booked) => booked?,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => return Err(Error::Unreachable),
        };
        let delay = decision.take_delay();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        turn.receipt = None;
        Ok(decision)
    }
}

/// A booking that is given back when dropped, unless its receipt has been taken out.
struct Turn {
    limiter: Limiter<AsyncClient>,
    receipt: Option<Receipt>,
    runtime: Handle,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(receipt) = self.receipt.take() else { return };
        let limiter = self.limiter.clone();
        self.runtime.spawn(async move {
            if let Err(cause) = limiter.settle(&receipt, 0).await {
                tracing::warn!(%cause, "a turn that nobody waits for stays booked");
            }
        });
    }
}
