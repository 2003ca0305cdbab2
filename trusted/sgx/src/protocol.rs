//! The accept protocol. A host that declines is an error; a host that is caught in a lie ends the
//! enclave.
//!
//! Hardware lets the host add a second page at an address that is in use, and a second `EACCEPT`
//! would swap the program's data for its zeroes. The manager's record of committed pages prevents
//! that, so it must be true: a page counts as gone only once `EACCEPT` has confirmed its trim.

use ringfort_base::{Page, PageRange, Pages, Perm};
use ringfort_pages::{Backend, Refused};

use crate::{AcceptError, Cpu, Declined, Host, SecInfo};

const ADDED: SecInfo = SecInfo::REG.union(SecInfo::PENDING).union(SecInfo::R).union(SecInfo::W);
const RESTRICTED: SecInfo = SecInfo::REG.union(SecInfo::PR);
const TRIMMED: SecInfo = SecInfo::TRIM.union(SecInfo::MODIFIED);

/// The back end, over a platform that is both processor and host.
pub struct Sgx2<P>(pub P);

impl<P: Cpu + Host> Backend for Sgx2<P> {
    fn announce(&mut self, range: PageRange) {
        self.0.augment(range);
    }

    /// A page that the host has not added yet makes `EACCEPT` fault, and the kernel adds it then.
    fn commit(&mut self, range: PageRange) -> Pages {
        match self.0.accept(range, ADDED) {
            Ok(()) => range.len(),
            Err(AcceptError::Absent(done)) => done,
            Err(AcceptError::Mismatch(_)) => {
                self.0.abort("the host offered a page that is not new")
            }
        }
    }

    fn release(&mut self, range: PageRange) -> Pages {
        let claim = self.0.trim(range);
        // A host that declined may have trimmed some pages, and a trim cannot be undone.
        let gone = match (self.0.accept(range, TRIMMED), claim) {
            (Ok(()), _) => range,
            (Err(AcceptError::Mismatch(done)), Err(Declined)) => range.first(done),
            (Err(_), _) => self.0.abort("the host did not trim pages as it said"),
        };
        if !gone.is_empty() {
            self.0.remove(gone);
        }
        gone.len()
    }

    fn restrict(&mut self, range: PageRange, from: Perm, to: Perm) -> Result<(), Refused> {
        if self.0.restrict(range, to).is_err() {
            // Undo whatever part it did.
            self.0.extend(range, from.into());
            return Err(Refused);
        }
        if self.0.accept(range, RESTRICTED | to.into()).is_err() {
            self.0.abort("the host did not restrict pages as it said");
        }
        Ok(())
    }

    fn extend(&mut self, range: PageRange, to: Perm) {
        self.0.extend(range, to.into());
    }

    fn wipe(&mut self, range: PageRange) {
        self.0.wipe(range);
    }

    fn is_zero(&mut self, page: Page) -> bool {
        self.0.is_zero(page)
    }

    fn stop(&mut self, reason: &'static str) -> ! {
        self.0.abort(reason)
    }
}
