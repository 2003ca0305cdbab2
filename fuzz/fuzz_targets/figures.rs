//! No text panics the readers of profiles, of Gramine's statistics or of `sgx_emmt`'s peaks, and
//! what they accept can be stored.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_base::Pages;
use ringfort_tune::{Observation, Profile, calibrate, from_emmt};

fn reads_back(profile: &Profile) {
    assert_eq!(&profile.to_string().parse::<Profile>().unwrap(), profile);
}

fuzz_target!(|text: &str| {
    if let Ok(profile) = text.parse() {
        reads_back(&profile);
    }
    if let Ok(recording) = from_emmt(text) {
        recording.write(std::io::sink()).unwrap();
    }
    // A blank line ends each run's log.
    let logs = text.split("\n\n").zip([None, Some(Pages::mib(256)), Some(Pages::mib(4096))]);
    let runs: Vec<_> = logs.filter_map(|(log, size)| Observation::parse(log, size).ok()).collect();
    if let Ok(fitted) = calibrate(&runs) {
        reads_back(&Profile { costs: fitted.costs, ..Profile::default() });
    }
});
