//! The IETF's rate-limit fields, byte for byte as the other clients write them.

use std::fmt::Write;
use std::time::Duration;

use super::{Limit, Plan};
use crate::decision::{Decision, Source};
use crate::numbers::whole_seconds;
use crate::status::Status;

/// The largest integer of a structured field.
const LARGEST: u64 = 999_999_999_999_999;

/// The HTTP fields that describe a decision. Their values are printable ASCII.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Headers {
    /// `RateLimit-Policy`: each window of each limit.
    pub policy: Option<String>,
    /// `RateLimit`: each limit's tightest window, or after a denial those that blocked.
    pub rate_limit: Option<String>,
    /// `Retry-After`, in seconds, after a denial whose wait is known.
    pub retry_after: Option<u64>,
}

impl Headers {
    /// The fields that are present, each with its name in lower case.
    pub fn into_pairs(self) -> impl Iterator<Item = (&'static str, String)> {
        let retry_after = self.retry_after.map(|seconds| seconds.to_string());
        let names = ["ratelimit-policy", "ratelimit", "retry-after"].into_iter();
        let pairs = names.zip([self.policy, self.rate_limit, retry_after]);
        pairs.filter_map(|(name, value)| Some((name, value?)))
    }
}

impl Plan {
    /// Only a decision by `authority` describes the limits themselves, and not a stand-in for them.
    pub(crate) fn headers(&self, decision: &Decision, authority: Source) -> Headers {
        let (mut headers, mut longest_wait) = (Headers::default(), Some(0));
        for (place, (limit, status)) in self.limits.iter().zip(decision.limits()).enumerate() {
            if limit.is_shadow() {
                continue;
            }
            let (is_listed, reset) =
                (decision.is_admitted() || status.is_blocking(), t(limit, status));
            if is_listed {
                longest_wait = longest_wait.zip(reset).map(|(longest, reset)| reset.max(longest));
            }
            if decision.source() != authority {
                continue;
            }
            let is_twin = self.limits[..place].iter().any(|it| it.name() == limit.name());
            let windows = windows(limit, status);
            for &(window, quota) in &windows {
                let name = Name {
                    limit: limit.name(),
                    position: is_twin.then_some(place + 1),
                    window: (windows.len() > 1).then_some(window),
                };
                let length = Some(whole_seconds(window));
                name.add_item(&mut headers.policy, [("q", Some(quota)), ("w", length)]);
                if is_listed && status.details.is_some_and(|details| details.window == window) {
                    let remaining = Some(status.remaining);
                    name.add_item(&mut headers.rate_limit, [("r", remaining), ("t", reset)]);
                }
            }
        }
        Headers { retry_after: longest_wait.filter(|_| !decision.is_admitted()), ..headers }
    }
}

/// Seconds until there is more room, if that is known. A lease may be released at any time.
fn t(limit: &Limit, status: &Status) -> Option<u64> {
    let next = status.details.map(|details| details.next).unwrap_or_default();
    let wait = status.wait.filter(|_| !limit.is_lease())?;
    Some(whole_seconds(if wait.is_zero() { next } else { wait }))
}

/// Each window's length and limit, once. The reply's win, as an override or the calendar may differ.
fn windows(limit: &Limit, status: &Status) -> Vec<(Duration, u64)> {
    let mut windows = Vec::<(Duration, u64)>::new();
    for (window, quota) in limit.demand.config.windows() {
        match windows.iter_mut().find(|(length, _)| *length == window) {
            Some((_, least)) => *least = quota.min(*least),
            None => windows.push((window, quota)),
        }
    }
    if let Some(details) = status.details {
        let is_alone = windows.len() == 1;
        let described = windows.iter_mut().filter(|it| is_alone || it.0 == details.window);
        described.for_each(|window| *window = (details.window, details.limit));
    }
    windows
}

struct Name<'a> {
    limit: &'a str,
    position: Option<usize>,
    window: Option<Duration>,
}

impl Name<'_> {
    fn add_item(&self, field: &mut Option<String>, parameters: [(&str, Option<u64>); 2]) {
        let field = field.get_or_insert_default();
        field.push_str(if field.is_empty() { "\"" } else { ", \"" });
        for character in self.limit.chars() {
            field.extend(matches!(character, '"' | '\\').then_some('\\'));
            field.push(character);
        }
        // Writing to a string cannot fail.
        if let Some(position) = self.position {
            _ = write!(field, "-{position}");
        }
        _ = match self.window {
            None => write!(field, "\""),
            Some(window) if window.subsec_millis() == 0 => {
                write!(field, "-{}s\"", window.as_secs())
            }
            Some(window) => write!(field, "-{}ms\"", window.as_millis()),
        };
        for (key, value) in parameters {
            if let Some(value) = value {
                _ = write!(field, ";{key}={}", value.min(LARGEST));
            }
        }
    }
}
