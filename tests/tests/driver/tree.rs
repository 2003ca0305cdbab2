//! The installed tree works wherever it is, and says what it lacks.

use ringfort_tests::prefix;

use crate::support::Folder;

/// A copy of the compiler in a folder with an awkward name, which `$TREE` gives.
fn with_copy(script: &str) -> String {
    let from = prefix();
    let copy = format!("cp -r '{0}/bin' '{0}/lib' \"$TREE\"", from.display());
    format!("TREE=\"$PWD/a, b'c=\"; mkdir \"$TREE\"; {copy}; {script}")
}

#[test]
fn the_tree_is_found_through_links_and_in_an_awkward_folder() {
    let main = "#include <ringfort.h>\n#include <iostream>\nint main() { std::cout << 7; }";
    let script = r#"
        ln -s "$TREE/bin/ringfort-cc" cc; ln -s "$TREE/bin/ringfort-c++" cxx
        ./cc -fringfort-heap=paged probe.c; ./a.out
        ./cxx main.cpp; ./a.out"#;
    assert_eq!(Folder::new().with("main.cpp", main).ok(&with_copy(script)), "store0\n7");
}

#[test]
fn a_missing_clang_or_lld_comes_with_the_package_to_install() {
    let folder = Folder::new();
    let compile = r#"CC=$(command -v ringfort-cc); PATH=$PWD "$CC" probe.c"#;
    folder.fails(compile, 1, &["apt install clang-19"]);
    folder.ok(r#"ln -s "$(command -v clang-19)" ."#);
    folder.fails(compile, 1, &["apt install lld-19"]);
}

#[test]
fn a_missing_part_of_the_tree_is_named() {
    let script = r#"rm "$TREE/lib/ringfort/libringfort.a"; "$TREE/bin/ringfort-cc" probe.c"#;
    Folder::new().fails(&with_copy(script), 1, &["libringfort.a is missing"]);
    let alone = r#"cp "$(command -v ringfort-cc)" .; ./ringfort-cc probe.c"#;
    Folder::new().fails(alone, 1, &["keep `bin` and `lib` together"]);
}

#[test]
fn the_runtimes_export_only_their_c_interface() {
    for archive in ["libringfort.a", "libringfort-freestanding.a"] {
        let folder = Folder::new();
        let list = folder.script(r#"llvm-nm-19 -jgU --quiet "$ARCHIVE" | grep -v :$"#);
        let names = list.env("ARCHIVE", prefix().join("lib/ringfort").join(archive)).run().ok();
        assert!(names.contains("__ringfort_start\n"), "{names}");
        for name in names.split_whitespace() {
            assert!(name.trim_start_matches('_').starts_with("ringfort_"), "{archive}: {name}");
        }
    }
}
