//! When a key expires, and which of its old entries may go.
//!
//! A charge leaves the expiry between one and a half and two windows away. So most charges have
//! no expiry to write, and the expiry is a witness of the windows in use on the key, in any store:
//!
//! - One that is further off than a call would set shows a longer window. The call drops nothing.
//! - A window that is only a little longer cannot show that way. So the last few bits of an expiry
//!   are a signature of the window that set it. A call that finds another's keeps a few spare
//!   windows of entries, until about the time that expiry would have come.
//!
//! Together these protect a window's entries for a whole window after its latest charge.

use crate::meter::Meter;
use crate::values::{Clock, Stamp};

/// How many windows a call keeps besides its own, by the half windows that must still pass, with no
/// sign of another window, before it is sure that it has the key to itself.
const SPARE_WINDOWS: [i64; 5] = [0, 1, 1, 3, 3];
const DOUBTS: i64 = SPARE_WINDOWS.len() as i64 - 1;

pub struct Lifetime {
    /// The expiry to set, unless the current one will do.
    pub expiry: Option<i64>,
    pub drop_through: Stamp,
}

/// The lifetime after a charge at `stamp`. `newest` is the latest stamp before it that no wrong
/// clock made.
#[inline(always)]
pub fn after_charge(
    meter: &Meter,
    clock: Clock,
    current: Option<i64>,
    newest: Option<Stamp>,
    stamp: Stamp,
) -> Lifetime {
    let window = meter.window();
    // A calendar period may have only just begun, and a shorter window may still look back past it.
    let horizon = meter.horizon(clock.now).min(clock.now - window);
    // The latest expiry that a key may have for the sake of this stamp.
    let latest = |stamp: Stamp| {
        let start =
            if stamp > clock.now { meter.bucket(stamp).0.max(clock.now) } else { clock.now };
        clock.to_server(start + 2 * window)
    };
    let last = newest.map_or(stamp, |newest| newest.max(stamp));
    let (ceiling, signature) = (latest(last), Signature::of(meter));
    let Some(current) = current else {
        return Lifetime { expiry: Some(signature.sign(ceiling, 0)), drop_through: horizon };
    };

    let doubts = signature.read(current);
    let earlier_ceiling = latest(newest.unwrap_or(0));
    if current > ceiling || (doubts.is_none() && current > earlier_ceiling) {
        // A booking that outlasts the longer window must not hide it.
        let expiry =
            (current <= ceiling).then(|| signature.sign(ceiling + signature.span, DOUBTS + 1));
        return Lifetime { expiry, drop_through: Stamp::MIN };
    }
    let floor = (ceiling - window / 2).max(clock.to_server(meter.end_of(last)));
    let halves = |millis: i64| 2 * millis / window;
    let (doubts, expiry) = match doubts {
        Some(doubts) if current >= floor => (doubts, None),
        Some(doubts) => {
            // A booking moves the expiry with no time passing, so only the rest clears doubts.
            let doubts = (doubts - halves((earlier_ceiling - current).max(0))).max(0);
            (doubts, Some(signature.sign(ceiling, doubts)))
        }
        None => {
            let doubts =
                (1 + halves(current - earlier_ceiling + 2 * window)).clamp(DOUBTS / 2, DOUBTS);
            (doubts, Some(signature.sign(ceiling, doubts)).filter(|&expiry| expiry > current))
        }
    };
    Lifetime { expiry, drop_through: horizon - SPARE_WINDOWS[doubts as usize] * window }
}

/// The expiry to set if the key would die at `current`, before the entry at `newest` has left.
#[inline]
pub fn after_denial(meter: &Meter, clock: Clock, current: i64, newest: Stamp) -> Option<i64> {
    let needed = clock.to_server(meter.end_of(newest));
    (current < needed - clock.drift(meter.window())).then(|| {
        let ceiling = clock.to_server(meter.bucket(newest).0 + 2 * meter.window());
        Signature::of(meter).sign(ceiling, DOUBTS).max(needed)
    })
}

/// How a window marks an expiry as its own: by what the expiry leaves when divided by `span`.
struct Signature {
    /// A power of two, or 1 if the window leaves no room for a signature.
    span: i64,
    own: i64,
}

impl Signature {
    #[inline]
    fn of(meter: &Meter) -> Self {
        let window = meter.window();
        let has_room = window >= 64 && meter.is_fine_grained();
        let span = if has_room { 1 << (window / 8).min(1024).ilog2() } else { 1 };
        Self { span, own: (window.wrapping_mul(MIXER) as u64 >> 54) as i64 }
    }

    /// The latest expiry up to `ceiling` that is signed, with this many doubts.
    #[inline]
    fn sign(&self, ceiling: i64, doubts: i64) -> i64 {
        ceiling - ((ceiling - self.own - doubts) & (self.span - 1))
    }

    /// The doubts in `expiry`, if this window signed it.
    #[inline]
    fn read(&self, expiry: i64) -> Option<i64> {
        Some((expiry - self.own) & (self.span - 1)).filter(|&doubts| doubts <= DOUBTS)
    }
}

/// Spreads windows over the signatures, and keeps those of the usual windows apart.
const MIXER: i64 = 0x2545_f491_4f6c_dd1d;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rule::{Algorithm, Quota};
    use crate::values::{Units, Window};

    fn signature(millis: u64) -> Signature {
        let quota = Quota { limit: Units::ONE, window: Window::from_millis(millis).unwrap() };
        Signature::of(&Meter::new(quota, Algorithm::Log, 0))
    }

    #[test]
    fn no_usual_window_takes_a_near_ones_expiry_for_its_own() {
        let seconds = [1, 2, 3, 4, 5, 6, 10, 15, 20, 30, 40, 45, 60, 90];
        let minutes = [2, 3, 5, 10, 15, 20, 30, 45, 60, 90].map(|minutes| minutes * 60);
        let hours = [2, 3, 4, 6, 8, 12, 24, 48, 72, 168, 336, 672, 720].map(|hours| hours * 3600);
        let windows = [&seconds[..], &minutes, &hours].concat();
        for &short in &windows {
            for &long in windows.iter().filter(|&&long| long > short && long < 4 * short) {
                let (short_one, long_one) = (signature(short * 1000), signature(long * 1000));
                for doubts in 0..=DOUBTS {
                    assert_eq!(
                        short_one.read(long_one.sign(1 << 40, doubts)),
                        None,
                        "{short} {long}"
                    );
                    assert_eq!(
                        long_one.read(short_one.sign(1 << 40, doubts)),
                        None,
                        "{short} {long}"
                    );
                }
            }
        }
    }
}
