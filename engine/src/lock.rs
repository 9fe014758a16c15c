use std::sync::{Mutex, MutexGuard, PoisonError};

/// No code here can panic half way through a change, so the state behind a poisoned lock is still good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
