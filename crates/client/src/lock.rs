use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks, even after a holder has panicked: one failed call must not fail all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
