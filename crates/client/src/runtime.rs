//! How work waits, and goes on by itself: on threads for a blocking client, or on tokio.

use std::pin::pin;
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::lock::lock;

pub trait Runtime: Send + Sync + Sized + 'static {
    /// Wakes whoever waits for it, and stays rung.
    type Bell: Default + Send + Sync;

    fn current() -> Self;

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static);

    /// Runs a destructor's work: at once where that may block, and otherwise by itself.
    fn clean_up(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn(work);
    }

    fn ring(bell: &Self::Bell);

    /// Whether the bell rang within `at_most`.
    fn wait(bell: &Self::Bell, at_most: Duration) -> impl Future<Output = bool> + Send;

    fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
        async move { _ = Self::wait(&Self::Bell::default(), duration).await }
    }
}

pub struct Threads;

impl Runtime for Threads {
    type Bell = (Mutex<bool>, Condvar);

    fn current() -> Self {
        Self
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let thread = std::thread::Builder::new().name("sliding-window".into());
        if let Err(cause) = thread.spawn(|| finish(work)) {
            tracing::error!(%cause, "could not start a thread");
        }
    }

    fn clean_up(&self, work: impl Future<Output = ()> + Send + 'static) {
        finish(work);
    }

    fn ring((has_rung, waiters): &Self::Bell) {
        *lock(has_rung) = true;
        waiters.notify_all();
    }

    async fn wait((has_rung, waiters): &Self::Bell, at_most: Duration) -> bool {
        let woken = waiters.wait_timeout_while(lock(has_rung), at_most, |has_rung| !*has_rung);
        *woken.unwrap_or_else(PoisonError::into_inner).0
    }
}

#[cfg(feature = "tokio")]
impl Runtime for tokio::runtime::Handle {
    type Bell = tokio::sync::watch::Sender<bool>;

    fn current() -> Self {
        Self::current()
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        Self::spawn(self, work);
    }

    fn ring(bell: &Self::Bell) {
        bell.send_replace(true);
    }

    async fn wait(bell: &Self::Bell, at_most: Duration) -> bool {
        tokio::time::timeout(at_most, bell.subscribe().wait_for(|&has_rung| has_rung)).await.is_ok()
    }
}

/// Runs a future that blocks where others would wait.
pub fn finish<T>(work: impl Future<Output = T>) -> T {
    match poll_once(pin!(work)) {
        Poll::Ready(answer) => answer,
        Poll::Pending => unreachable!("a blocking client blocks instead"),
    }
}

pub fn poll_once<T>(work: impl Future<Output = T> + Unpin) -> Poll<T> {
    pin!(work).poll(&mut Context::from_waker(Waker::noop()))
}
