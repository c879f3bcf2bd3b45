//! A thread with a runtime of its own. A connection and all of its calls stay on one.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use hyper::body::Incoming;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::server::graceful::Watcher;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use sliding_window_client::AsyncClient;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{self, Handle};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tonic_health::server::HealthReporter;

use super::READ_TIMEOUT;
use crate::{Fault, Service, grpc, http};

/// Longer than proxies keep an idle connection, so that it is they who close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy)]
pub enum Protocol {
    Grpc,
    Http,
}

pub struct Connection {
    pub protocol: Protocol,
    pub socket: TcpStream,
    pub peer: SocketAddr,
    pub tls: Option<Arc<ServerConfig>>,
    pub shutdown: Watcher,
    pub place: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub struct Worker {
    runtime: Handle,
    builder: Builder<TokioExecutor>,
    grpc: grpc::Routes,
    http: TowerToHyperService<Router>,
}

impl Worker {
    /// The thread lasts as long as the process.
    pub fn start(service: Service, health: HealthReporter) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
        builder.http2().timer(TokioTimer::new()).keep_alive_interval(IDLE_TIMEOUT);
        // Room for more than may be in flight, so that the surplus is refused and does not queue.
        builder.http2().max_concurrent_streams(service.flags.max_calls.get().saturating_add(1024));
        // Envoy resets each call that times out. That must not cost it the connection.
        builder.http2().max_pending_accept_reset_streams(service.flags.max_calls.get() as usize);
        let client = service.client.clone();
        let worker = Self {
            runtime: runtime.handle().clone(),
            builder,
            grpc: grpc::Routes::new(service.clone(), health),
            http: TowerToHyperService::new(http::router(service)),
        };
        let thread = std::thread::Builder::new().name("worker".into());
        thread.spawn(move || runtime.block_on(notice_recoveries(client)))?;
        Ok(worker)
    }

    pub fn take(&self, connection: Connection) {
        let (worker, peer) = (self.clone(), connection.peer);
        self.runtime.spawn(async move {
            if let Err(cause) = worker.open(connection).await {
                tracing::debug!("the connection from {peer} failed: {cause}");
            }
        });
    }

    async fn open(self, connection: Connection) -> Result<(), Fault> {
        let Connection { protocol, socket, peer, tls, shutdown, place: _place } = connection;
        let socket = tokio::net::TcpStream::from_std(socket)?;
        socket.set_nodelay(true)?;
        timeout(IDLE_TIMEOUT, socket.readable()).await??;
        match tls {
            None => self.serve(protocol, socket, peer, shutdown).await,
            Some(config) => {
                let stream = timeout(READ_TIMEOUT, TlsAcceptor::from(config).accept(socket)).await;
                self.serve(protocol, stream??, peer, shutdown).await
            }
        }
    }

    async fn serve(
        self,
        protocol: Protocol,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: SocketAddr,
        shutdown: Watcher,
    ) -> Result<(), Fault> {
        let Self { builder, grpc, http, .. } = self;
        let stream = TokioIo::new(stream);
        match protocol {
            Protocol::Grpc => {
                let routes = service_fn(move |request| grpc.clone().answer(request));
                shutdown.watch(builder.http2_only().serve_connection(stream, routes)).await
            }
            Protocol::Http => {
                let routes = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(ConnectInfo(peer));
                    http.call(request)
                });
                shutdown.watch(builder.serve_connection(stream, routes)).await
            }
        }
    }
}

/// Only a call ends an outage, and a thread that has lost its callers would show one for ever.
async fn notice_recoveries(client: AsyncClient) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if !client.outages().is_empty() {
            // It goes to every primary.
            _ = client.top(1).await;
        }
    }
}
