//! Calls counted under each `NAME`.

use std::ffi::CString;

use foldhash::HashMap;
use sliding_window_core::engine::Standing;
use sliding_window_core::limit::Name;

use crate::host::{Context, Info, Locked};

/// Further names count under `OTHER`, so that callers cannot make the table grow for ever.
const MAX_NAMES: usize = 1000;
const OTHER: &[u8] = b"other";

/// Admitted, denied and shadowed.
type Counts = [u64; 3];

static BY_NAME: Locked<HashMap<Box<[u8]>, Counts>> = Locked::new();

pub fn count(context: &Context, name: Name<'_>, standing: Standing) {
    let column = match standing {
        Standing::Admitted => 0,
        Standing::Blocked => 1,
        Standing::Shadowed => 2,
        Standing::Bystander | Standing::Settled => return,
    };
    let mut by_name = BY_NAME.get(context);
    if let Some(counts) = by_name.get_mut(name.bytes()) {
        counts[column] += 1;
        return;
    }
    let name = if by_name.len() < MAX_NAMES { name.bytes() } else { OTHER };
    by_name.entry(name.into()).or_default()[column] += 1;
}

pub fn describe(info: &mut Info) {
    BY_NAME.describe(info, list);
}

fn list(by_name: &HashMap<Box<[u8]>, Counts>, info: &mut Info) {
    let mut rows = Vec::from_iter(by_name.iter());
    rows.sort_unstable();
    for (name, [admitted, denied, shadowed]) in rows {
        let counts = format!("admitted={admitted},denied={denied},shadowed={shadowed}");
        let [name, counts] = [[b"limit_", &**name].concat(), counts.into()]
            .map(|text| CString::new(text).expect("a name has no NUL"));
        info.text(&name, &counts);
    }
}
