//! `ringfort file`.

mod faults;
mod outputs;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{Desk, Said};

const SECRET: &str = "Nobody else may read this line.\n";

/// A desk with the key `key`, and `plain` sealed as `sealed`.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("plain", SECRET.repeat(20_000));
    desk.run("file keygen key").exits(0);
    desk.run("file seal --key-file key plain sealed").exits(0);
    desk
}

fn bytes(desk: &Desk, name: &str) -> Vec<u8> {
    fs::read(desk.path(name)).unwrap()
}

fn mode(desk: &Desk, name: &str) -> u32 {
    desk.path(name).metadata().unwrap().permissions().mode() & 0o777
}

fn listing(desk: &Desk) -> Vec<String> {
    let entries = fs::read_dir(desk.path(".")).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Runs a script of bash, with `ringfort` on its path.
fn shell(desk: &Desk, script: &str) -> Said {
    let folder = Path::new(env!("CARGO_BIN_EXE_ringfort")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(desk.path(".")).env("PATH", path);
    bash.env("NO_COLOR", "1").output().unwrap().into()
}

fn root(said: &Said) -> &str {
    said.out.lines().find_map(|line| line.strip_prefix("Root: ")).unwrap()
}

#[test]
fn files_of_every_size_come_back_under_each_cipher() {
    let desk = desk();
    for size in [0, 1, 4095, 4096, 4097, 256 << 10, (512 << 10) + 1, 3_000_000] {
        let plain: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
        desk.write("in", &plain);
        for cipher in ["aegis", "AES-GCM"] {
            let sealed =
                desk.run(&format!("file seal --key key --cipher {cipher} -f in s")).exits(0);
            let found = desk.run("file verify --key key s --json -").exits(0).document();
            assert_eq!(found.number("/size_bytes"), size);
            assert_eq!(found.0["cipher"], cipher.to_lowercase());
            assert_eq!(
                (&found.0["root"], &found.0["closed"]),
                (&root(&sealed).into(), &true.into())
            );
            let opened = desk.run("file open --key key --force s out").exits(0);
            assert_eq!((opened.out.as_str(), opened.err.as_str()), ("", ""));
            assert!(bytes(&desk, "out") == plain, "{size} bytes under {cipher}");
        }
    }
}

#[test]
fn a_sealed_file_shows_nothing_of_its_contents() {
    let desk = desk();
    let shows = |name| bytes(&desk, name).windows(11).any(|part| part == b"Nobody else");
    assert_eq!((shows("plain"), shows("sealed")), (true, false));
    desk.run("file seal --key key plain again").exits(0);
    let (first, second) = (bytes(&desk, "sealed"), bytes(&desk, "again"));
    assert!(first.chunks(16).zip(second.chunks(16)).skip(256).all(|(a, b)| a != b));
}

#[test]
fn a_file_far_larger_than_the_memory_allowed_comes_back() {
    let script = "
        head -c 200M /dev/urandom > large
        (ulimit -d 16384; ringfort file seal --key key large s; ringfort file open --key key s out)
        cmp large out";
    shell(&desk(), script).exits(0).shows("209715200 bytes");
}

#[test]
fn pipes_serve_for_files_and_keys() {
    let script = "
        cat plain | ringfort file seal --key <(cat key) - - | ringfort file open --key key - - > out
        cmp plain out
        ringfort file verify --key - sealed < key
        ringfort file open --key key - - < sealed | head -n 1
        ringfort file keygen - | wc -c";
    let desk = desk();
    let said = shell(&desk, script).exits(0).shows("sealed is intact").shows(SECRET).shows("65\n");
    assert!(said.err.starts_with("Sealed standard output: 640000 bytes"), "{}", said.err);
    desk.run("file verify --key - -").refuses("both be standard input");
    shell(&desk, "ringfort file verify --key key <(yes)").refuses("not an encrypted file");
}

#[test]
fn a_key_is_private_new_and_never_overwritten() {
    let desk = desk();
    shell(&desk, "umask 0; ringfort file keygen other; ln -s nowhere link").exits(0);
    let key = desk.read("key");
    assert!(key.len() == 65 && key.trim_end().bytes().all(|byte| byte.is_ascii_hexdigit()));
    assert_eq!((mode(&desk, "other"), key == desk.read("other")), (0o600, false));
    desk.run("file keygen key").refuses("never overwritten");
    desk.run("file keygen link").refuses("never overwritten");
    desk.run("file keygen absent/key").refuses("cannot write absent/key");
    desk.run("file seal --key key --force plain key").refuses("will not overwrite");
    desk.run("file verify --key key --json key sealed").refuses("will not overwrite");
    assert_eq!(desk.read("key"), key);
}

#[test]
fn a_key_may_be_raw_or_saved_in_any_usual_way() {
    let desk = desk();
    desk.write("raw", b"\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\n");
    desk.write("typed", "\u{feff}00112233445566778899AABBCCDDEE0A\r\n");
    let script = "
        chmod 600 raw; chmod 644 typed
        ringfort file seal --key raw plain s
        ringfort file verify --key typed s
        od -An -tx1 raw | ringfort file verify --key - s";
    let said = shell(&desk, script).exits(0);
    assert_eq!(said.err, "warning: others can read the key in typed; `chmod 600` stops that\n");

    desk.write("password", "correct horse\n");
    for key in ["password", "plain", "/dev/zero", "/dev/null"] {
        desk.run(&format!("file verify --key {key} sealed")).refuses("is not a key file");
    }
    desk.run("file verify --key absent sealed").refuses("cannot read absent");
}

#[test]
fn the_first_releases_sparse_sample_opens() {
    let desk = Desk::new();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../trusted/vault/tests/samples");
    std::os::unix::fs::symlink(samples, desk.path("samples")).unwrap();
    let script = "
        open='ringfort file open --key samples/version-1.key samples/version-1-aegis.sealed'
        $open out; $open - | cmp - out; wc -c < out; tail -c 9 out";
    assert_eq!(shell(&desk, script).exits(0).out, "532496\nThe end.\n");
}

#[test]
fn the_manual_and_the_completions_have_each_command() {
    let desk = Desk::new();
    desk.run("completions bash").exits(0).shows("--key-file").shows("keygen");
    desk.run("manual pages").exits(0);
    assert!(desk.read("pages/ringfort-file-seal.1").contains("cipher"));
}
