//! Forward auth: nginx, Traefik and Caddy ask about each request before they pass it on.

mod original;
mod section;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::any;

pub use section::Section;

use crate::decide::{Problem, Verdict};
use crate::metrics::Refusal;
use crate::{Service, protocol};

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/forward-auth/{domain}", any(forward_auth))
        .route("/auth-request/{domain}", any(auth_request))
}

/// The status and headers that the clients' middleware would answer with.
pub fn head(service: &Service, verdict: &Verdict<'_>) -> impl IntoResponse + use<> {
    let status = StatusCode::from_u16(verdict.decision().http_status()).expect("a status");
    (status, AppendHeaders(verdict.headers(service).into_pairs()))
}

/// Traefik and Caddy relay a refusal to the caller, so its body tells nothing of Redis.
async fn forward_auth(
    State(service): State<Service>,
    Path(domain): Path<String>,
    request: Request,
) -> Response {
    answer(&service, domain, &request.into_parts().0.headers).await
}

/// nginx takes any refusal but 401 and 403 for a fault, so the status moves to a header.
async fn auth_request(service: State<Service>, domain: Path<String>, request: Request) -> Response {
    let response = forward_auth(service, domain, request).await;
    match response.status().as_u16() {
        status @ (400 | 429 | 503) => {
            (StatusCode::FORBIDDEN, [("x-status", status)], response).into_response()
        }
        _ => response,
    }
}

async fn answer(service: &Service, domain: String, headers: &HeaderMap) -> Response {
    let rules = service.rules();
    let refuse = |status: StatusCode, cause: &str| {
        service.metrics.refuse(Refusal::Invalid);
        (status, format!("{cause}\n")).into_response()
    };
    // A slip in a proxy's URL must not pass for a domain with no limits.
    let Some(section) = rules.domain(domain.as_bytes()).and_then(|it| it.forward_auth.as_ref())
    else {
        return refuse(StatusCode::NOT_FOUND, "the rules have no `forward_auth` for this domain");
    };
    let request = match section.describe(headers) {
        Ok(descriptors) => protocol::Request { domain: domain.into(), descriptors, hits_addend: 1 },
        Err(cause) => return refuse(StatusCode::BAD_REQUEST, &cause.to_string()),
    };
    match service.decide(&rules, &request).await {
        Ok(verdict) => head(service, &verdict).into_response(),
        Err(Problem::TooLarge) => StatusCode::TOO_MANY_REQUESTS.into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
