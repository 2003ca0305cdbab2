//! The events that cost time.

use std::ops::{AddAssign, Mul, Sub};

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// How often each event has happened. Instructions count when they succeed.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }

        impl Sub for Counts {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name - earlier.$name,)* }
            }
        }

        impl Mul<u64> for Counts {
            type Output = Self;

            fn mul(self, times: u64) -> Self {
                Self { $($name: self.$name * times,)* }
            }
        }
    };
}

counts! {
    /// Enclaves created.
    ecreate,
    /// Pages added at load.
    eadd,
    /// Pages added while running.
    eaug,
    /// Changes that the enclave accepted.
    eaccept,
    /// Pages whose permissions the enclave widened.
    emodpe,
    /// Pages whose permissions the kernel narrowed.
    emodpr,
    /// Pages whose type the kernel changed: for removal, or to a TCS.
    emodt,
    /// Tracking cycles, each with a round of interrupts.
    etrack,
    /// Pages removed while running.
    eremove,
    /// Faults inside the enclave. Each is an exit and, later, an `ERESUME`.
    aex,
    /// Faults that the host took outside the enclave, by touching pages to have them added.
    host_faults,
    /// Entries: into a handler, or back from a call to the host.
    eenter,
    /// Exits: out of a handler, or to call the host.
    eexit,
    /// Pages that the enclave filled with zeroes or checked for them.
    swept,
}

impl Counts {
    /// Page faults, inside the enclave or out.
    pub fn page_faults(&self) -> u64 {
        self.aex + self.host_faults
    }

    /// Every departure from the enclave.
    pub fn exits(&self) -> u64 {
        self.aex + self.eexit
    }
}
