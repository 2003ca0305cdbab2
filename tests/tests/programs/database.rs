//! Unmodified SQLite on a mapped, encrypted database: the example, and a writer that is killed.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ringfort_tests::cache::{self, Key, Slot};
use ringfort_tests::programs::SQLITE_AMALGAMATION;
use ringfort_tests::{Compiler, Launch, checkout, full, prefix};
use serde_json::Value;

use crate::support::{SUITE, Scratch};

const OPTIONS: &str = "key_file=key,cache=1M";

const SCHEMA: &str = "
    CREATE TABLE log(id INTEGER PRIMARY KEY, round, step);
    CREATE INDEX rounds ON log(round);
    CREATE TABLE blobs(id INTEGER PRIMARY KEY, body, digest);
    CREATE TABLE total(steps, bytes);
    INSERT INTO blobs SELECT value, zeroblob(8000), sha3(zeroblob(8000)) FROM generate_series(0, 199);
    INSERT INTO total VALUES(0, 200 * 8000);";

/// More than a writer can make before it is killed.
const STEPS: u32 = 2000;

/// Prints `ok`, that the tables agree, and the last step of each round.
const AUDIT: &str = "
    PRAGMA integrity_check;
    SELECT steps = (SELECT count(*) FROM log) AND bytes = (SELECT sum(length(body)) FROM blobs)
        AND NOT EXISTS (SELECT 1 FROM blobs WHERE digest != sha3(body)) FROM total;
    SELECT round, max(step) FROM log GROUP BY round HAVING count(*) = max(step);";

/// The example's folder, with its shell built. The slot keeps other processes out.
static EXAMPLE: LazyLock<(PathBuf, Slot)> = LazyLock::new(|| {
    let (example, flags) = (checkout().join("examples/sqlite"), if full() { "-O2" } else { "-O0" });
    let source = SQLITE_AMALGAMATION.build(Compiler::Plain, &[]).unwrap();
    let key = Key::default().with_files(&prefix().join("lib/ringfort")).unwrap();
    let key = key.with_files(&example).unwrap();
    let folder = cache::root().unwrap().join(format!("example-sqlite{flags}"));
    let slot = Slot::lock(&folder, &key).unwrap();
    if !slot.is_fresh() {
        let script = r#"cp "$FROM"/Makefile "$FROM"/*.sql .; mkdir amalgamation
            cp "$SOURCE"/shell.c "$SOURCE"/sqlite3.[ch] amalgamation; make CFLAGS="$FLAGS""#;
        let make = || {
            let make = script_in(script, &folder).env("FROM", &example).env("FLAGS", flags);
            make.env("SOURCE", source.folder()).run().ok();
            Ok(())
        };
        slot.fill(make).unwrap();
    }
    (folder, slot)
});

fn script_in(script: &str, folder: &Path) -> Launch {
    Launch::script(script, folder).env("PATH", Compiler::Ringfort.search_path()).patience(SUITE)
}

fn shell(folder: &Path) -> Command {
    let mut shell = Command::new(EXAMPLE.0.join("sqlite3"));
    shell.args(["-bail", "-init", "/dev/null", "test.db"]).current_dir(folder);
    shell.env("RINGFORT_OPTIONS", OPTIONS);
    shell
}

#[test]
fn the_example_reads_an_encrypted_database_through_its_mapping() {
    script_in("make check", &EXAMPLE.0).run().ok();
    let stats: Value =
        serde_json::from_slice(&fs::read(EXAMPLE.0.join("stats.json")).unwrap()).unwrap();
    assert!(stats["stores"]["file"]["misses"].as_u64().unwrap() > 1000, "{stats}");
}

/// Each transaction changes several pages of three tables, and is acknowledged by its number.
fn transactions(pragmas: &str, round: u32, random: &mut TestRng) -> String {
    let mut script = format!(".output /dev/null\n{pragmas}\n.output\n");
    for step in 1..=STEPS {
        let (id, size) = (random.next_u32() % 200, 1 + random.next_u32() % 20_000);
        writeln!(
            script,
            "BEGIN; INSERT INTO log(round, step) VALUES({round}, {step}); \
             UPDATE total SET steps = steps + 1, \
                bytes = bytes + {size} - (SELECT length(body) FROM blobs WHERE id = {id}); \
             UPDATE blobs SET body = randomblob({size}) WHERE id = {id}; \
             UPDATE blobs SET digest = sha3(body) WHERE id = {id}; COMMIT; SELECT {step};"
        )
        .unwrap();
    }
    script
}

/// Returns the last step that the writer acknowledged.
fn write_until_killed(folder: &Path, script: &str, random: &mut TestRng) -> u32 {
    fs::write(folder.join("script.sql"), script).unwrap();
    let mut shell = shell(folder);
    shell.stdin(File::open(folder.join("script.sql")).unwrap()).stdout(Stdio::piped());
    let mut writer = shell.spawn().unwrap();
    let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
    let mut steps = lines.map(|line| line.unwrap().parse().unwrap());
    // One in four is killed as it starts, when it is still recovering from the last.
    let early = steps.by_ref().take(random.next_u32() as usize % 4).last();
    sleep(Duration::from_micros(random.next_u64() % 20_000));
    writer.kill().unwrap();
    assert_eq!(writer.wait().unwrap().signal(), Some(9), "the writer ended by itself");
    steps.last().or(early).unwrap_or(0)
}

/// Opens a copy, so that the next writer still has to recover.
fn audit(folder: &Path, acknowledged: &[u32]) -> Result<(), String> {
    let copy = Scratch::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let bytes = fs::read(entry.path()).unwrap();
        let is_ours = entry.file_name().to_string_lossy().contains(".db");
        assert!(!is_ours || !bytes.windows(12).any(|part| part == b"CREATE TABLE"), "{entry:?}");
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    let run = Launch::from(shell(copy.path())).arg(AUDIT).run();
    let rows = run.stdout.strip_prefix("ok\n1\n").filter(|_| run.status.success());
    let mut found = vec![0; acknowledged.len()];
    for row in rows.ok_or_else(|| format!("the database is damaged: {run:?}"))?.lines() {
        let (round, step) = row.split_once('|').unwrap();
        found[round.parse::<usize>().unwrap()] = step.parse().unwrap();
    }
    // A transaction may have been committed, and not yet acknowledged.
    match found
        .iter()
        .zip(acknowledged)
        .position(|(found, &last)| !(last..=last + 1).contains(found))
    {
        Some(at) => Err(format!("round {at} has {} of {} steps", found[at], acknowledged[at])),
        None => Ok(()),
    }
}

fn survives_kills(pragmas: &str) -> Result<(), String> {
    let (scratch, mut random) = (Scratch::new(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    script_in("ringfort file keygen key", scratch.path()).run().ok();
    Launch::from(shell(scratch.path())).arg(format!("{pragmas}{SCHEMA}")).run().ok();
    let mut acknowledged = Vec::new();
    for round in 0..if full() { 500 } else { 10 } {
        let script = transactions(pragmas, round, &mut random);
        acknowledged.push(write_until_killed(scratch.path(), &script, &mut random));
        audit(scratch.path(), &acknowledged)?;
    }
    assert!(acknowledged.iter().sum::<u32>() as usize >= acknowledged.len());
    Ok(())
}

#[test]
fn kills_lose_no_transaction_with_a_rollback_journal() {
    assert_eq!(survives_kills("PRAGMA journal_mode = DELETE;"), Ok(()));
}

#[test]
fn kills_lose_no_transaction_with_a_log() {
    let pragmas = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 20;";
    assert_eq!(survives_kills(pragmas), Ok(()));
}

/// Only a sync commits an encrypted file, so here a kill is as bad as a power cut.
#[test]
fn the_same_kills_lose_transactions_that_were_not_synced() {
    assert!(survives_kills("PRAGMA synchronous = OFF;").is_err());
}
