//! A tower layer that limits HTTP requests.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use tower_layer::Layer;
use tower_service::Service;

use crate::client::AsyncClient;
use crate::config::Config;
use crate::decision::Decision;
use crate::numbers::whole_seconds;
use crate::plan::{Limit, Plan};

const REMAINING: &str = "x-ratelimit-remaining";

/// Charges each HTTP request, and answers a denied one with status 429, or with 503 if
/// [`Fallback::Closed`](crate::Fallback::Closed) denied it.
///
/// Responses carry the plan's [`Headers`](crate::Headers), and `X-RateLimit-Limit`, `-Remaining` and
/// `-Reset`. If the client gives an [`Error`](crate::Error), it is logged and the answer has status 500.
pub struct RateLimitLayer<K, R = Config>(Arc<Policy<K, R>>);

/// The service that a [`RateLimitLayer`] makes.
pub struct RateLimit<S, K, R = Config> {
    inner: S,
    policy: Arc<Policy<K, R>>,
}

/// Marks a [`RateLimitLayer`] whose function gives each request's plan.
#[derive(Clone, Copy, Debug)]
pub struct Plans;

struct Policy<K, R> {
    client: AsyncClient,
    rules: R,
    function: K,
}

/// Makes a plan of what a layer's function returns.
pub trait Rules<T> {
    fn plan(&self, returned: T) -> Plan;
}

impl<Key: AsRef<[u8]>> Rules<Key> for Config {
    fn plan(&self, key: Key) -> Plan {
        Limit::new(key, *self).into()
    }
}

impl<P: Into<Option<Plan>>> Rules<P> for Plans {
    fn plan(&self, plan: P) -> Plan {
        plan.into().unwrap_or_default()
    }
}

impl<K> RateLimitLayer<K> {
    /// Charges one unit under `config`. `key_of` takes a reference to a request, and returns the key.
    pub fn new(client: &AsyncClient, config: Config, key_of: K) -> Self {
        Self(Policy { client: client.clone(), rules: config, function: key_of }.into())
    }

    /// `plan_of` takes a reference to a request, and returns its [`Plan`], or an `Option` of one.
    /// A missing or empty plan is an error: return [`Plan::exempt`] for a request with no limits.
    pub fn plans(client: &AsyncClient, plan_of: K) -> RateLimitLayer<K, Plans> {
        RateLimitLayer(Policy { client: client.clone(), rules: Plans, function: plan_of }.into())
    }
}

impl<K, R> Clone for RateLimitLayer<K, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Clone, K, R> Clone for RateLimit<S, K, R> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), policy: self.policy.clone() }
    }
}

impl<S, K, R> Layer<S> for RateLimitLayer<K, R> {
    type Service = RateLimit<S, K, R>;

    fn layer(&self, inner: S) -> Self::Service {
        RateLimit { inner, policy: self.0.clone() }
    }
}

impl<S, K, R, Returned, In, Out> Service<Request<In>> for RateLimit<S, K, R>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    K: Fn(&Request<In>) -> Returned,
    R: Rules<Returned>,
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
        let Policy { client, rules, function } = &*self.policy;
        let (client, plan) = (client.clone(), rules.plan(function(&request)));
        // The service that was polled is the one that is ready, so the clone stays behind.
        let clone = self.inner.clone();
        let mut inner = std::mem::replace(&mut self.inner, clone);
        Box::pin(async move {
            let decision = match client.charge(&plan).await {
                Ok(decision) => decision,
                Err(cause) => {
                    tracing::error!(%cause, "the rate limiter could not decide");
                    return Ok(empty(500));
                }
            };
            let mut response = match decision {
                Decision::Admitted(_) => inner.call(request).await?,
                Decision::Denied(_) => empty(decision.http_status()),
            };
            let is_denied_inside = response.status() == StatusCode::TOO_MANY_REQUESTS
                && response.headers().contains_key(REMAINING);
            if !is_denied_inside {
                describe(&client, &plan, &decision, response.headers_mut());
            }
            Ok(response)
        })
    }
}

fn empty<Body: Default>(status: u16) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::from_u16(status).expect("a valid status");
    response
}

fn describe(client: &AsyncClient, plan: &Plan, decision: &Decision, headers: &mut HeaderMap) {
    let enforced =
        plan.limits().iter().zip(decision.limits()).filter(|(limit, _)| !limit.is_shadow());
    let described = enforced.filter_map(|(_, status)| Some((status, status.details?.limit)));
    let tightest = described.min_by_key(|(status, _)| (!status.is_blocking(), status.remaining));
    let Some((status, limit)) = tightest else { return };
    // Of nested layers, the one with the least room is the one that callers need to hear of.
    let inner = headers.get(REMAINING).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if inner.is_some_and(|inner| inner <= status.remaining) {
        return;
    }
    headers.insert("x-ratelimit-limit", limit.into());
    headers.insert(REMAINING, status.remaining.into());
    headers.insert("x-ratelimit-reset", whole_seconds(status.reset).into());
    for (name, value) in client.headers(plan, decision).into_pairs() {
        headers.insert(name, HeaderValue::try_from(value).expect("printable ASCII"));
    }
}
