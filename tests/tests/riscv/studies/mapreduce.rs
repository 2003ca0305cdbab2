//! Word count, on forked enclaves, created enclaves and processes.

use std::collections::BTreeMap;

use ringfort_tests::examples::{self, prose};
use ringfort_vm::{Isolation, Job};

use crate::harness;

fn reference(texts: &[Vec<u8>]) -> String {
    let mut counts = BTreeMap::new();
    let words = texts.iter().flat_map(|text| text.split(|byte| !byte.is_ascii_alphabetic()));
    for word in words.filter(|word| !word.is_empty()) {
        let kept = String::from_utf8_lossy(&word[..word.len().min(24)]).to_lowercase();
        *counts.entry(kept).or_insert(0) += 1;
    }
    let lines = counts.iter().map(|(word, count)| format!("{word} {count}\n"));
    lines.collect::<Vec<_>>().concat()
}

fn job(isolation: Isolation, script: &str) -> Job {
    let built = examples::build("mapreduce", "").unwrap();
    let add = |job: Job, name| job.copy(format!("/{name}"), built.join(name));
    let programs = ["wordcount", "worker", "plain"];
    programs.into_iter().fold(harness::script_under(isolation, script), add).ram_mib(256).harts(2)
}

#[test]
fn forks_creations_and_processes_give_the_references_counts() {
    let awkward =
        format!("The the THE, na\u{ef}ve @[`{{\0{} {}z", "y".repeat(40_000), "y".repeat(24));
    let license = include_bytes!("../../../../LICENSE");
    let texts = [prose(200_000, 1), license.into(), Vec::new(), awkward.into()];
    let script = r"for reducers in 1 4; do
            for way in /plain '/wordcount /worker' '/wordcount --create /worker'; do
                touch part-0 part-1 part-2 part-3 part-4
                $way $reducers /texts0 /texts1 /texts2 /texts3 > /dev/null
                sort part-* | cmp /expected
                echo $(ls) $(cat part-* | md5sum)
                rm part-*
            done
        done | uniq -c | sed 's/ [0-9a-f]* -$//'";
    let add = |job: Job, (index, text)| job.file(format!("/texts{index}"), text);
    harness::in_both_modes(|isolation| {
        let job = job(isolation, script).file("/expected", reference(&texts));
        let run = texts.iter().cloned().enumerate().fold(job, add).output(b"").unwrap();
        let ways = "      3 part-0\n      3 part-0 part-1 part-2 part-3\n";
        assert_eq!(run.ok(), ways, "{}", run.transcript());
        assert_eq!(run.outcome.figures.unwrap().secure_bytes_after, 0);
    });
}

#[test]
fn workers_deal_only_with_their_own_program() {
    if harness::skipped() {
        return;
    }
    // The other differs in one letter of a message.
    let script = "sed 's/cannot make a relay/cannot fake a relay/' /worker > /other
        for reducer in /worker /other; do
            ringfort-run --server $reducer --server-arg reduce --server-arg r --server-arg 2 \
                /worker map r < /dev/null 2>&1 && echo trusted || echo $?
        done
        /wordcount /worker 1 /missing 2>&1 || ls";
    let refusals = "worker: cannot trust r: Permission denied\n1\n\
        wordcount: /missing: No such file or directory\n";
    assert_eq!(
        job(Isolation::Gpt, script).output(b"").unwrap().ok(),
        format!("trusted\n{refusals}")
    );
}
