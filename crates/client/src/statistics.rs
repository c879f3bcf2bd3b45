//! What an operator can ask about all limits at once.

use std::cmp::Reverse;

/// A key that was denied in the last minute or two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeniedKey {
    /// Its name. Redis cuts one of over 1,024 bytes.
    pub key: Vec<u8>,
    /// How often. Redis's count is an estimate.
    pub denials: u64,
}

/// The calls of the limits that share a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NameCounts {
    /// Calls that the limit admitted.
    pub admitted: u64,
    /// Calls that it blocked.
    pub denied: u64,
    /// Calls that it would have blocked, were it not a shadow.
    pub shadowed: u64,
}

/// Up to `count` of the keys, most denials first.
pub fn most_denied<K: Ord + Into<Vec<u8>>>(
    keys: impl IntoIterator<Item = (K, u64)>,
    count: usize,
) -> Vec<DeniedKey> {
    let mut ranked = Vec::from_iter(keys.into_iter().map(|(key, denials)| (Reverse(denials), key)));
    ranked.sort_unstable();
    let denied = |(Reverse(denials), key): (_, K)| DeniedKey { key: key.into(), denials };
    ranked.into_iter().take(count).map(denied).collect()
}
