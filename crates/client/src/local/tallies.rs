//! What `SW.TOP` and `INFO sw` would say of this process's calls.

use std::collections::BTreeMap;

use sliding_window_core::engine::Standing;
use sliding_window_core::limit::Name;

use crate::statistics::NameCounts;

const MINUTE: i64 = 60_000;

/// As on a server, further names count under `other`.
const MAX_NAMES: usize = 1000;

/// One key's denials in the minute of its latest, and in the minute before that.
#[derive(Clone, Copy, Default)]
pub struct Denials {
    minute: i64,
    latest: u64,
    before: u64,
}

impl Denials {
    pub fn add(&mut self, now: i64) {
        *self = self.as_of(now);
        self.latest += 1;
    }

    pub fn recent(self, now: i64) -> u64 {
        let Self { latest, before, .. } = self.as_of(now);
        latest + before
    }

    fn as_of(self, now: i64) -> Self {
        let minute = now / MINUTE;
        match minute - self.minute {
            0 => self,
            1 => Self { minute, latest: 0, before: self.latest },
            _ => Self { minute, latest: 0, before: 0 },
        }
    }
}

pub fn count(by_name: &mut BTreeMap<String, NameCounts>, name: Name<'_>, standing: Standing) {
    let column: fn(&mut NameCounts) -> &mut u64 = match standing {
        Standing::Admitted => |counts| &mut counts.admitted,
        Standing::Blocked => |counts| &mut counts.denied,
        Standing::Shadowed => |counts| &mut counts.shadowed,
        Standing::Bystander | Standing::Settled => return,
    };
    let name = String::from_utf8_lossy(name.bytes());
    let has_room = by_name.len() < MAX_NAMES || by_name.contains_key(&*name);
    *column(by_name.entry(if has_room { name.into() } else { "other".into() }).or_default()) += 1;
}

#[test]
fn a_denial_is_forgotten_at_the_end_of_the_next_minute() {
    let mut denials = Denials::default();
    [0, 59_999, 60_000].into_iter().for_each(|now| denials.add(now));
    assert_eq!([119_999, 120_000, 180_000].map(|now| denials.recent(now)), [3, 1, 0]);
}
