//! No file panics a config reader, and an edit that is not refused leaves nothing for a second one.

#![no_main]

use libfuzzer_sys::fuzz_target;
use ringfort_base::Pages;
use ringfort_config::{Config, Limits, Preload, Proposal, Runtime};
use ringfort_pages::Policy;

fuzz_target!(|bytes: &[u8]| {
    let fixed =
        Limits { brk: Some(Pages::mib(8)), ..Limits::fixed(Pages::mib(512), 12, Pages(96)) };
    let proposal = Proposal {
        fixed,
        dynamic: Some(Limits { static_memory: Pages::mib(64), threads: 6, exinfo: true, ..fixed }),
        edmm: bytes.len().is_multiple_of(2),
        environment: vec![("LANG".into(), "{{ \"'\n".into())],
        preload: bytes.len().is_multiple_of(3).then(|| Preload {
            library: "{{ '/libringfort-preload.so".into(),
            policy: Policy::AUTO,
        }),
    };
    for runtime in Runtime::ALL {
        let Ok(config) = Config::parse("config", bytes, Some(runtime)) else { continue };
        assert!(!config.variants().is_empty());
        assert!(config.environment().len() <= bytes.len());
        let Ok(edit) = config.edit(&proposal) else { continue };
        let edited = Config::parse("config", edit.text.as_bytes(), Some(runtime)).unwrap();
        assert!(!edited.edit(&proposal).unwrap().changed());
    }
});
