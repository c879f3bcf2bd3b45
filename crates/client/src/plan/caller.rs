use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};

use super::Limit;
use crate::config::Config;

/// Whose usage a limit counts. It lays keys out as the Python and Node middleware do, so that apps
/// share a limit by naming it alike: `ratelimit:{key:42}:burst`.
#[derive(Clone, Debug)]
pub struct Caller {
    prefix: Cow<'static, str>,
    tag: String,
}

impl Caller {
    /// The caller with this key, such as an API key or an organisation. Without one, or with an
    /// empty one, it is the caller at `address`. An IPv6 address stands for its /64.
    pub fn new(key: Option<&str>, address: Option<IpAddr>) -> Self {
        let tag = match (key.filter(|key| !key.is_empty()), address.map(|it| it.to_canonical())) {
            (Some(key), _) => format!("key:{key}"),
            (None, Some(IpAddr::V4(address))) => format!("ip:{address}"),
            (None, Some(IpAddr::V6(address))) => {
                format!("ip:{}/64", Ipv6Addr::from_bits(address.to_bits() >> 64 << 64))
            }
            (None, None) => "ip:unknown".into(),
        };
        Self { prefix: "ratelimit:".into(), tag }
    }

    /// Starts keys with `prefix` in place of `ratelimit:`.
    pub fn prefix(self, prefix: impl Into<Cow<'static, str>>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// This caller's limit of that name. Its usage survives a change of `config`.
    pub fn limit(&self, name: impl Into<Cow<'static, str>>, config: Config) -> Limit {
        let name = name.into();
        Limit::new([&self.prefix, "{", &self.tag, "}:", &name].concat(), config).named(name)
    }
}
