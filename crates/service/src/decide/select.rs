//! Which limits a request meets, on which keys and at what cost.

use std::borrow::Cow;

use sliding_window_client::{self as client, Status};
use sliding_window_core::limit::{MAX_LIMITS, Units};

use super::Problem;
use crate::protocol::{Descriptor, Request};
use crate::rules::{Counted, Domain, Limit, Match, Node, key};
use crate::service::Shared;

pub const MAX_DESCRIPTORS: usize = 64;
pub const MAX_ENTRIES: usize = 32;

/// A limit on one key.
pub struct Charge<'r> {
    pub key: String,
    pub cost: u64,
    pub limit: Cow<'r, Limit>,
    /// How it stands, once the call is decided.
    pub status: Option<Status>,
    /// Whether the call's decision charged it.
    pub is_taken: bool,
    /// `None` for a limit that the descriptor brought.
    pub(super) counted: Option<&'r Counted>,
    /// The rule's label, which has none of the caller's values.
    pub(super) label: Cow<'r, str>,
    /// The label with those that the rule asks for.
    pub(super) detail: Option<String>,
    /// Whether a descriptor gave it a cost of 0.
    pub(super) is_checked: bool,
}

/// What one descriptor has met.
#[derive(Default)]
pub struct Group<'r> {
    pub node: Option<&'r Node>,
    /// Places among the request's charges.
    pub charges: Vec<usize>,
}

#[derive(Default)]
pub struct Selection<'r> {
    /// One for each key.
    pub charges: Vec<Charge<'r>>,
    /// One for each descriptor.
    pub groups: Vec<Group<'r>>,
}

impl Charge<'_> {
    /// The client's form of it.
    pub fn to_limit(&self) -> client::Limit {
        self.limit.on(&self.key).cost(self.cost)
    }

    /// Whether it had no room for its cost, enforced or not.
    pub fn is_over(&self) -> bool {
        let is_over = |it: &Status| it.details.is_some_and(|details| details.over);
        self.is_blocking() || self.status.as_ref().is_some_and(is_over)
    }

    pub fn is_blocking(&self) -> bool {
        let has_wait = |status: &Status| status.wait.is_none_or(|wait| !wait.is_zero());
        self.status.as_ref().is_some_and(has_wait)
    }
}

impl Group<'_> {
    pub(super) fn is_quota(&self) -> bool {
        !self.charges.is_empty() && self.node.is_some_and(|node| node.is_quota)
    }

    pub fn is_over(&self, charges: &[Charge<'_>]) -> bool {
        self.charges.iter().any(|&place| charges[place].is_blocking())
    }
}

impl<'r> Selection<'r> {
    pub(super) fn new(
        service: &Shared,
        domain: &'r Domain,
        request: &Request,
    ) -> Result<Self, Problem> {
        let is_long = |descriptor: &Descriptor| descriptor.entries.len() > MAX_ENTRIES;
        if request.descriptors.len() > MAX_DESCRIPTORS || request.descriptors.iter().any(is_long) {
            return Err(Problem::TooLarge);
        }
        let targets = Vec::from_iter(request.descriptors.iter().map(|descriptor| {
            let brought = descriptor.limit.as_ref();
            match brought.and_then(|it| Limit::from_override(it, service.flags.shadow)) {
                Some(limit) => Target::Brought(Box::new(limit)),
                None => domain.root.find(&descriptor.entries).map_or(Target::None, Target::Found),
            }
        }));
        let replaced =
            Vec::from_iter(targets.iter().filter_map(Target::node).flat_map(|it| &it.replaces));
        let start = [service.flags.key_prefix.as_str(), &domain.name, ":"];
        let mut selection = Self::default();
        for (descriptor, target) in request.descriptors.iter().zip(targets) {
            let cost = descriptor.hits_addend.unwrap_or(request.hits_addend.max(1).into());
            let new = |path: &str, limit: Cow<'r, Limit>, label| Charge {
                key: [start[0], start[1], start[2], path, ":", &limit.tag].concat(),
                cost: cost.min(Units::MAX.get()),
                limit,
                status: None,
                is_taken: false,
                counted: None,
                label,
                detail: None,
                is_checked: cost == 0,
            };
            let mut group = Group { node: target.node(), charges: Vec::new() };
            match target {
                _ if descriptor.is_negative_hits => _ = service.metrics.negative_hits.inc(),
                Target::None => {}
                Target::Brought(limit) => {
                    let label = format!("{}:{}", path_of(descriptor, false), limit.tag);
                    let charge = new(&path_of(descriptor, true), Cow::Owned(*limit), label.into());
                    group.charges.push(selection.add(charge));
                }
                Target::Found(Match { node, path, detail }) => {
                    for counted @ Counted { limit, label, .. } in &node.limits {
                        if limit.name.as_ref().is_some_and(|name| replaced.contains(&name)) {
                            continue;
                        }
                        let detail = detail.as_ref().map(|path| format!("{path}:{}", limit.tag));
                        let charge = new(&path, Cow::Borrowed(limit), label.into());
                        let charge = Charge { counted: Some(counted), detail, ..charge };
                        group.charges.push(selection.add(charge));
                    }
                }
            }
            selection.groups.push(group);
        }
        if selection.charges.len() > MAX_LIMITS { Err(Problem::TooLarge) } else { Ok(selection) }
    }

    /// Repeats of a key add their costs. If their limits differ, the least holds.
    fn add(&mut self, mut charge: Charge<'r>) -> usize {
        let Some(place) = self.charges.iter().position(|other| other.key == charge.key) else {
            self.charges.push(charge);
            return self.charges.len() - 1;
        };
        let kept = &mut self.charges[place];
        let rank = |it: &Charge<'_>| (it.limit.is_shadow, it.limit.tightest().limit.get());
        if rank(&charge) < rank(kept) {
            std::mem::swap(kept, &mut charge);
        }
        kept.cost = (kept.cost + charge.cost).min(Units::MAX.get());
        kept.is_checked |= charge.is_checked;
        place
    }

    /// Whether an ordinary descriptor is over, or all of those in quota mode.
    pub(super) fn is_denied(&self) -> bool {
        let is_over = |group: &Group<'_>| group.is_over(&self.charges);
        let mut quotas = self.groups.iter().filter(|group| group.is_quota()).peekable();
        self.groups.iter().any(|group| !group.is_quota() && is_over(group))
            || (quotas.peek().is_some() && quotas.all(is_over))
    }

    /// Whether a descriptor that is not over has this charge.
    pub(super) fn is_open(&self, place: usize) -> bool {
        self.groups.iter().any(|it| it.charges.contains(&place) && !it.is_over(&self.charges))
    }
}

enum Target<'r> {
    None,
    Found(Match<'r>),
    Brought(Box<Limit>),
}

impl<'r> Target<'r> {
    fn node(&self) -> Option<&'r Node> {
        if let Self::Found(found) = self { Some(found.node) } else { None }
    }
}

fn path_of(descriptor: &Descriptor, has_values: bool) -> String {
    descriptor.entries.iter().fold(String::new(), |mut path, entry| {
        key::push_entry(&mut path, &entry.key, has_values.then_some(&entry.value));
        path
    })
}
