//! A domain's tree of descriptors, and how a request's descriptor finds its place there.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::{Map, Value};

use super::file::Descriptor;
use super::key;
use super::limit::Limit;
use super::mistake::Mistake;
use crate::metrics::Tally;
use crate::protocol::Entry;

#[derive(Default)]
pub struct Node {
    pub limits: Vec<Counted>,
    pub is_unlimited: bool,
    /// Whether it denies only when every such descriptor of the request is over.
    pub is_quota: bool,
    /// The names of the limits that it drops from a request.
    pub replaces: Vec<String>,
    pub metadata: Option<Map<String, Value>>,
    /// Its `value`, which may be a pattern.
    value: Option<Box<[u8]>>,
    shares_count: bool,
    has_detailed_metric: bool,
    has_value_in_metric: bool,
    children: HashMap<Box<[u8]>, Branches>,
}

/// A limit at its place in the tree.
pub struct Counted {
    pub limit: Limit,
    /// Its keys without the domain and the callers' values: `plan=pro,user:minute`.
    pub label: String,
    pub tally: OnceLock<Tally>,
}

/// A node's children that have one key.
#[derive(Default)]
struct Branches {
    nodes: Vec<Node>,
    /// Places in `nodes`. The bare key has the empty value.
    by_value: HashMap<Box<[u8]>, usize>,
    patterns: Vec<usize>,
}

pub struct Match<'r> {
    pub node: &'r Node,
    /// The entries, as keys have them.
    pub path: String,
    /// The same for metrics, if the rules ask for callers' values there.
    pub detail: Option<String>,
}

impl Node {
    /// Adds children. `path` is this node's part of their labels.
    pub fn grow(
        &mut self,
        written: Vec<Descriptor>,
        path: &str,
        shadow_all: bool,
    ) -> Result<(), Mistake> {
        for descriptor in written {
            let (key, mut path) = (descriptor.key.clone(), path.to_owned());
            let value = descriptor.value.clone().unwrap_or_default().into_bytes();
            key::push_entry(&mut path, key.value.as_bytes(), (!value.is_empty()).then_some(&value));
            let node = Self::read(descriptor, &path, shadow_all).map_err(|it| it.or_at(&key))?;
            let branches = self.children.entry(key.value.as_bytes().into()).or_default();
            if value.contains(&b'*') {
                branches.patterns.push(branches.nodes.len());
            }
            if branches.by_value.insert(value.into(), branches.nodes.len()).is_some() {
                return Err(Mistake::at(&key, format!("the descriptor `{path}` is there twice")));
            }
            branches.nodes.push(node);
        }
        Ok(())
    }

    fn read(written: Descriptor, path: &str, shadow_all: bool) -> Result<Self, Mistake> {
        let value = written.value.filter(|value| !value.is_empty());
        let shares_count = written.share_threshold == Some(true);
        if written.key.value.is_empty() || written.key.value.contains('*') {
            return Err(Mistake::new("a `key` cannot be empty, and only a `value` can have `*`"));
        }
        if shares_count && !value.as_ref().is_some_and(|value| value.contains('*')) {
            return Err(Mistake::new("`share_threshold` needs a `value` with `*` in it"));
        }
        let mut node = Self {
            value: value.map(|value| value.into_bytes().into()),
            shares_count,
            is_quota: written.quota_mode == Some(true),
            has_detailed_metric: written.detailed_metric == Some(true),
            has_value_in_metric: written.value_to_metric == Some(true),
            metadata: written.metadata,
            ..Self::default()
        };
        let is_shadow = shadow_all || written.shadow_mode == Some(true);
        let limits = written.rate_limit.map(|it| it.0).unwrap_or_default();
        for replaced in limits.iter().flat_map(|it| it.replaces.iter().flatten()) {
            let name = &replaced.name.value;
            if name.is_empty() || limits.iter().any(|it| it.name.as_ref() == Some(name)) {
                let message = "`replaces` needs the name of another descriptor's limit";
                return Err(Mistake::at(&replaced.name, message));
            }
            node.replaces.push(name.clone());
        }
        for limit in &limits {
            match Limit::read(limit, is_shadow)? {
                Some(limit) => node.add(limit, path)?,
                None if limits.len() == 1 => node.is_unlimited = true,
                None => return Err(Mistake::new("`unlimited` cannot be in a list of limits")),
            }
        }
        node.grow(written.descriptors.unwrap_or_default(), path, shadow_all)?;
        Ok(node)
    }

    fn add(&mut self, limit: Limit, path: &str) -> Result<(), Mistake> {
        if self.limits.iter().any(|other| other.limit.tag == limit.tag) {
            let message = format!("two limits here are `{}`: give each its own `name`", limit.tag);
            return Err(Mistake::new(message));
        }
        let label = format!("{path}:{}", limit.tag);
        self.limits.push(Counted { limit, label, tally: OnceLock::new() });
        Ok(())
    }

    /// The node that the last entry reaches. There is no backtracking.
    pub fn find(&self, entries: &[Entry]) -> Option<Match<'_>> {
        let (mut node, mut path, mut has_detail) = (self, String::new(), false);
        for entry in entries {
            node = node.child(entry)?;
            key::push_entry(&mut path, &entry.key, node.counted_value(entry));
            has_detail |= node.has_value_in_metric;
        }
        let detail = match node.has_detailed_metric {
            true => Some(path.clone()),
            false => has_detail.then(|| self.chosen_values(entries)).flatten(),
        };
        Some(Match { node, path, detail })
    }

    /// The entries, with the caller's value only where `value_to_metric` asks for it.
    fn chosen_values(&self, entries: &[Entry]) -> Option<String> {
        let (mut node, mut path) = (self, String::new());
        for entry in entries {
            node = node.child(entry)?;
            let chosen = node.counted_value(entry).filter(|_| node.has_value_in_metric);
            key::push_entry(&mut path, &entry.key, chosen.or(node.value.as_deref()));
        }
        Some(path)
    }

    fn counted_value<'a>(&'a self, entry: &'a Entry) -> Option<&'a [u8]> {
        if self.shares_count { self.value.as_deref() } else { Some(&entry.value) }
    }

    /// By the exact value, then the first pattern, then the bare key.
    fn child(&self, entry: &Entry) -> Option<&Self> {
        let Branches { nodes, by_value, patterns } = self.children.get(&*entry.key)?;
        let exact = by_value.get(&*entry.value).filter(|_| !entry.value.is_empty());
        let fits = |place: &&usize| {
            nodes[**place].value.as_ref().is_some_and(|pattern| fits(pattern, &entry.value))
        };
        let place = exact.or_else(|| patterns.iter().find(fits)).or_else(|| by_value.get(&b""[..]));
        place.map(|&place| &nodes[place])
    }

    /// Whether entries with these keys meet a limit, by any values.
    pub fn has_limit_by(&self, keys: &[&str]) -> bool {
        let Some((key, rest)) = keys.split_first() else {
            return self.is_unlimited || !self.limits.is_empty();
        };
        let branches = self.children.get(key.as_bytes());
        branches.is_some_and(|it| it.nodes.iter().any(|node| node.has_limit_by(rest)))
    }

    /// Calls `visit` with every limit at or under this node.
    pub fn each_limit<'r>(&'r self, visit: &mut impl FnMut(&'r Counted)) {
        self.limits.iter().for_each(&mut *visit);
        self.children.values().flat_map(|it| &it.nodes).for_each(|node| node.each_limit(visit));
    }
}

/// Whether `value` is `pattern` with any bytes in place of each `*`.
fn fits(pattern: &[u8], value: &[u8]) -> bool {
    let mut parts = pattern.split(|&byte| byte == b'*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    let middle = value.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest, part: &[u8]| -> Option<&[u8]> {
        let rest: &[u8] = rest;
        Some(&rest[memchr::memmem::find(rest, part)? + part.len()..])
    };
    middle.and_then(|middle| parts.try_fold(middle, after)).is_some()
}
