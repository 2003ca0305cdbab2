//! One project, with a static library in C and a program in C++, under each build system.

use ringfort_tests::{checkout, full};

use crate::support::Folder;

const LEVELS: [&str; 4] = ["-O0", "-O1", "-O2", "-O3"];
const PRINTS: &str = "499500 in a store\n";

fn project() -> Folder {
    Folder::new().with_all(&checkout().join("tests/tests/driver/project"))
}

/// Configuring is slow, and does not depend on the level.
fn some_levels(usual: &'static str) -> Vec<&'static str> {
    if full() { LEVELS.into() } else { vec![usual] }
}

#[test]
fn make_builds_it_at_each_level_with_the_flags_only_in_cflags() {
    for level in LEVELS {
        let folder = project();
        folder.ok(&format!(
            "make -f plain.mk CC=ringfort-cc CXX=ringfort-c++ CXXFLAGS={level} \
             CFLAGS='{level} -fringfort-heap=paged'"
        ));
        assert_eq!(folder.ok("./sum"), PRINTS, "{level}");
    }
}

#[test]
fn autotools_build_it_with_libtool() {
    for level in some_levels("-O2") {
        let folder = project();
        let log = folder.ok(&format!(
            "autoreconf --install
             FLAGS='{level} -fringfort-heap=paged'
             ./configure CC=ringfort-cc CXX=ringfort-c++ CFLAGS=\"$FLAGS\" CXXFLAGS=\"$FLAGS\"
             make"
        ));
        for answer in ["for strdup... yes", "for no_such_function... no", "size of long... 8"] {
            assert!(log.contains(answer), "{answer}\n{log}");
        }
        // Libtool links a shared C++ library with -nostdlib, and must not find the runtime for it.
        assert_eq!(folder.ok("./sum; ./sum-shared"), PRINTS.repeat(2), "{level}");
        folder.ok("! llvm-nm-19 --defined-only .libs/libwhole.so | grep __ringfort_start");
    }
}

#[test]
fn an_old_configure_script_learns_which_library_has_a_function() {
    let folder = project();
    folder.ok("echo 'char sin(); char (*f)() = sin; int main() { return f != sin; }' > conftest.c
         ringfort-cc -w -O2 conftest.c -o conftest -lm");
    folder.ok("ringfort-cc -w -O2 conftest.c -o conftest 2>&1 | grep 'undefined symbol: sin'");
}

#[test]
fn cmake_identifies_the_compiler_and_builds_it() {
    for level in some_levels("-O3") {
        let folder = project();
        let log = folder.ok(&format!(
            "export CC=ringfort-cc CXX=ringfort-c++ CFLAGS='{level} -fringfort-heap=paged'
             CXXFLAGS={level} cmake -B build
             cmake --build build"
        ));
        for answer in [
            "The C compiler identification is Clang 19",
            "The CXX compiler identification is Clang 19",
            "Detecting C compiler ABI info - done",
            "Detecting CXX compiler ABI info - done",
            "Looking for no_such_function - not found",
            "pointers have 8 bytes, long has 8, and the libraries are in x86_64-linux-gnu",
        ] {
            assert!(log.contains(answer), "{answer}\n{log}");
        }
        assert_eq!(folder.ok("build/sum"), PRINTS, "{level}");
    }
}
