//! The calls that lock ways of the cache, and the error that `ringfort_enclave.h` gives for each refusal.

use ringfort_requests::Errno;

use crate::sim::{Sim, starter};

const LOCK: u64 = 0x5246_0000 + 15;
const UNLOCK: u64 = LOCK + 1;

#[test]
fn each_refusal_has_its_own_error_and_leaves_the_lock_as_it_was() {
    let sim = Sim::new(starter);
    let mut guest = sim.start().unwrap();
    for (lockable, number, ways, error, locked) in [
        (None, LOCK, 1, Some(Errno::NODEV), 0),
        (None, UNLOCK, 0, Some(Errno::NODEV), 0),
        (Some(3), UNLOCK, 0, Some(Errno::PERM), 0),
        (Some(3), LOCK, 0, Some(Errno::INVAL), 0),
        (Some(3), LOCK, 4, Some(Errno::BUSY), 0),
        (Some(3), LOCK, 2, None, 2),
        (Some(3), LOCK, 1, Some(Errno::DEADLK), 2),
        (Some(3), UNLOCK, 7, None, 0),
    ] {
        sim.lockable.set(lockable);
        let expected = error.map_or(0, Errno::negated).cast_signed();
        assert_eq!((guest.call(number, &[ways]), sim.locked.get()), (Ok(expected), locked));
    }
}
