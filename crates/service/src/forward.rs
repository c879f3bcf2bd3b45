//! Forward auth, for nginx, Traefik and Caddy.

use axum::Router;
use serde::Deserialize;

use crate::Service;

/// A domain's `forward_auth`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Section {}

pub fn routes() -> Router<Service> {
    Router::new()
}
