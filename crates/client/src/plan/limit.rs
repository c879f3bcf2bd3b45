use std::borrow::Cow;
use std::time::Duration;

use crate::config::Config;
use crate::request::Demand;

/// One limit of a [`Plan`](crate::Plan): a key, its rule and a cost.
#[derive(Clone, Debug)]
#[must_use = "a limit does nothing until its plan is charged"]
pub struct Limit {
    name: Option<Cow<'static, str>>,
    pub(super) demand: Demand,
}

impl Limit {
    /// A cost of 1 on `key`, as it is. [`Caller::limit`](crate::Caller::limit) lays keys out as the
    /// other clients' middleware does.
    pub fn new(key: impl AsRef<[u8]>, config: Config) -> Self {
        Self { name: None, demand: Demand::new(key.as_ref().into(), config, 1) }
    }

    /// Names the limit in headers and in [`Hold::report`](crate::Hold::report), in printable ASCII.
    /// If the name is a valid `NAME` and the rule has none, it is that too.
    pub fn named(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        let (name, config) = (name.into(), self.demand.config);
        if config.given_name().is_none() {
            self.demand.config = config.name(&name).unwrap_or(config);
        }
        Self { name: Some(name), ..self }
    }

    /// What to charge. In a hold it is the estimate.
    pub fn cost(mut self, units: u64) -> Self {
        self.demand.cost = units;
        self
    }

    /// Makes the limit a cap on work in progress. A hold renews its place, and releases it at its end.
    pub fn lease(mut self) -> Self {
        self.demand.renew = true;
        self
    }

    /// Names the charge, so that a retry is free while it counts. Never let your users choose it.
    pub fn id(mut self, id: impl Into<Vec<u8>>) -> Self {
        self.demand.id = Some(id.into());
        self
    }

    /// The longest that the key remembers the charge's ID.
    pub fn remember_for(mut self, life: Duration) -> Self {
        self.demand.id_life = Some(life);
        self
    }

    /// The name that it was given, or its rule's `NAME`, or `default`.
    pub fn name(&self) -> &str {
        self.name.as_deref().or(self.demand.config.given_name()).unwrap_or("default")
    }

    /// The key that it charges.
    pub fn key(&self) -> &[u8] {
        &self.demand.key
    }

    /// Whether it is tried without being enforced.
    pub fn is_shadow(&self) -> bool {
        self.demand.config.shadow
    }

    pub(super) fn is_lease(&self) -> bool {
        self.demand.renew
    }

    pub(super) fn demand(&self, id: &str, id_life: Duration) -> Demand {
        let mut demand = self.demand.clone();
        if demand.id.is_none() {
            (demand.id, demand.is_id_ours) = (Some(id.into()), true);
            // A lease's name goes with the lease.
            demand.id_life = demand.id_life.or((!self.is_lease()).then_some(id_life));
        }
        demand
    }
}
