//! The rules: envoyproxy/ratelimit's files, with our extensions.

mod file;
pub(crate) mod key;
mod limit;
mod mistake;
mod sources;
mod succession;
mod tree;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::PathBuf;

pub use limit::{Limit, duration};
pub use sources::Sources;
pub use tree::{Counted, Match, Node};

use self::file::Document;
use self::mistake::Mistake;
use crate::forward;

#[derive(Default)]
pub struct Rules {
    domains: BTreeMap<Box<[u8]>, Domain>,
    /// The files whose last line has no end.
    unfinished: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Domain {
    /// As keys and labels have it.
    pub name: String,
    pub root: Node,
    pub forward_auth: Option<forward::Section>,
    forward_file: Option<PathBuf>,
    /// Whether a file says `descriptors: []`, which no file that was cut short does.
    may_be_empty: bool,
}

impl Rules {
    /// The first mistake is the error, with its file and line.
    pub fn load(sources: &Sources) -> Result<Self, String> {
        Self::load_as(sources, false)
    }

    /// With `shadow_all`, no limit is enforced.
    pub fn load_as(sources: &Sources, shadow_all: bool) -> Result<Self, String> {
        for path in &sources.skipped {
            tracing::warn!("skipped {path:?}, whose name does not end in .yaml or .yml");
        }
        if sources.files.is_empty() {
            return Err(Mistake::new("there is no .yaml or .yml file here").in_file(&sources.root));
        }
        let mut rules = Self::default();
        for (path, text) in &sources.files {
            rules.add_file(text, shadow_all).map_err(|mistake| mistake.in_file(path))?;
            for domain in rules.domains.values_mut().filter(|it| it.forward_auth.is_some()) {
                domain.forward_file.get_or_insert_with(|| path.clone());
            }
            rules.unfinished.extend((!text.ends_with(b"\n")).then(|| path.clone()));
        }
        rules.domains.values().try_for_each(Domain::check_forward_auth)?;
        Ok(rules)
    }

    fn add_file(&mut self, text: &[u8], shadow_all: bool) -> Result<(), Mistake> {
        let documents = file::parse(text).map_err(|error| Mistake::in_yaml(&error, text))?;
        if documents.is_empty() {
            return Err(Mistake::new("the file is empty: it needs a `domain` and `descriptors`"));
        }
        documents.into_iter().try_for_each(|document| self.add(document, shadow_all))
    }

    /// Several documents may add to one domain.
    fn add(&mut self, document: Document, shadow_all: bool) -> Result<(), Mistake> {
        let Document { domain: name, descriptors, forward_auth } = document;
        if name.value.is_empty() {
            return Err(Mistake::at(&name, "`domain` cannot be empty"));
        }
        let domain = self.domains.entry(name.value.as_bytes().into()).or_default();
        domain.name = key::word(&name.value);
        if let Some(section) = forward_auth {
            if domain.forward_auth.is_some() {
                return Err(Mistake::at(&section, "this domain has a `forward_auth` already"));
            }
            domain.forward_auth = Some(section.value);
        }
        domain.may_be_empty |= descriptors.as_ref().is_some_and(Vec::is_empty);
        domain.root.grow(descriptors.unwrap_or_default(), "", shadow_all)
    }

    pub fn domain(&self, name: &[u8]) -> Option<&Domain> {
        self.domains.get(name)
    }

    /// Each domain with its name as it is written, in the order of those names.
    pub fn domains(&self) -> impl Iterator<Item = (&[u8], &Domain)> {
        self.domains.iter().map(|(name, domain)| (&**name, domain))
    }

    /// The domain and label of every limit.
    pub fn labels(&self) -> HashSet<(&str, &str)> {
        let mut labels = HashSet::new();
        for Domain { name, root, .. } in self.domains.values() {
            root.each_limit(&mut |counted| _ = labels.insert((name.as_str(), &*counted.label)));
        }
        labels
    }
}

impl Domain {
    /// A slip in a key of `forward_auth` would switch its limit off.
    fn check_forward_auth(&self) -> Result<(), String> {
        let (Some(section), Some(file)) = (&self.forward_auth, &self.forward_file) else {
            return Ok(());
        };
        let is_switched_off = self.may_be_empty && self.size() == 0;
        for descriptor in &section.descriptors {
            let keys = Vec::from_iter(descriptor.value.iter().map(|entry| entry.key.as_str()));
            if !self.root.has_limit_by(&keys) && !is_switched_off {
                let message = format!("the keys {keys:?} lead to no limit in `descriptors`");
                return Err(Mistake::at(descriptor, message).in_file(file));
            }
        }
        Ok(())
    }

    /// How many limits it has.
    fn size(&self) -> usize {
        let mut count = 0;
        self.root.each_limit(&mut |_| count += 1);
        count
    }
}

/// `api: 3 limits, web: 1 limit`.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.domains.values().map(|domain| match domain.size() {
            1 => format!("{}: 1 limit", domain.name),
            size => format!("{}: {size} limits", domain.name),
        });
        f.write_str(&Vec::from_iter(sizes).join(", "))
    }
}
