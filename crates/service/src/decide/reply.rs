//! A verdict as headers, and as Envoy's reply.

use std::time::Duration;

use serde_json::{Map, Value, json};
use sliding_window_client::{Admitted, Decision, Denied, Headers, Plan, Source};

use super::{Charge, Group, Problem, Verdict};
use crate::Service;
use crate::protocol::{
    Code, CurrentLimit, Descriptor, DescriptorStatus, Entry, Header, Request, Response, Unit,
    to_struct,
};

impl Service {
    /// Answers Envoy's request. One that is too large is over the limit, not an error.
    pub async fn should_rate_limit(&self, request: &Request) -> Result<Response, Problem> {
        let rules = self.rules();
        match self.decide(&rules, request).await {
            Ok(verdict) => Ok(verdict.response(self, request)),
            Err(Problem::TooLarge) => Ok(Response::refusal()),
            Err(problem) => Err(problem),
        }
    }
}

impl Verdict<'_> {
    /// As one decision of the client, with a status for each charge.
    pub fn decision(&self) -> Decision {
        let limits = Vec::from_iter(self.selection.charges.iter().flat_map(|it| it.status.clone()));
        let source = self.source.unwrap_or(Source::Redis);
        if self.is_admitted {
            return Decision::Admitted(Admitted { delay: Duration::ZERO, limits, source });
        }
        let retry_after =
            limits.iter().try_fold(Duration::ZERO, |most, it| Some(most.max(it.wait?)));
        Decision::Denied(Denied { retry_after, limits, source })
    }

    /// The headers that every client's middleware would send.
    pub fn headers(&self, service: &Service) -> Headers {
        let plan = Plan::new(self.selection.charges.iter().map(Charge::to_limit));
        service.client.headers(&plan, &self.decision())
    }

    pub fn response(&self, service: &Service, request: &Request) -> Response {
        let headers = service.flags.response_headers.then(|| self.headers(service));
        let pairs = headers.into_iter().flat_map(Headers::into_pairs);
        let metadata = service.flags.response_metadata.then(|| self.metadata(request));
        Response {
            overall_code: Code::of(self.is_admitted).into(),
            statuses: self.selection.groups.iter().map(|group| self.status(group)).collect(),
            response_headers_to_add: pairs
                .map(|(key, value)| Header { key: key.into(), value })
                .collect(),
            dynamic_metadata: metadata.map(to_struct),
        }
    }

    /// Describes the descriptor's tightest limit: of those enforced, the one with the longest wait,
    /// and then the least left.
    fn status(&self, group: &Group<'_>) -> DescriptorStatus {
        let charges = group.charges.iter().map(|&place| &self.selection.charges[place]);
        let decided = charges.filter_map(|charge| Some((charge, charge.status.as_ref()?)));
        let tightest = decided.max_by_key(|(charge, status)| {
            let wait = status.wait.unwrap_or(Duration::MAX);
            (!charge.limit.is_shadow, wait, u64::MAX - status.remaining)
        });
        let Some((charge, status)) = tightest else {
            let is_unlimited = group.node.is_some_and(|node| node.is_unlimited);
            let limit_remaining = if is_unlimited { u32::MAX } else { 0 };
            return DescriptorStatus {
                code: Code::Ok.into(),
                limit_remaining,
                ..Default::default()
            };
        };
        let millis = status.details.map(|details| details.window.as_millis() as i64);
        let described = charge.limit.quotas.iter().find(|it| Some(it.window.millis()) == millis);
        let quota = described.copied().unwrap_or_else(|| charge.limit.tightest());
        let (multiplier, unit) = Unit::dividing(quota.window);
        let reset = match status.wait {
            None => Duration::from_millis(quota.window.millis() as u64),
            Some(Duration::ZERO) => status.details.map_or(status.reset, |details| details.next),
            Some(wait) => wait,
        };
        DescriptorStatus {
            code: Code::of(!charge.is_blocking()).into(),
            current_limit: Some(CurrentLimit {
                requests_per_unit: capped(status.details.map_or(quota.limit.get(), |it| it.limit)),
                unit: unit.into(),
                name: charge.limit.name.clone().unwrap_or_default(),
                unit_multiplier: (multiplier > 1).then_some(capped(multiplier)),
            }),
            // Envoy's headers describe the descriptor with the least left.
            limit_remaining: if charge.is_blocking() { 0 } else { capped(status.remaining) },
            // Envoy would round down, and its client would come back too soon.
            duration_until_reset: Some(prost_types::Duration {
                seconds: reset.as_millis().div_ceil(1000) as i64,
                nanos: 0,
            }),
        }
    }

    /// The request, and the `metadata` of the descriptors that are not over.
    fn metadata(&self, request: &Request) -> Map<String, Value> {
        let mut merged = Map::new();
        for group in &self.selection.groups {
            if !group.charges.is_empty() && !group.is_over(&self.selection.charges) {
                group.node.iter().flat_map(|it| &it.metadata).for_each(|it| merge(&mut merged, it));
            }
        }
        present([
            ("domain", Some(String::from_utf8_lossy(&request.domain).into())),
            ("descriptors", Some(request.descriptors.iter().map(describe).collect())),
            ("hitsAddend", (request.hits_addend > 0).then(|| request.hits_addend.into())),
            ("metadata", (!merged.is_empty()).then(|| merged.into())),
        ])
    }
}

fn capped(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

fn describe(descriptor: &Descriptor) -> Map<String, Value> {
    let pair = |it: &Entry| json!(String::from_utf8_lossy(&[&it.key[..], &it.value].join(&b'=')));
    let limit = descriptor.limit.as_ref().map(|limit| {
        let unit = limit.unit().name().to_uppercase();
        format!("requests_per_unit:{} unit:{unit}", limit.requests_per_unit).into()
    });
    present([
        ("entries", Some(descriptor.entries.iter().map(pair).collect())),
        ("limit", limit),
        ("hitsAddend", descriptor.hits_addend.map(Value::from)),
    ])
}

fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> Map<String, Value> {
    fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// Objects are merged, and otherwise the first value stays.
fn merge(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (name, value) in from {
        match (into.get_mut(name), value) {
            (Some(Value::Object(into)), Value::Object(from)) => merge(into, from),
            (Some(_), _) => {}
            (None, _) => _ = into.insert(name.clone(), value.clone()),
        }
    }
}
