//! The examples work as they are shipped, and the docs' code blocks as they are printed.
//!
//! Each page runs from top to bottom in a folder of its own, which starts with a copy of `examples`.
//! The words after a block's language say what is done with it:
//!
//! - `file=NAME`: it is saved under that name;
//! - `tested`: it is run. In a `console` block, lines that start with `$ ` are commands and the
//!   others are what those print, with `...` for any text;
//! - `untested`: nothing, although it uses the compiler.

use std::fs;
use std::path::{Path, PathBuf};

use ringfort_tests::{checkout, full, prefix};
use walkdir::WalkDir;

use crate::support::Folder;

/// A staged tree has no documents, so there the checkout's serve.
fn documents() -> PathBuf {
    let installed = prefix().join("share/doc/ringfort");
    if installed.exists() { installed } else { checkout().into() }
}

fn files_under(folder: &Path, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = walk.filter_entry(|entry| entry.file_name() != "target");
    paths.map(|entry| entry.unwrap().into_path()).filter(|path| wanted(path)).collect()
}

fn with_examples() -> Folder {
    let folder = Folder::new();
    let copy = folder.script(r#"rm probe.c; cp -r "$FROM" ."#);
    copy.env("FROM", documents().join("examples")).run().ok();
    folder
}

#[test]
fn every_example_with_a_makefile_passes_its_check() {
    let folder = with_examples();
    let makefiles = files_under(folder.path(), |path| path.ends_with("Makefile"));
    assert!(!makefiles.is_empty());
    for example in makefiles.iter().map(|makefile| makefile.parent().unwrap()) {
        let goal = match example.file_name().unwrap().to_str() {
            // One optimises SQLite, of which `programs` tests a quicker build. The other boots Linux.
            Some("sqlite" | "tls") if !full() => continue,
            // A store in Rust means building the runtime again.
            Some("stores") if !full() => "check-c",
            _ => "check",
        };
        let make = folder.script(r#"make -C "$EXAMPLE" "$GOAL""#);
        make.env("EXAMPLE", example).env("GOAL", goal).run().ok();
    }
}

#[test]
fn every_block_of_the_docs_that_uses_the_compiler_works() {
    let is_page = |path: &Path| path.extension().is_some_and(|extension| extension == "md");
    let parts = ["README.md", "docs", "examples"];
    let pages = parts.iter().flat_map(|part| files_under(&documents().join(part), is_page));
    assert!(pages.map(|page| follow(&page)).sum::<usize>() > 0);
}

/// Returns how many blocks it ran.
fn follow(page: &Path) -> usize {
    let (mut folder, mut ran) = (with_examples(), 0);
    for Block { line, marks, text } in blocks(&fs::read_to_string(page).unwrap()) {
        let place = format!("{}:{line}", page.display());
        if let Some(name) = marks.iter().find_map(|mark| mark.strip_prefix("file=")) {
            folder = folder.with(name, text);
        } else if marks.contains(&"tested") {
            let (script, expected) =
                if marks[0] == "console" { transcript(&text) } else { (text, "...".into()) };
            let run = folder.script(&script).run();
            assert!(run.status.success(), "{place}: {}\n{}", run.status, run.stdout);
            assert!(fits(&run.stdout, &expected), "{place} printed:\n{}", run.stdout);
            ran += 1;
        } else {
            let is_commands = matches!(marks.first(), Some(&("sh" | "console")));
            let compiles = is_commands && text.contains("ringfort-c");
            assert!(!compiles || marks.contains(&"untested"), "{place} is not marked `tested`");
        }
    }
    ran
}

struct Block<'a> {
    line: usize,
    /// The words after the opening fence.
    marks: Vec<&'a str>,
    text: String,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut lines = (1..).zip(page.lines());
    let mut found = Vec::new();
    while let Some((line, fence)) = lines.find(|(_, text)| text.starts_with("```")) {
        let body = lines.by_ref().map(|(_, text)| text).take_while(|text| *text != "```");
        let text = body.flat_map(|text| [text, "\n"]).collect();
        found.push(Block { line, marks: fence[3..].split_whitespace().collect(), text });
    }
    found
}

/// Parts a `console` block into its commands and their output.
fn transcript(block: &str) -> (String, String) {
    let (mut script, mut output) = (String::new(), String::new());
    for line in block.split_inclusive('\n') {
        match line.strip_prefix("$ ") {
            Some(command) => script.push_str(command),
            None if script.ends_with("\\\n") => script.push_str(line),
            None => output.push_str(line),
        }
    }
    (script, output)
}

fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return text == pattern };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|text| fits(text, rest))
}

#[test]
fn only_the_dots_of_a_pattern_match_other_text() {
    assert!(fits("misses: 12\ndone\n", "misses: ...\ndone\n"));
    assert!(!fits("misses: 12\nfailed\n", "misses: ...\ndone\n"));
    assert!(!fits("done\nand more\n", "done\n"));
}
