//! No device tree panics the firmware, and one that it prunes has nothing more to prune.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_boot::Hardware;
use ringfort_firmware::{Plan, prune_for_host};

fuzz_target!(|data: &[u8]| {
    let mut blob = data.to_vec();
    let hardware = Hardware::survey(&mut blob);
    assert_eq!(blob, data);
    let Ok(hardware) = hardware else { return };
    let memory = Plan::new(hardware.ram.end).host();
    let size = prune_for_host(&mut blob, &memory).expect("the survey walked it");
    let mut again = blob.clone();
    assert_eq!(prune_for_host(&mut again, &memory), Ok(size));
    assert_eq!(again, blob);
});
