//! The HTTP address: `/json`, health and metrics, with the routes of forward auth and holds.

use std::sync::atomic::Ordering;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http_body_util::LengthLimitError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::decide::Problem;
use crate::metrics::Refusal;
use crate::protocol::{self, Code, MAX_BODY};
use crate::server::{READ_TIMEOUT, to_the_end};
use crate::{Service, forward, holds};

pub fn router(service: Service) -> Router {
    let bound = || from_fn_with_state(service.clone(), bound_calls);
    let nginx = forward::nginx_routes().route_layer(bound());
    Router::new()
        .route("/json", post(should_rate_limit))
        .merge(forward::routes())
        .merge(holds::routes())
        .route_layer(bound())
        .merge(nginx.route_layer(map_response(forward::for_nginx)))
        .route("/metrics", get(metrics))
        .route_layer(from_fn_with_state(service.clone(), require_token))
        .route("/healthcheck", get(health))
        .with_state(service)
}

/// Reads a JSON body, whatever its content type: `curl -d` sends a form's.
pub async fn read_json<T: DeserializeOwned>(service: &Service, body: Body) -> Result<T, Response> {
    let bytes = tokio::time::timeout(READ_TIMEOUT, axum::body::to_bytes(body, MAX_BODY)).await;
    let invalid = |cause: String| {
        service.metrics.refuse(Refusal::Invalid);
        error(StatusCode::BAD_REQUEST, &cause)
    };
    match bytes.map_err(|_| invalid("the body took too long".into()))? {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| invalid(cause.to_string())),
        Err(cause) => match cause.into_inner() {
            cause if cause.is::<LengthLimitError>() => {
                service.metrics.refuse(Refusal::Size);
                Err(Problem::TooLarge.into_response())
            }
            cause => Err(invalid(cause.to_string())),
        },
    }
}

pub fn json(status: StatusCode, body: &impl Serialize) -> Response {
    let body = serde_json::to_vec(body).expect("our replies have only text for keys");
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}

pub fn error(status: StatusCode, message: &str) -> Response {
    json(status, &serde_json::json!({ "error": message }))
}

impl IntoResponse for protocol::Response {
    fn into_response(self) -> Response {
        let is_admitted = self.overall_code() == Code::Ok;
        json(if is_admitted { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS }, &self)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        match self {
            Self::Invalid(message) => error(StatusCode::BAD_REQUEST, message),
            Self::TooLarge => protocol::Response::refusal().into_response(),
            Self::Redis(cause) => error(StatusCode::INTERNAL_SERVER_ERROR, &cause.to_string()),
        }
    }
}

async fn should_rate_limit(State(service): State<Service>, body: Body) -> Response {
    match read_json(&service, body).await {
        Ok(request) => to_the_end(async move { service.should_rate_limit(&request).await })
            .await
            .into_response(),
        Err(refusal) => refusal,
    }
}

/// An outage of Redis is no reason to fail: every instance would, and the policy would not apply.
async fn health(State(service): State<Service>) -> (StatusCode, &'static str) {
    match service.is_draining.load(Ordering::Relaxed) {
        false => (StatusCode::OK, "OK"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining"),
    }
}

async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, format)], service.metrics.render(&service.client))
}

async fn require_token(State(service): State<Service>, request: Request, next: Next) -> Response {
    if service.is_authorized(request.headers()) {
        return next.run(request).await;
    }
    let refusal = error(StatusCode::UNAUTHORIZED, "the token is missing or wrong");
    ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

async fn bound_calls(State(service): State<Service>, request: Request, next: Next) -> Response {
    match service.enter() {
        Some(_place) => next.run(request).await,
        None => ([(RETRY_AFTER, "1")], protocol::Response::refusal()).into_response(),
    }
}
