use std::convert::Infallible;
use std::future::{Ready, ready};
use std::task::{Context, Poll};

use http::{Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::*;

#[derive(Clone)]
pub struct Hello;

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
        assert_eq!(response.headers()["ratelimit-policy"], "\"default\";q=2;w=3600");
    }
}

#[tokio::test]
async fn a_plan_is_chosen_for_each_request_and_a_missing_one_is_an_error() {
    let client = AsyncClient::from(Local::new());
    let plan_of = |request: &Request<()>| {
        let caller = Caller::new(Some("42"), None);
        match request.uri().path() {
            "/free" => Some(caller.limit("calls", rule("1/h")).into()),
            "/pro" => Some(caller.limit("calls", rule("3/h")).into()),
            "/health" => Some(Plan::exempt()),
            "/empty" => Some(Plan::new([])),
            "/split" => Some(caller.limit("a\r\nb", rule("3/h")).into()),
            _ => None,
        }
    };
    let mut service = RateLimitLayer::plans(&client, plan_of).layer(Hello);
    for (path, status, remaining) in [
        ("/free", 200, Some(0)),
        ("/free", 429, Some(0)),
        ("/pro", 200, Some(1)),
        ("/health", 200, None),
        ("/empty", 500, None),
        ("/split", 500, None),
        ("/unlisted", 500, None),
    ] {
        let response = service.call(Request::get(path).body(()).unwrap()).await.unwrap();
        assert_eq!(response.status(), status, "{path}");
        let field = response.headers().get("ratelimit").map(|it| it.to_str().unwrap());
        let expected = remaining.map(|remaining| format!("\"calls\";r={remaining}"));
        assert_eq!(field.and_then(|it| it.split(";t=").next()), expected.as_deref(), "{path}");
    }
}
