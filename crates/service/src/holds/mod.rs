//! Holds over HTTP: take estimates before the work, and settle them after it on any instance.

mod token;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sliding_window_client::{Hold, Plan, Settlement, Source};

use self::token::Token;
use crate::Service;
use crate::decide::{Problem, Selection};
use crate::forward::head;
use crate::http::{error, json, read_json};
use crate::metrics::Refusal;
use crate::protocol::{self, MAX_BODY, Request};

pub fn routes() -> Router<Service> {
    let description = ([(CONTENT_TYPE, "application/yaml")], include_str!("../../openapi.yaml"));
    Router::new()
        .route("/holds", post(take))
        .route("/holds/settle", post(settle))
        .route("/openapi.yaml", get(description))
}

#[derive(Serialize)]
struct Taken {
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(flatten)]
    response: protocol::Response,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    token: String,
    /// For each descriptor, what was used in all. With `None` its estimate stands.
    usage: Vec<Option<f64>>,
}

async fn take(State(service): State<Service>, body: Body) -> Result<Response, Response> {
    let mut request: Request = read_json(&service, body).await?;
    // The token has to fit in the body that settles it.
    if request.encoded_len() > MAX_BODY / 2 {
        service.metrics.refuse(Refusal::Size);
        return Err(Problem::TooLarge.into_response());
    }
    let rules = service.rules();
    let mut verdict = service.hold(&rules, &request).await.map_err(Problem::into_response)?;
    let response = verdict.response(&service, &request);
    let token = verdict.is_admitted.then(|| {
        let Selection { charges, groups } = &verdict.selection;
        let cost = request.hits_addend.max(1).into();
        for (descriptor, group) in request.descriptors.iter_mut().zip(groups) {
            // In quota mode, a request is admitted without the descriptors that are over.
            let estimate = descriptor.hits_addend.unwrap_or(cost);
            descriptor.hits_addend = Some(if group.is_over(charges) { 0 } else { estimate });
        }
        let id = verdict.hold.take().map(Hold::detach).unwrap_or_default();
        let is_unrecorded =
            verdict.source != Some(Source::Redis) && service.flags.redis != "memory";
        Token { id, request, is_unrecorded }.write()
    });
    let head = head(&service, &verdict).into_response().into_parts().0;
    Ok((head.headers, json(head.status, &Taken { token, response })).into_response())
}

async fn settle(State(service): State<Service>, body: Body) -> Result<Response, Response> {
    let settlement =
        record(&service, read_json(&service, body).await?).await.map_err(|problem| {
            service.count_problem(&problem);
            problem.into_response()
        })?;
    Ok(match settlement {
        Settlement::Recorded => json(StatusCode::OK, &json!({ "settlement": "recorded" })),
        Settlement::Kept => json(StatusCode::ACCEPTED, &json!({ "settlement": "kept" })),
        Settlement::Refused => {
            error(StatusCode::INTERNAL_SERVER_ERROR, "Redis refused it, and the log says why")
        }
    })
}

/// Settles under the rules now in force, so usage reaches a limit that was edited meanwhile.
async fn record(service: &Service, Report { token, usage }: Report) -> Result<Settlement, Problem> {
    let token = Token::read(&token).ok_or(Problem::Invalid("this is not the token of a hold"))?;
    let Token { id, mut request, is_unrecorded } = token;
    if usage.len() != request.descriptors.len() || usage.iter().flatten().any(|used| *used < 0.0) {
        return Err(Problem::Invalid(
            "`usage` needs one item for each descriptor of the hold: null, or a number from 0",
        ));
    }
    for (descriptor, used) in request.descriptors.iter_mut().zip(&usage) {
        descriptor.hits_addend = used.map(|used| used.ceil() as u64).or(descriptor.hits_addend);
    }
    let rules = service.rules();
    let Selection { charges, groups } = service.select(&rules, &request)?;
    let is_due = |place: &usize| {
        let mut reports = groups.iter().zip(&usage);
        is_unrecorded
            || reports.any(|(group, used)| used.is_some() && group.charges.contains(place))
    };
    // A report goes by name, and the rules may give several limits the same one.
    let name = |place: usize| format!("#{place}");
    let due = Vec::from_iter((0..charges.len()).filter(is_due));
    if due.is_empty() || id.is_empty() {
        return Ok(Settlement::Recorded);
    }
    let plan = Plan::new(due.iter().map(|&place| charges[place].to_limit().named(name(place))));
    let mut hold = service.client.resume(&plan, &id).await?;
    for place in due {
        hold.report(&name(place), charges[place].cost)?;
    }
    Ok(hold.settle().await)
}
