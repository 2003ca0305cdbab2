//! Stacks from the config file, and what the link refuses. The driver's own tests have the rest.

use ringfort_tests::{Build, Launch, checkout};

use crate::{agrees_with_clang, build};

const MASKED: &str = "[stores.masked]\nkind = 'direct'\nsources = 'masked.c'\n";

fn threads(config: &str) -> Build {
    let build = build(include_str!("threads.c"), config);
    build.file("masked.c", include_str!("masked.c")).flags(["-DSTORE=top"])
}

#[test]
fn each_layer_of_a_sound_stack_does_its_share() {
    let compress = checkout().join("examples/stores/compress.c");
    let oram = "[stores.top]\nkind = 'oram'\npage_size = 128\n";
    for (config, lowest) in [
        (format!("{oram}over = 'paged'\ncache = '1M'"), "top.paged"),
        (format!("{oram}over = 'masked'\n{MASKED}over = 'paged'"), "top.masked.paged"),
        (format!("{oram}over = 'oram'\n[stores.oram]\npage_size = 128"), "top.oram"),
        (
            format!(
                "{oram}over = 'compress'\n[stores.compress]\nkind = 'cached'\n\
                 sources = '{}'\nlibraries = 'lz4'",
                compress.display()
            ),
            "top.compress",
        ),
        (
            "[stores.top]\nkind = 'paged'\nover = 'small'\ncache = '2M'\n\
             [stores.small]\nkind = 'paged'\npage_size = 512"
                .into(),
            "top",
        ),
    ] {
        let stats = agrees_with_clang(&threads(&config), &["-O2"]);
        assert!(stats[lowest]["misses"].as_u64() > Some(0), "{config}: {stats}");
    }
}

#[test]
fn pages_pass_through_a_users_store_into_a_cache_below() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            volatile unsigned *words = malloc(4 << 20);
            unsigned sum = 0;
            for (unsigned i = 0; i < 1 << 20; i++) words[i] = i * i;
            for (unsigned i = 0; i < 1 << 20; i += 7) sum = sum * 3 + words[i];
            printf("%u\n", sum);
        }"#;
    let config = format!(
        "heap = 'top'\noptions = 'cache=1M'\n[stores.top]\nkind = 'paged'\nover = 'masked'\n\
         {MASKED}over = 'paged'"
    );
    let build = build(source, &config).file("masked.c", include_str!("masked.c"));
    let stats = agrees_with_clang(&build, &["-O2"]);
    for layer in ["top", "top.masked.paged"] {
        assert!(stats[layer]["writebacks"].as_u64() > Some(500), "{stats}");
    }
}

#[test]
fn the_store_beneath_is_private_and_takes_the_orams_options() {
    let source = r#"#include <ringfort.h>
        #include <stdio.h>
        static char open[9] RINGFORT_STORE(paged), hidden[9] RINGFORT_STORE(oram_paged);
        int main(int argc, char **argv) {
            open[argc] = hidden[argc] = 1;
            printf("%s %s %lld %lld\n", ringfort_store_of(open), ringfort_store_of(hidden),
                   ringfort_stat("paged", "frames"), ringfort_stat("oram_paged.paged", "frames"));
        }"#;
    let config = "[stores.paged]\ncache = '1M'\n[stores.oram_paged]\ncache = '2M'";
    assert_eq!(build(source, config).link().run().ok(), "paged oram_paged 256 512\n");
}

#[track_caller]
fn is_refused(build: &Build, reason: &str) {
    let messages = build.try_link().unwrap_err();
    assert!(messages.contains(reason), "{messages}");
}

#[test]
fn an_unsound_stack_is_refused_with_the_reason() {
    let top = "[stores.top]\nkind = 'paged'\n";
    let layers = (0..16).map(|n| format!("[stores.s{n}]\nkind = 'paged'\nover = 's{}'\n", n + 1));
    let layers = layers.collect::<Vec<_>>().concat();
    for (config, reason) in [
        (format!("{top}over = 'oram'"), "ringfort.toml:3: `over`: top over oram: `top` is a cache"),
        (format!("{top}over = 'masked'\n{MASKED}over = 'oram'"), "reveal the access pattern"),
        (format!("{top}over = 'masked'\n{MASKED}over = 'top'"), "stacked on itself"),
        (format!("{top}over = 'file'"), "cannot be in a stack"),
        (format!("{top}over = 's0'\n{layers}[stores.s16]\nkind = 'paged'"), "each layer"),
    ] {
        is_refused(&threads(&config), reason);
    }
}

#[test]
fn a_file_store_holds_only_files_and_needs_the_shared_c_library() {
    is_refused(&threads("[stores.top]\nkind = 'file'"), "cannot be named in an annotation");
    let empty = Build::c("int main(void) { return 0; }").flags(["-fringfort-files=*.db"]);
    is_refused(&empty.clone().flags(["-fringfort-heap=file"]), "cannot hold the heap");
    for flag in ["-static", "-static-pie", "-fringfort-freestanding"] {
        is_refused(&empty.clone().flags([flag]), "static or freestanding link");
    }
}

#[test]
fn a_program_with_patterns_exports_the_functions_on_files() {
    let exports_open = |flags: &[&str]| {
        let source = "static volatile int link; int main(void) { return link; }";
        let program = Build::c(source).flags(flags).link();
        let nm = Launch::new("nm", program.folder()).args(["--dynamic", "--defined-only"]);
        let symbols = nm.arg(program.path()).run().ok();
        [" W open64\n", " W link\n"].map(|symbol| symbols.contains(symbol))
    };
    assert_eq!(exports_open(&["-fringfort-files=*.db"]), [true; 2]);
    assert_eq!(exports_open(&["-fringfort-heap=paged"]), [false; 2]);
}
