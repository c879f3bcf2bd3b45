//! Calls counted under each `NAME`.

use std::ffi::CString;
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use sliding_window_core::{Name, Standing};

use crate::host::Info;

/// Further names count under `OTHER`, so that callers cannot make the table grow for ever.
const MAX_NAMES: usize = 1000;
const OTHER: &[u8] = b"other";

/// Admitted, denied and shadowed.
type Counts = [u64; 3];

static BY_NAME: LazyLock<Mutex<HashMap<Box<[u8]>, Counts>>> = LazyLock::new(Mutex::default);

pub fn count(name: Name<'_>, standing: Standing) {
    let column = match standing {
        Standing::Admitted => 0,
        Standing::Blocked => 1,
        Standing::Shadowed => 2,
        Standing::Bystander => return,
    };
    let mut by_name = BY_NAME.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(counts) = by_name.get_mut(name.bytes()) {
        counts[column] += 1;
        return;
    }
    let name = if by_name.len() < MAX_NAMES { name.bytes() } else { OTHER };
    by_name.entry(name.into()).or_default()[column] += 1;
}

pub fn describe(info: &mut Info) {
    // A crash report may interrupt a command that holds the lock.
    let Ok(by_name) = BY_NAME.try_lock() else { return };
    let mut rows = Vec::from_iter(by_name.iter());
    rows.sort_unstable();
    for (name, [admitted, denied, shadowed]) in rows {
        let counts = format!("admitted={admitted},denied={denied},shadowed={shadowed}");
        let [name, counts] = [[b"limit_", &**name].concat(), counts.into()]
            .map(|text| CString::new(text).expect("a name has no NUL"));
        info.text(&name, &counts);
    }
}
