//! An HTTP service that gives each address 5 requests a minute.
//!
//! `cargo run -p sliding-window-axum-example -- redis://127.0.0.1:6379 127.0.0.1:3000`

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request};
use axum::{Router, routing::get};
use sliding_window_client::{AsyncClient, Config, Fallback, RateLimitLayer};

fn key_of(request: &Request) -> String {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    format!("http:{}", peer.expect("`main` serves with connection info").ip())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let redis_url = std::env::args().nth(1).unwrap_or("redis://127.0.0.1:6379".into());
    let address = std::env::args().nth(2).unwrap_or("127.0.0.1:3000".into());

    // With Redis away, each of two such processes would enforce half of the limit.
    let client = AsyncClient::open(redis_url, Fallback::Local { share: 0.5 })?;
    let limit = RateLimitLayer::new(&client, Config::parse("5/minute")?, key_of);
    let app = Router::new().route("/", get(async || "Hello\n")).layer(limit);

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
