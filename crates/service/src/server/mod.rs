//! `serve`: the listeners and signals, on the main thread.

mod tls;
mod worker;

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use hyper_util::server::graceful::GracefulShutdown;
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use self::worker::{Connection, Protocol, Worker};
use crate::cli::Serve;
use crate::metrics::Refusal;
use crate::rules::{Rules, Sources};
use crate::{Fault, Service, grpc, redis_target, reload};

/// How long a caller has to send a body, or to finish a TLS handshake.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// How long the last calls and settlements may take, once the listeners are closed.
const LAST_CALLS: Duration = Duration::from_secs(10);

struct Server {
    service: Service,
    health: HealthReporter,
    workers: Vec<Worker>,
    turn: Cell<usize>,
    tls: RefCell<Option<Arc<ServerConfig>>>,
    connections: GracefulShutdown,
}

pub fn run(flags: Serve) -> Result<(), Fault> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(flags))
}

async fn serve(flags: Serve) -> Result<(), Fault> {
    let hangups = signal(SignalKind::hangup())?;
    let sources = Sources::read(&flags.config.path)?;
    let rules = Rules::load_as(&sources, flags.shadow)?;
    let server = Server::new(flags, rules).await?;
    let service = server.service.clone();
    let (grpc, http) = (listen(service.flags.grpc)?, listen(service.flags.http)?);
    let stops = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let (grpc_address, http_address) = (grpc.local_addr()?, http.local_addr()?);
    tracing::info!(grpc = %grpc_address, http = %http_address, "serving ({})", service.rules());

    let (reload, requests) = mpsc::sync_channel(1);
    thread::Builder::new().spawn(move || reload::watch(&service, sources, &requests))?;
    tokio::select! {
        () = server.accept(grpc, Protocol::Grpc) => {}
        () = server.accept(http, Protocol::Http) => {}
        () = server.reload_on(hangups, reload) => {}
        () = server.drain_on(stops) => {}
    }
    server.finish().await;
    Ok(())
}

/// Finishes a call even if its caller stops waiting. Envoy then admits the request, or was reporting
/// usage, so the charge must not be given back.
pub async fn to_the_end<T: Send + 'static>(call: impl Future<Output = T> + Send + 'static) -> T {
    tokio::spawn(call).await.unwrap_or_else(|cause| std::panic::resume_unwind(cause.into_panic()))
}

fn listen(address: SocketAddr) -> Result<TcpListener, String> {
    let listen = || -> io::Result<TcpListener> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().map_err(|cause| format!("cannot listen on {address}: {cause}"))
}

impl Server {
    async fn new(flags: Serve, rules: Rules) -> Result<Self, Fault> {
        if flags.token.as_ref().is_some_and(|token| token.trim().is_empty()) {
            return Err("--token cannot be empty".into());
        }
        // The usual 1,024 would be reached first, and leave none for Redis or the rules.
        rlimit::increase_nofile_limit(u64::MAX)?;
        let tls = tls::load(&flags.tls)?;
        let threads = flags.threads.or(thread::available_parallelism().ok());
        let sentinel_auth = flags.sentinel_auth.as_deref();
        let client = redis_target::open(&flags.redis, sentinel_auth, flags.client_options())?;
        let service = Service::new(flags, rules, client);
        redis_target::check(&service.client, &service.flags.key_prefix).await?;
        // Only now, since this client makes no more calls and would never see its outage end.
        _ = service.client.clone().on_outage(service.metrics.outage_listener());

        let health = HealthReporter::new();
        let start = |_| Worker::start(service.for_thread(), health.clone());
        let workers = (0..threads.map_or(1, NonZero::get)).map(start).collect::<io::Result<_>>()?;
        let (turn, connections) = Default::default();
        let server = Self { service, health, workers, turn, tls: tls.into(), connections };
        server.set_health(ServingStatus::Serving).await;
        Ok(server)
    }

    /// Hands each connection to the next worker. One past the bound is closed at once.
    async fn accept(&self, listener: TcpListener, protocol: Protocol) {
        let places = Arc::new(Semaphore::new(self.service.flags.max_connections.get() as usize));
        loop {
            let accepted = listener.accept().await;
            match accepted.and_then(|(socket, peer)| Ok((socket.into_std()?, peer))) {
                Ok((socket, peer)) => {
                    let Ok(place) = places.clone().try_acquire_owned() else {
                        self.service.metrics.refuse(Refusal::Connections);
                        continue;
                    };
                    let (tls, shutdown) = (self.tls.borrow().clone(), self.connections.watcher());
                    let turn = self.turn.replace((self.turn.get() + 1) % self.workers.len());
                    self.workers[turn].take(Connection {
                        protocol,
                        socket,
                        peer,
                        tls,
                        shutdown,
                        place,
                    });
                }
                Err(cause) => {
                    tracing::warn!("could not accept a connection: {cause}");
                    // It is usually for want of file descriptors, which trying again will not free.
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn reload_on(&self, mut hangups: Signal, reload: mpsc::SyncSender<()>) {
        while hangups.recv().await.is_some() {
            match tls::load(&self.service.flags.tls) {
                Ok(tls) => *self.tls.borrow_mut() = tls,
                Err(cause) => tracing::error!("kept the old certificates: {cause}"),
            }
            // If the channel is full, a reload is on its way already.
            _ = reload.try_send(());
        }
    }

    /// After `SIGTERM`, gives load balancers time to see the health check fail. `SIGINT` does not.
    async fn drain_on(&self, [mut terminate, mut interrupt]: [Signal; 2]) {
        let drain = async {
            terminate.recv().await;
            self.set_health(ServingStatus::NotServing).await;
            tracing::info!("draining for {:?}", self.service.flags.drain);
            sleep(self.service.flags.drain).await;
        };
        tokio::select! {
            () = drain => {}
            _ = interrupt.recv() => {}
        }
    }

    async fn set_health(&self, status: ServingStatus) {
        self.service.is_draining.store(status != ServingStatus::Serving, Ordering::Relaxed);
        for name in grpc::HEALTH_NAMES {
            self.health.set_service_status(name, status).await;
        }
    }

    async fn finish(mut self) {
        // This ends the streams that watch health, which would hold their connections open.
        for name in grpc::HEALTH_NAMES {
            self.health.clear_service_status(name).await;
        }
        let kept = || self.service.client.outage_counts().kept;
        let last_calls = async {
            self.connections.shutdown().await;
            while kept() > 0 {
                sleep(Duration::from_millis(50)).await;
            }
        };
        match timeout(LAST_CALLS, last_calls).await {
            Ok(()) => tracing::info!("stopped"),
            Err(_) => tracing::warn!("stopped waiting, with {} settlements unsent", kept()),
        }
    }
}
