//! A tower layer that limits HTTP requests.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{HeaderMap, Request, Response, StatusCode, header};
use tower_layer::Layer;
use tower_service::Service;

use crate::client::AsyncClient;
use crate::config::Config;
use crate::decision::Decision;
use crate::limiter::Limiter;

const REMAINING: &str = "x-ratelimit-remaining";

/// Charges one unit for each HTTP request, and answers a denied one with status 429.
///
/// Responses carry `X-RateLimit-Limit`, `-Remaining` and `-Reset`, unless the limit is a shadow. A
/// 429 also carries `Retry-After`. If the limiter gives an
/// [`Error`](crate::Error), it is logged and the answer has status 500.
pub struct RateLimitLayer<K>(Arc<Policy<K>>);

/// The service that a [`RateLimitLayer`] makes.
pub struct RateLimit<S, K> {
    inner: S,
    policy: Arc<Policy<K>>,
}

struct Policy<K> {
    client: AsyncClient,
    config: Config,
    key_of: K,
}

impl<K> RateLimitLayer<K> {
    /// `key_of` takes a reference to a request, and returns the key to charge.
    pub fn new(client: &AsyncClient, config: Config, key_of: K) -> Self {
        Self(Policy { client: client.clone(), config, key_of }.into())
    }
}

impl<K> Clone for RateLimitLayer<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Clone, K> Clone for RateLimit<S, K> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), policy: self.policy.clone() }
    }
}

impl<S, K> Layer<S> for RateLimitLayer<K> {
    type Service = RateLimit<S, K>;

    fn layer(&self, inner: S) -> Self::Service {
        RateLimit { inner, policy: self.0.clone() }
    }
}

impl<S, K, Key, In, Out> Service<Request<In>> for RateLimit<S, K>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    K: Fn(&Request<In>) -> Key,
    Key: AsRef<[u8]>,
    In: Send + 'static,
    Out: Default,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Policy { client, config, key_of } = &*self.policy;
        let limiter = Limiter::new(client, key_of(&request), *config);
        let is_shadow = config.shadow;
        // The service that was polled is the one that is ready, so the clone stays behind.
        let clone = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, clone);
        Box::pin(async move {
            let decision = match limiter.submit(limiter.request(1).details()).await {
                Ok(decision) => decision,
                Err(cause) => {
                    tracing::error!(%cause, "the rate limiter could not decide");
                    return Ok(empty(StatusCode::INTERNAL_SERVER_ERROR));
                }
            };
            let mut response = match decision {
                Decision::Admitted(_) => inner.call(request).await?,
                Decision::Denied(_) => empty(StatusCode::TOO_MANY_REQUESTS),
            };
            if !is_shadow {
                describe(&decision, response.headers_mut());
            }
            Ok(response)
        })
    }
}

fn empty<Body: Default>(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn describe(decision: &Decision, headers: &mut HeaderMap) {
    let status = &decision.limits()[0];
    // Of nested layers, the one with the least room is the one that callers need to hear of.
    let inner = headers.get(REMAINING).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if let Some(details) = &status.details
        && inner.is_none_or(|inner| status.remaining < inner)
    {
        headers.insert("x-ratelimit-limit", details.limit.into());
        headers.insert(REMAINING, status.remaining.into());
        headers.insert("x-ratelimit-reset", whole_seconds(status.reset).into());
    }
    if let Decision::Denied(denied) = decision
        && let Some(wait) = denied.retry_after
    {
        headers.insert(header::RETRY_AFTER, whole_seconds(wait).into());
    }
}

/// Rounded up: a caller that comes back early is denied again.
fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs().saturating_add((duration.subsec_nanos() > 0).into())
}
