//! No bytes panic a starting monitor, and one that starts has no key above its own version.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_attest::{Enclave, MonitorKeys, Versions};

fuzz_target!(|handoff: &[u8]| {
    let Ok(keys) = MonitorKeys::from_handoff(handoff) else { return };
    assert_eq!(handoff.len(), MonitorKeys::HANDOFF_LEN);
    let enclave = Enclave::from_bytes(&[0; Enclave::LEN]);
    for monitor in [0, 7, u8::MAX] {
        let key = keys.sealing_key(&enclave, Versions { monitor, runtime: 0 });
        assert_eq!(key.is_ok(), monitor <= keys.identity().version);
    }
});
