//! An HTTP service that gives each address 5 requests a minute. `/count` streams its answer, and
//! charges each address for the lines that it was sent.
//!
//! `cargo run -p sliding-window-axum-example -- redis://127.0.0.1:6379 127.0.0.1:3000 [timeout in ms]`

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Router, routing::get};
use futures_util::stream;
use sliding_window_client::{
    AsyncClient, Caller, Config, Error, Fallback, Options, Plan, RateLimitLayer,
};

fn caller(request: &Request) -> Caller {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    Caller::new(None, peer.map(|peer| peer.ip()))
}

async fn count(client: &AsyncClient, caller: Caller) -> Result<Response, Error> {
    let plan = Plan::new([
        caller.limit("lines", Config::parse("5000/hour")?).cost(1000),
        caller.limit("streams", Config::parse("1/30s")?).lease(),
    ]);
    // Taken before the response starts, so that a denial has its own status.
    let (decision, hold) = client.hold(&plan).await?;
    let status = StatusCode::from_u16(decision.http_status()).expect("a valid status");
    let headers = AppendHeaders(client.headers(&plan, &decision).into_pairs());
    let Some(hold) = hold else { return Ok((status, headers).into_response()) };

    // The stream owns the hold, which settles when the stream ends or its reader leaves.
    let lines = stream::unfold((hold, 1), async |(mut hold, line)| {
        if line > 1000 {
            return None;
        }
        let sent = hold.report("lines", line).map(|()| format!("{line}\n"));
        tokio::time::sleep(Duration::from_millis(100)).await;
        Some((sent, (hold, line + 1)))
    });
    Ok((headers, Body::from_stream(lines)).into_response())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let redis_url = std::env::args().nth(1).unwrap_or("redis://127.0.0.1:6379".into());
    let address = std::env::args().nth(2).unwrap_or("127.0.0.1:3000".into());
    let timeout = Duration::from_millis(std::env::args().nth(3).map_or(Ok(250), |ms| ms.parse())?);

    // With Redis away, each of two such processes would enforce half of the limit.
    let client =
        AsyncClient::open(redis_url, Options { timeout, ..Fallback::Local { share: 0.5 }.into() })?;
    let requests = Config::parse("5/minute")?;
    let plan_of = move |caller: Caller| Plan::from(caller.limit("requests", requests));
    client.check(&plan_of(Caller::new(None, None))).await?;

    let limit = RateLimitLayer::plans(&client, move |request: &Request| plan_of(caller(request)));
    let counting = async |State(client): State<AsyncClient>, request: Request| {
        count(&client, caller(&request)).await.map_err(|cause| {
            eprintln!("{cause}");
            StatusCode::INTERNAL_SERVER_ERROR
        })
    };
    let app = Router::new().route("/", get(async || "Hello\n")).layer(limit);
    let app = app.route("/count", get(counting)).with_state(client);

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("Listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}
