//! What each runtime's keys mean. A dialect deals in numbers and never sees a file's text.

mod ego;
mod fortanix;
mod gramine;
mod occlum;
mod open_enclave;
mod sgx_sdk;
mod values;

pub use ego::Ego;
pub use fortanix::Fortanix;
pub use gramine::Gramine;
pub use occlum::Occlum;
pub use open_enclave::OpenEnclave;
pub use sgx_sdk::SgxSdk;
pub use values::{State, Values};

use crate::notation::Notation;
use crate::syntax::Syntax;
use crate::{Edmm, Limits, Problem, Quantity};

/// One runtime's keys and rules.
pub trait Dialect {
    /// The syntax of its file.
    fn syntax(&self) -> Syntax;

    /// Every key that the other methods read or want. No debug or insecure option is among them.
    fn keys(&self) -> &'static [Key];

    /// The other names that its file may hold.
    fn vocabulary(&self) -> Vocabulary;

    /// The limits of an empty file.
    fn defaults(&self) -> Limits;

    /// The key that sets `quantity`.
    fn key(&self, quantity: Quantity, edmm: bool) -> Option<Key>;

    /// The key that decides `quantity` in `file`, where one key can override another.
    fn deciding_key(&self, quantity: Quantity, edmm: bool, _file: &Values) -> Option<Key> {
        self.key(quantity, edmm)
    }

    /// What `file` decides about EDMM.
    fn edmm(&self, file: &Values) -> Edmm {
        match self.key(Quantity::Edmm, true).map_or(Some(0), |key| file.number(key)) {
            Some(number) if number & 1 == 1 => Edmm::On,
            Some(_) => Edmm::Off,
            None => Edmm::Build,
        }
    }

    /// Whether a file that asks for EDMM may silently run without it.
    fn may_fall_back(&self) -> bool {
        false
    }

    /// Applies what the runtime does with EDMM whatever the file says.
    fn impose(&self, _limits: &mut Limits) {}

    /// The values that make `file` give `limits`.
    fn wants(&self, limits: &Limits, file: &Values) -> Vec<Want>;

    /// The rules that `file` breaks, beyond those of each key's notation.
    fn check(&self, file: &Values) -> Vec<Problem>;
}

/// A key that holds a number or a flag.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub notation: Notation,
    /// The bytes that a size of 1 stands for.
    pub unit: u64,
    pub absent: Absent,
}

/// What it means when a file leaves a key out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    /// The runtime uses this value.
    Default(u64),
    /// The value follows another key, the enclave's code or the build host.
    Derived,
    /// The runtime refuses the file.
    Refused,
}

impl Key {
    const fn new(name: &'static str, notation: Notation, absent: Absent) -> Self {
        Self { name, notation, unit: 1, absent }
    }

    /// Wants the key to be `number`, adding it unless that is its default.
    fn set(self, number: u64) -> Want {
        Want { key: self, number, implied: self.absent == Absent::Default(number), listed: true }
    }

    /// Wants the key to be `number` only if the file has it.
    fn update(self, number: u64) -> Want {
        Want { key: self, number, implied: true, listed: false }
    }

    /// Wants the key to stay as the file has it, but no higher than `most`.
    fn cap(self, most: u64, file: &Values) -> Option<Want> {
        file.given(self).map(|number| self.update(number.min(most)))
    }
}

/// A value that a key should have.
#[derive(Clone, Copy, Debug)]
pub struct Want {
    pub key: Key,
    pub number: u64,
    /// A file that lacks the key is right as it is.
    pub implied: bool,
    /// It is a setting to show, and not just one that has to follow the others.
    pub listed: bool,
}

/// The names that a runtime knows besides its [`Key`]s. Each list is separated by white space.
#[derive(Clone, Copy, Default)]
pub struct Vocabulary {
    /// Current names. Anything may be nested under them.
    pub current: &'static str,
    /// Names of earlier releases, each list with its remedy.
    pub retired: &'static [(&'static str, &'static str)],
    /// The runtime refuses any other name. Otherwise it ignores them.
    pub closed: bool,
    /// The runtime takes a name in any letter case.
    pub any_case: bool,
}
