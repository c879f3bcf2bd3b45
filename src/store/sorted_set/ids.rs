//! Random names for entries.

use std::sync::{LazyLock, Mutex, PoisonError};

use rand::rngs::{StdRng, SysRng};
use rand::{RngExt, SeedableRng};
use uuid::fmt::Hyphenated;
use uuid::{Builder, Uuid};

pub type UuidText = [u8; Hyphenated::LENGTH];

/// Enough bits for any cost.
const COST_BITS: u128 = (1 << 50) - 1;

/// Not `rand`'s thread-local generator, whose destructor would outlive `MODULE UNLOAD`.
static GENERATOR: LazyLock<Mutex<StdRng>> = LazyLock::new(|| {
    Mutex::new(StdRng::try_from_rng(&mut SysRng).expect("the system's randomness"))
});

#[inline]
pub fn random() -> u128 {
    GENERATOR.lock().unwrap_or_else(PoisonError::into_inner).random()
}

/// A new ID for a charge. One that costs more than 1 gets a version 8 UUID that ends in its cost,
/// so that the receipt alone leads to the member.
#[inline]
pub fn generate(cost: u64) -> UuidText {
    let builder = match cost {
        1 => Builder::from_random_bytes(random().to_be_bytes()),
        _ => Builder::from_custom_bytes((random() & !COST_BITS | u128::from(cost)).to_be_bytes()),
    };
    let mut text = [0; Hyphenated::LENGTH];
    builder.as_uuid().as_hyphenated().encode_lower(&mut text);
    text
}

/// The cost that [`generate`] put in `id`.
pub fn cost_in(id: &[u8]) -> Option<u64> {
    let uuid = Uuid::try_parse_ascii(id).ok().filter(|uuid| uuid.get_version_num() == 8)?;
    Some((uuid.as_u128() & COST_BITS) as u64)
}
