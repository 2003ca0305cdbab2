//! An enclave's lock on ways of the cache. The record keeps their number, and a hart has them
//! exactly while it runs the enclave.

use ringfort_calls::Error;

use super::{Enclave, Field};
use crate::Platform;

impl<P: Platform> Enclave<'_, P> {
    pub(super) fn lock(&self, ways: u64) -> Result<(), Error> {
        let hardware = self.platform.hardware().ok_or(Error::Absent)?;
        (self.get(Field::Ways) == 0).then_some(()).ok_or(Error::WrongStage)?;
        (ways > 0 && hardware.lock(ways)).then(|| self.set(Field::Ways, ways)).ok_or(Error::NoWays)
    }

    pub(super) fn unlock(&self) -> Result<(), Error> {
        let hardware = self.platform.hardware().ok_or(Error::Absent)?;
        (self.get(Field::Ways) != 0).then_some(()).ok_or(Error::WrongStage)?;
        self.set(Field::Ways, 0);
        hardware.unlock();
        Ok(())
    }

    /// Releases the ways of whoever had the hart, and takes this enclave's. If they are not free,
    /// the hart has none, and the enclave must not run.
    #[inline]
    pub fn relock(&self) -> Result<(), Error> {
        let Some(hardware) = self.platform.hardware() else { return Ok(()) };
        hardware.unlock();
        let ways = self.get(Field::Ways);
        (ways == 0 || hardware.lock(ways)).then_some(()).ok_or(Error::NoWays)
    }
}
