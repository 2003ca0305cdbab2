//! A program that is bound to the file system server, which a closure plays.

use std::cell::RefCell;

use ringfort_attest::{Enclave, Identity, Measurement, PublicKey};
use ringfort_base::Perm;
use ringfort_calls::{Error, STORAGE_KEY};
use ringfort_requests::layout::{ANSWER, DATA, MANIFEST};
use ringfort_requests::storage::{Binding, Failure, Refusal};
use ringfort_requests::{CURRENT_FOLDER, Ending, Errno, Manifest, Request};

use crate::sim::mail::{Letter, OURS};
use crate::sim::{GLOBALS, Sim, set_word, starter};

const SERVER: u64 = 77;
const TRUE: Enclave =
    Enclave { program: Measurement([7; 32]), owner: Some(PublicKey([8; 32])), ..OURS };
const BINDINGS: [Binding; 2] = [Binding::Measurement([7; 32]), Binding::Owner([8; 32])];

const FACCESSAT: u64 = 48;
const OPENAT: u64 = 56;
const WRITE: u64 = 64;
const EXIT: u64 = 94;

/// The number of each call that the server got, and the start of its data.
type Log = RefCell<Vec<(u64, [u8; 64])>>;

/// The host finds `server`, and panics at any request about a file. `answer` sees every call that
/// follows the greeting, whose first word is then zero.
fn bound<'a>(
    binding: Binding,
    server: Enclave,
    log: &'a Log,
    mut answer: impl FnMut(&mut Letter) -> Result<(), Error> + 'a,
) -> Sim<'a> {
    let sim = Sim::new(|request, channel| match request {
        Request::Find { .. } => {
            set_word(channel, DATA, SERVER);
            set_word(channel, ANSWER, 0);
        }
        _ => starter(request, channel),
    });
    let mut words = [[0; 8]; Manifest::WORDS];
    ringfort_enclave::Machine::read(&sim, MANIFEST, words.as_flattened_mut());
    let mut manifest = Manifest::from_words(&words.map(u64::from_le_bytes)).unwrap();
    manifest.storage = Some(binding);
    sim.add(MANIFEST, Perm::READ, manifest.to_words().map(u64::to_le_bytes).as_flattened());
    sim.enclaves.borrow_mut().insert(SERVER, server);
    *sim.peer.borrow_mut() = Box::new(move |_, letter| {
        let data = *letter.region.as_ref().unwrap().borrow()[DATA..].first_chunk().unwrap();
        log.borrow_mut().push((std::mem::take(&mut letter.words[0]), data));
        if log.borrow().len() > 2 { answer(letter) } else { Ok(()) }
    });
    sim
}

#[test]
fn only_the_bound_server_on_a_sound_runtime_gets_keys_and_never_the_programs_own() {
    let on = |runtime| Enclave { runtime, ..TRUE };
    let impostors = [
        Enclave { program: Measurement([8; 32]), owner: Some(PublicKey([7; 32])), ..TRUE },
        on(Identity { signer: PublicKey([9; 32]), ..TRUE.runtime }),
        on(Identity { version: 0, ..TRUE.runtime }),
    ];
    for binding in BINDINGS {
        let log = Log::default();
        for impostor in impostors {
            let ending = bound(binding, impostor, &log, |_| Ok(())).start().err();
            assert_eq!(ending, Some(Ending::NoStorage(Refusal::Impostor)));
        }
        assert_eq!(log.borrow().len(), 0);
        assert!(bound(binding, TRUE, &log, |_| Ok(())).start().is_ok());
        // The simulator's key is the word that it was asked for.
        let [(_, hello), (_, keys)] = log.borrow()[..] else { panic!("not two calls") };
        let sent = [&hello[..8], &keys[..8], &keys[32..40]];
        assert_eq!(sent, [0_u64, 0, 0x101].map(|versions| (versions | STORAGE_KEY).to_le_bytes()));
    }
}

#[test]
fn no_call_with_a_path_reaches_the_host_whichever_folder_it_starts_from() {
    let log = Log::default();
    let sim = bound(BINDINGS[0], TRUE, &log, |letter| {
        letter.words[0] = Errno::NOENT.negated();
        Ok(())
    });
    let mut guest = sim.start().unwrap();
    guest.store(GLOBALS, b"secret\0").unwrap();
    for folder in [CURRENT_FOLDER, 0] {
        let expected = if folder == 0 { Errno::NOTDIR } else { Errno::NOENT };
        let failed = Ok(expected.negated().cast_signed());
        for number in [34, 35, 48, 53, 54, 56, 79, 88, 439] {
            assert_eq!(guest.call(number, &[folder, GLOBALS]), failed, "{number}");
        }
        for number in [37, 276] {
            assert_eq!(guest.call(number, &[folder, GLOBALS, CURRENT_FOLDER, GLOBALS]), failed);
            assert_eq!(guest.call(number, &[CURRENT_FOLDER, GLOBALS, folder, GLOBALS]), failed);
        }
        assert_eq!(guest.call(36, &[GLOBALS, folder, GLOBALS]), failed);
        assert_eq!(guest.call(78, &[folder, GLOBALS, GLOBALS + 8, 8]), failed);
    }
    for number in [17, 45, 49] {
        assert_eq!(guest.call(number, &[GLOBALS]), Ok(Errno::NOENT.negated().cast_signed()));
    }
    assert_eq!(
        log.borrow()[2..].iter().filter(|(_, data)| data.starts_with(b"secret")).count(),
        18
    );
}

#[test]
fn the_paths_that_glibc_tries_before_main_do_not_reach_the_server() {
    let log = Log::default();
    let sim = bound(BINDINGS[0], TRUE, &log, |_| Ok(()));
    let mut guest = sim.start().unwrap();
    let missing = Errno::NOENT.negated().cast_signed();
    for (path, result, calls) in [
        ("/proc/self/exe\0", missing, 2),
        ("/etc/suid-debug\0", missing, 2),
        ("/etc/suid-debugs\0", 0, 3),
    ] {
        guest.store(GLOBALS, path.as_bytes()).unwrap();
        assert_eq!(guest.call(FACCESSAT, &[CURRENT_FOLDER, GLOBALS]), Ok(result), "{path}");
        assert_eq!(log.borrow().len(), calls, "{path}");
    }
}

#[test]
fn a_server_that_dies_with_the_region_gives_errors_and_the_program_goes_on() {
    let log = Log::default();
    let sim = bound(BINDINGS[0], TRUE, &log, |letter| {
        if log.borrow().len() == 3 {
            return Ok(());
        }
        letter.region = None;
        Err(Error::ServerGone)
    });
    let mut guest = sim.start().unwrap();
    guest.store(GLOBALS, b"a\0").unwrap();
    assert_eq!(guest.call(OPENAT, &[CURRENT_FOLDER, GLOBALS]), Ok(3));
    for _ in 0..2 {
        assert_eq!(
            guest.call(WRITE, &[3, GLOBALS, 1]),
            Ok(Errno::CONNRESET.negated().cast_signed())
        );
    }
    assert_eq!(guest.call(EXIT, &[5]), Err(Ending::Exited(5)));
}

#[test]
fn a_program_cannot_succeed_if_its_server_died_before_the_last_commit() {
    for (outcome, ending) in
        [(Ok(()), Ending::Exited(0)), (Err(Error::ServerGone), Ending::NoStorage(Refusal::Unsaved))]
    {
        let log = Log::default();
        let sim = bound(BINDINGS[0], TRUE, &log, |_| outcome);
        assert_eq!(sim.start().unwrap().call(EXIT, &[0]), Err(ending));
    }
}

#[test]
fn a_file_call_that_would_nest_too_deeply_gives_eloop() {
    let log = Log::default();
    let sim = bound(BINDINGS[0], TRUE, &log, |_| Err(Error::TooDeep));
    let mut guest = sim.start().unwrap();
    guest.store(GLOBALS, b"a\0").unwrap();
    let refused = Ok(Errno::LOOP.negated().cast_signed());
    assert_eq!(guest.call(OPENAT, &[CURRENT_FOLDER, GLOBALS]), refused);
}

#[test]
fn a_refused_store_stops_the_program_and_so_does_a_last_commit_that_fails() {
    for (failure, call, refusal) in [
        (Failure::Refused(Refusal::RolledBack), OPENAT, Refusal::RolledBack),
        (Failure::Errno(Errno::NOSPC), EXIT, Refusal::Unsaved),
    ] {
        let log = Log::default();
        let sim = bound(BINDINGS[0], TRUE, &log, |letter| {
            letter.words[0] = failure.encode();
            Ok(())
        });
        let mut guest = sim.start().unwrap();
        guest.store(GLOBALS, b"a\0").unwrap();
        assert_eq!(guest.call(call, &[CURRENT_FOLDER, GLOBALS]), Err(Ending::NoStorage(refusal)));
    }
}
