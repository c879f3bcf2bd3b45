//! An HTTP service that gives each address 5 requests a minute.
//!
//! `cargo run -p sliding-window-axum-example -- redis://127.0.0.1:6379 127.0.0.1:3000`

use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use sliding_window_client::{AsyncClient, Config, Decision, Fallback, Limiter};

async fn limit(
    State((client, config)): State<(AsyncClient, Config)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    match Limiter::new(&client, format!("http:{}", peer.ip()), config).try_acquire(1).await {
        Ok(Decision::Admitted(admitted)) => {
            let remaining = admitted.limits[0].remaining.to_string();
            ([("x-ratelimit-remaining", remaining)], next.run(request).await).into_response()
        }
        Ok(Decision::Denied(denied)) => {
            // Rounded up: a client that comes back early is denied again.
            let seconds = denied.retry_after.map(|wait| wait.as_millis().div_ceil(1000));
            let retry_after = seconds.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
            (StatusCode::TOO_MANY_REQUESTS, retry_after, ()).into_response()
        }
        Err(error) => {
            eprintln!("rate limiter: {error}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let redis_url = arguments.next().unwrap_or("redis://127.0.0.1:6379".into());
    let address = arguments.next().unwrap_or("127.0.0.1:3000".into());

    // With Redis away, each of two such processes would enforce half of the limit.
    let client = AsyncClient::open(redis_url, Fallback::Local { share: 0.5 })?;
    let config = Config::new(5, Duration::from_secs(60))?.packed();
    let app = Router::new()
        .route("/", get(async || "Hello\n"))
        .layer(from_fn_with_state((client, config), limit));

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
