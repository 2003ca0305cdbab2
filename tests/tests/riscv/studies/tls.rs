//! Debian's Mbed TLS in an enclave, and outside the machine a client that uses OpenSSL.

use std::fs;

use ringfort_tests::{debian, examples};

use crate::harness;
use crate::vm::Desk;

const CLIENT: &str = "python3 client.py";
const SERVER: &str = "ringfort vm run --memory 256M ./server";

fn desk() -> Desk {
    let library = debian::riscv64_packages(&["libmbedtls-dev"]).unwrap();
    let built = examples::build("tls", &format!("MBEDTLS={}", library.display())).unwrap();
    let desk = Desk::new();
    for name in ["server", "client.py"] {
        fs::copy(built.join(name), desk.path().join(name)).unwrap();
    }
    desk
}

#[test]
fn data_passes_both_ways_and_the_host_carries_none_of_it_in_the_clear() {
    if harness::skipped() {
        return;
    }
    let (desk, text) = (desk(), "A secret of some length.\n".repeat(800));
    fs::write(desk.path().join("text"), &text).unwrap();
    let run = desk.sh(&format!("{CLIENT} server sh -c 'tee sent | {SERVER} | tee got' < text"));
    assert_eq!(run.ok(), text.to_uppercase());
    for name in ["sent", "got"] {
        let carried = fs::read(desk.path().join(name)).unwrap();
        assert!(carried.len() > text.len());
        assert!(!carried.windows(6).any(|bytes| bytes.eq_ignore_ascii_case(b"secret")));
    }
}

#[test]
fn a_true_report_does_not_vouch_for_another_key() {
    if harness::skipped() {
        return;
    }
    let desk = desk();
    fs::write(desk.path().join("middle.py"), include_str!("middle.py")).unwrap();
    let key = "-newkey ed25519 -nodes -subj /CN=enclave -keyout key.pem";
    desk.sh(&format!("openssl req -x509 {key} > middle.pem; cat key.pem >> middle.pem")).ok();
    let overheard = |client: &str| {
        let run = desk.sh(&format!("echo secret | {client} server python3 middle.py {SERVER}"));
        (fs::read_to_string(desk.path().join("overheard")).unwrap(), run)
    };

    let (heard, run) = overheard(CLIENT);
    assert_eq!((&*heard, run.status.code()), ("", Some(1)), "{}", run.stderr);
    assert!(run.stderr.contains("did not put that data in the report"), "{}", run.stderr);

    // The control verifies all else in the report.
    desk.sh(r#"sed 's/, "--data", digest//' client.py > careless.py"#).ok();
    assert_eq!(overheard("python3 careless.py").0, "secret\n");
}

#[test]
fn the_client_refuses_another_program_and_the_server_what_is_not_tls() {
    if harness::skipped() {
        return;
    }
    let desk = desk();
    let run = desk.sh(&format!("echo secret | {CLIENT} hello {SERVER}"));
    assert_eq!((&*run.stdout, run.status.code()), ("", Some(1)), "{}", run.stderr);
    assert!(run.stderr.contains("the program has another measurement"), "{}", run.stderr);

    let run = desk.sh(&format!("echo GET / HTTP/1.0 | {SERVER} > alert"));
    assert!(run.status.code() == Some(1) && run.stderr.contains("SSL - "), "{run:?}");
}
