use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use http::{Request, Response};
use sliding_window_harness::Server;
use tower_layer::Layer;
use tower_service::Service;

use super::{AsyncClient, Config, RateLimitLayer, patient};

#[derive(Clone)]
struct Hello;

impl Service<Request<()>> for Hello {
    type Response = Response<&'static str>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Request<()>) -> Self::Future {
        ready(Ok(Response::new("Hello")))
    }
}

#[tokio::test]
async fn nested_layers_describe_the_tightest_limit_that_is_enforced() {
    let server = Server::start();
    let client = AsyncClient::open(server.url(), patient()).unwrap();
    let layer = |key, config| RateLimitLayer::new(&client, config, move |_: &Request<()>| key);
    let rule = |rule| Config::parse(rule).unwrap();
    let user = layer("user", rule("2/h")).layer(Hello);
    let site = layer("site", rule("9/d")).layer(user);
    let mut service = layer("trial", rule("1/d").shadow()).layer(site);

    for (status, body, remaining) in [(200, "Hello", 1), (200, "Hello", 0), (429, "", 0)] {
        let response = service.call(Request::new(())).await.unwrap();
        let header = |name| Some(response.headers().get(name)?.to_str().unwrap().parse().unwrap());
        assert_eq!((response.status().as_u16(), *response.body()), (status, body));
        assert_eq!(header("x-ratelimit-limit"), Some(2));
        assert_eq!(header("x-ratelimit-remaining"), Some(remaining));
        assert!((3000..=3600).contains(&header("x-ratelimit-reset").unwrap()));
        assert_eq!(
            header("retry-after").is_some_and(|it| (3000..=3600).contains(&it)),
            status == 429
        );
    }
}
