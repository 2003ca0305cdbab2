//! The Markdown pages' links lead somewhere, and the tests that `docs/papers.md` names exist.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use ringfort_tests::checkout;
use xshell::{Shell, cmd};

/// The lines outside blocks of code.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    let mut in_block = false;
    page.lines().filter(move |line| {
        let is_fence = line.starts_with("```");
        in_block ^= is_fence;
        !in_block && !is_fence
    })
}

/// The targets of the links that stay in the checkout.
fn targets(page: &str) -> impl Iterator<Item = &str> {
    let rests = prose(page).flat_map(|line| line.split("](").skip(1));
    rests.filter_map(|rest| Some(rest.split_once(')')?.0)).filter(|target| !target.contains("://"))
}

/// The anchors that GitHub gives to the headings. Those that repeat are numbered.
fn anchors(page: &str) -> Vec<String> {
    let mut uses = HashMap::new();
    let anchor = |heading: &str| {
        let mut name = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        match *uses.entry(name.clone()).and_modify(|earlier| *earlier += 1).or_insert(0) {
            0 => name,
            earlier => format!("{name}-{earlier}"),
        }
    };
    prose(page).filter(|line| line.starts_with('#')).map(anchor).collect()
}

fn resolves(page: &Path, target: &str) -> bool {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    if anchor.is_empty() {
        return file.exists();
    }
    fs::read_to_string(file).is_ok_and(|text| anchors(&text).iter().any(|each| each == anchor))
}

fn broken_links(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    targets(&text).filter(|target| !resolves(page, target)).map(String::from).collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let sh = Shell::new().unwrap();
    sh.change_dir(checkout());
    let pages = cmd!(sh, "git ls-files --cached --others --exclude-standard *.md").read().unwrap();
    assert!(pages.lines().any(|page| page == "docs/papers.md"), "{pages}");

    // Git still lists a file whose removal has not been staged.
    let pages = pages.lines().filter(|page| checkout().join(page).exists());
    let results = pages.map(|page| (page, broken_links(&checkout().join(page))));
    let broken: Vec<_> = results.filter(|(_, links)| !links.is_empty()).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_found_but_not_in_a_block_of_code() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let text = "# The `oram` store, again\n## Cost\n## Cost\n\
        [a](#the-oram-store-again) [b](page.md#cost-1) [c](page.md) [d](https://example.org)\n\
        ```sh\n# comment\n[e](unread.md)\n```\n\
        [f](gone.md) [g](#cost-2) [h](#comment)\n";
    fs::write(&page, text).unwrap();
    assert_eq!(broken_links(&page), ["gone.md", "#cost-2", "#comment"]);
}

#[test]
fn each_mechanism_of_the_papers_that_is_built_names_a_test_in_the_file_that_it_links() {
    let docs = checkout().join("docs");
    let page = fs::read_to_string(docs.join("papers.md")).unwrap();
    let is_test = |cell: &str| {
        let (name, path) = cell.strip_prefix("[`")?.strip_suffix(')')?.split_once("`](")?;
        Some(fs::read_to_string(docs.join(path)).ok()?.contains(&format!("fn {name}(")))
    };
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.contains("Not built"));
    let cells: Vec<_> = rows.map(|row| row.split('|').nth(3).unwrap().trim()).collect();
    assert_eq!(cells.iter().filter(|&&cell| cell == "Test").count(), 4, "a table for each paper");

    let named = cells.into_iter().filter(|&cell| cell != "Test");
    let missing: Vec<_> = named.filter(|cell| is_test(cell) != Some(true)).collect();
    assert!(missing.is_empty(), "{missing:#?}");
}
