//! Forward auth: nginx, Traefik and Caddy ask about each request before they pass it on.

mod original;
mod section;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::any;

pub use section::Section;

use crate::decide::{Problem, Verdict};
use crate::metrics::Refusal;
use crate::{Service, protocol};

pub fn routes() -> Router<Service> {
    Router::new().route("/forward-auth/{domain}", any(forward_auth))
}

/// Its answers are to pass through [`for_nginx`].
pub fn nginx_routes() -> Router<Service> {
    Router::new().route("/auth-request/{domain}", any(forward_auth))
}

/// The status and headers that the clients' middleware would answer with.
pub fn head(service: &Service, verdict: &Verdict<'_>) -> impl IntoResponse + use<> {
    let status = StatusCode::from_u16(verdict.decision().http_status()).expect("a status");
    (status, AppendHeaders(verdict.headers(service).into_pairs()))
}

/// nginx takes any refusal but 401 and 403 for a fault, so the status moves to a header.
pub async fn for_nginx(response: Response) -> Response {
    match response.status().as_u16() {
        status @ (400 | 429 | 503) => {
            (StatusCode::FORBIDDEN, [("x-status", status)], response).into_response()
        }
        _ => response,
    }
}

/// Traefik and Caddy relay a refusal to the caller, so its body tells nothing of Redis.
async fn forward_auth(
    State(service): State<Service>,
    Path(domain): Path<String>,
    request: Request,
) -> Response {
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
    let request = match section.describe(request.headers()) {
        Ok(descriptors) => protocol::Request { domain: domain.into(), descriptors, hits_addend: 1 },
        Err(cause) => return refuse(StatusCode::BAD_REQUEST, &cause.to_string()),
    };
    match service.decide(&rules, &request).await {
        Ok(verdict) => head(&service, &verdict).into_response(),
        Err(Problem::TooLarge) => StatusCode::TOO_MANY_REQUESTS.into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
