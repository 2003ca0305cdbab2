//! Every road to a file gives what it gives in a plain build.

use ringfort_tests::{Build, Launch, full, prefix};

use crate::{Folder, assert_fails, build};

#[test]
fn random_operations_agree_with_a_plain_file() {
    let build = build(include_str!("random.c"));
    let (plain, encrypted) = (build.plain(), build.link());
    for seed in 0..if full() { 60 } else { 4 } {
        let options = ["cache=256K", "cache=4M,cipher=aes-gcm"][seed % 2];
        let [(expected, reference), (seen, folder)] = [&plain, &encrypted].map(|program| {
            let folder = Folder::new();
            let arguments = [seed.to_string(), "1500".to_owned()];
            (folder.launch(program, options).args(arguments).run().ok(), folder)
        });
        let difference = expected.lines().zip(seen.lines()).enumerate().find(|(_, (a, b))| a != b);
        assert_eq!((difference, seen.len()), (None, expected.len()), "seed {seed}");

        let open = ["file", "open", "--key-file", "key", "last.db", "opened"];
        Launch::new(prefix().join("bin/ringfort"), folder.0.path()).args(open).run().ok();
        assert!(folder.read("opened") == reference.read("last.db"), "seed {seed}");
    }
}

#[test]
fn threads_share_a_mapping_that_is_larger_than_the_cache() {
    Folder::new().case("threads").ok();
}

#[test]
fn an_access_that_would_fault_stops_the_program() {
    for case in ["write_read_only", "read_past_the_end", "read_unmapped"] {
        let run = Folder::with_file().case(case);
        assert_fails(&run, "in store `file` is not mapped for this access, or is beyond the end");
    }
}

#[test]
fn the_streams_of_cxx_are_encrypted_too() {
    let source = r#"
        #include <fstream>
        #include <iostream>
        #include <string>
        int main() {
            std::ofstream("data.db") << "one two" << std::endl;
            std::ofstream("data.db", std::ios::app) << std::string(20000, 'x');
            std::ifstream in("data.db");
            std::string word, rest;
            in.seekg(4) >> word >> rest;
            std::cout << word << rest.size();
        }"#;
    let program = Build::cxx(source).flags(["-O1", "-fringfort-files=*.db"]).link();
    let folder = Folder::new();
    assert_eq!(folder.launch(&program, "").run().ok(), "two20000");
    assert!(!folder.read("data.db").windows(7).any(|bytes| bytes == b"one two"));
}
