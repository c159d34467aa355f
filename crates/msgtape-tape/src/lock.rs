//! The one way in which msgtape's crates take a lock.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison: a panic in one request's task is no reason to stop answering the others.
#[doc(hidden)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
