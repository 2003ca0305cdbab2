//! The examples of `docs/sdk.md`, as they are printed.

use std::fs;

use ringfort_tests::live::{Enclave, Hook};
use ringfort_tests::{Launch, checkout, library};

/// An SDK whose runtime has members of the same names as Intel's, each with one of our symbols.
const SDK: &str = "mkdir -p sdk/lib64; cd sdk/lib64
echo 'int mm_commit(void) { return 1; }' | cc -xc -c - -o member.o
for name in bit_array ema emalloc emm_private sgx_mm; do cp member.o $name.o; done
rm member.o; ar rcs libsgx_trts.a *.o";

fn block(language: &str) -> String {
    let page = fs::read_to_string(checkout().join("docs/sdk.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

#[test]
fn the_page_swaps_the_manager_and_sets_a_policy_which_is_optional() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, prefix) = (folder.path(), library("libsgx_mm.a"));
    Launch::script(SDK, folder).run().ok();
    let swap = Launch::script(&block("sh"), folder).env("SGX_SDK", "sdk");
    swap.env("PREFIX", prefix.ancestors().nth(3).unwrap()).run().ok();
    let members = Launch::script("ar t libsgx_trts.a", folder).run().ok();
    assert_eq!(members, "ringfort.o\n");

    let (example, runtime) = (folder.join("example.c"), folder.join("libsgx_trts.a"));
    let sources = [example.as_path(), "tools/sgx-live/tests/c/example_host.c".as_ref()];
    let text = block("c");
    let without_policy = text.replace("const char ringfort_mm_policy", "const char unused");
    for (text, kept) in [(text, "100\n"), (without_policy, "0\n")] {
        fs::write(&example, text).unwrap();
        assert_eq!(Enclave::link(&sources, &runtime, Hook::Batching).launch().run().ok(), kept);
    }
}
