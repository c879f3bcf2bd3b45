//! The gRPC address: Envoy's rate-limit service, and health.

use std::convert::Infallible;
use std::pin::Pin;

use axum::http::{Request, Response};
use hyper::body::Incoming;
use tonic::body::Body;
use tonic::codegen::Service as _;
use tonic::server::{ClientStreamingService, Grpc};
use tonic::{Code, Status, Streaming};
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_prost::ProstCodec;

use crate::Service;
use crate::decide::Problem;
use crate::metrics::Refusal;
use crate::protocol::{self, MAX_BODY};
use crate::server::{READ_TIMEOUT, to_the_end};

/// What a health check may ask about: the server, the service, or envoyproxy/ratelimit's name for it.
pub const HEALTH_NAMES: [&str; 3] =
    ["", "envoy.service.ratelimit.v3.RateLimitService", "ratelimit"];
const METHOD: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

type Reply = Result<protocol::Response, Status>;

#[derive(Clone)]
pub struct Routes {
    service: Service,
    health: HealthServer<HealthService>,
}

impl Routes {
    pub fn new(service: Service, health: HealthReporter) -> Self {
        Self { service, health: HealthServer::new(HealthService::from_health_reporter(health)) }
    }

    pub async fn answer(
        mut self,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        if request.uri().path() != METHOD {
            // It answers any method that is not its own with UNIMPLEMENTED.
            return self.health.call(request).await;
        }
        if !self.service.is_authorized(request.headers()) {
            return Ok(Status::unauthenticated("the token is missing or wrong").into_http());
        }
        let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_BODY);
        // As a stream, so that a message that is too large is ours to answer.
        Ok(grpc.client_streaming(self.service, request).await)
    }
}

impl ClientStreamingService<protocol::Request> for Service {
    type Response = protocol::Response;
    type Future =
        Pin<Box<dyn Future<Output = Result<tonic::Response<Self::Response>, Status>> + Send>>;

    fn call(&mut self, request: tonic::Request<Streaming<protocol::Request>>) -> Self::Future {
        let service = self.clone();
        let call = to_the_end(async move { decide(&service, request.into_inner()).await });
        Box::pin(async { call.await.map(Into::into) })
    }
}

async fn decide(service: &Service, mut messages: Streaming<protocol::Request>) -> Reply {
    let Some(_place) = service.enter() else { return Ok(protocol::Response::refusal()) };
    let message = tokio::time::timeout(READ_TIMEOUT, messages.message()).await;
    let request =
        match message.map_err(|_| Status::deadline_exceeded("the request took too long"))? {
            Err(status) if matches!(status.code(), Code::OutOfRange | Code::ResourceExhausted) => {
                service.metrics.refuse(Refusal::Size);
                return Ok(protocol::Response::refusal());
            }
            message => message?.unwrap_or_default(),
        };
    service.should_rate_limit(&request).await.map_err(|problem| match problem {
        Problem::Redis(cause) => Status::failed_precondition(cause.to_string()),
        problem => Status::invalid_argument(problem.to_string()),
    })
}
