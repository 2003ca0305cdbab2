//! The monitor on a simulated machine.

mod arguments;
mod boot;
mod defects;
mod enclaves;
mod engine;
mod exhaustive;
mod forks;
mod gstage;
mod hostile;
mod locks;
mod races;
mod regions;
mod rooms;
mod scale;
mod sequences;
mod services;
mod sim;
mod tables;

/// Declares an attack, which says whether it got through, and a test that it fails under the guard
/// and succeeds without.
macro_rules! attack {
    ($name:ident, |$system:ident| $body:expr) => {
        #[test]
        fn $name() {
            fn attempt<const GUARDED: bool>($system: &mut $crate::sim::System<GUARDED>) -> bool {
                $body
            }
            assert!($crate::sim::simulate(attempt::<false>), "the control must get through");
            assert!(!$crate::sim::simulate(attempt::<true>), "it got through the guard");
        }
    };
}
use attack;
