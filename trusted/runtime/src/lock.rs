//! Spin locks that let another thread run while they wait.

use spin::RelaxStrategy;

/// Take one only where signals are deferred, or a handler could wait for its own thread.
pub type Lock<T> = spin::mutex::SpinMutex<T, Pause>;
pub type Once<T> = spin::once::Once<T, Pause>;

pub struct Pause;

impl RelaxStrategy for Pause {
    fn relax() {
        crate::system::pause();
    }
}
