//! Stores that a config file defines.

use crate::support::Folder;

const FLAT: &str = include_str!("flat.c");

#[test]
fn two_instances_of_paged_serve_one_program() {
    let config =
        "heap = ['small:-1023', 'paged:4K-']\n[stores.small]\nkind = 'paged'\npage_size = 512";
    let folder = Folder::new().with("two.toml", config);
    folder.ok("ringfort-cc -fringfort-config=two.toml -c probe.c && ringfort-cc probe.o");
    let places = folder.ok("RINGFORT_OPTIONS=stats=stats.json ./a.out 1023 1024 4096");
    assert!(["store0\nplain\nstore1\n", "store1\nplain\nstore0\n"].contains(&&*places), "{places}");
    folder.ok("grep -q small stats.json && grep -q paged stats.json");
}

#[test]
fn a_store_in_c_comes_from_sources_or_objects_beside_its_config() {
    let head = "heap = 'flat'\n[stores.flat]\nkind = 'direct'\nsettings = 'say \"hi\" \\ é'\n";
    let folder = Folder::new()
        .with("my store/flat.c", FLAT)
        .with("my store/include/bytes.h", "#define BYTES 65536")
        .with(
            "my store/a.toml",
            format!("{head}sources = 'flat.c'\ncflags = ['-include', 'include/bytes.h']"),
        )
        .with("my store/b.toml", format!("{head}objects = ['flat.a']\nlibraries = ['m']"));
    let build = |config| format!("ringfort-cc probe.c '-fringfort-config=my store/{config}'");
    let make = |compiler| format!("cd my*; {compiler} -c flat.c; llvm-ar-19 rc flat.a flat.o");

    folder.fails(&build("b.toml"), 1, &["`flat`", "cannot read my store/flat.a"]);
    folder.ok(&make("ringfort-cc"));
    folder.fails(&build("b.toml"), 1, &["flat.a is bitcode"]);
    folder.ok(&make(r#"gcc -I "$(dirname "$(command -v ringfort-cc)")/../include""#));
    for (config, bytes) in [("a.toml", 65536), ("b.toml", 4096)] {
        let printed = folder.ok(&format!("{} && ./a.out", build(config)));
        assert_eq!(printed, format!("{bytes} say \"hi\" \\ é\nstore0\n"));
    }
}

/// The examples have a store in Rust that works.
#[test]
fn a_store_whose_code_is_missing_is_named() {
    let head = "heap = 'mine'\n[stores.mine]\nkind = 'cached'\n";
    for (code, words) in [
        ("", &["undefined symbol: ringfort_store_mine"][..]),
        ("sources = 'absent.c'", &["`mine`", "no file ./absent.c"]),
        ("crate = 'absent'", &["cannot read ./absent/Cargo.toml"]),
    ] {
        let folder = Folder::new().with("r.toml", format!("{head}{code}"));
        folder.fails("ringfort-cc -fringfort-config=r.toml probe.c", 1, words);
    }
}
