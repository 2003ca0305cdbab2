//! No device tree panics the firmware, and one that it prunes has nothing more to prune.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_boot::Inventory;
use ringfort_firmware::{Plan, prune_for_host};

fuzz_target!(|data: &[u8]| {
    let mut blob = data.to_vec();
    let hardware = Inventory::survey(&mut blob);
    assert_eq!(blob, data);
    let Ok(hardware) = hardware else { return };
    for nested in [false, true] {
        let (mut blob, memory) = (blob.clone(), Plan::new(hardware.ram.end, nested).host(nested));
        let size = prune_for_host(&mut blob, &memory, nested).expect("the survey walked it");
        let mut again = blob.clone();
        assert_eq!(prune_for_host(&mut again, &memory, nested), Ok(size));
        assert_eq!(again, blob);
    }
});
