//! What a check finds.

use ringfort_config::Runtime::{self, Ego, Fortanix, Gramine, Occlum, OpenEnclave, SgxSdk};

use crate::support::{config, sample, xml};

/// Asserts that `text` has just one problem, which is `expected` and mentions all the `words`.
#[track_caller]
pub fn finds(runtime: Runtime, text: &str, expected: &str, words: &[&str]) {
    let problems = config(runtime, text).check();
    let [problem] = &problems[..] else { panic!("{problems:#?}") };
    let line = problem.line.unwrap_or_default();
    assert_eq!(format!("{} {} {line}", problem.severity, problem.id), expected);
    assert!(words.iter().all(|word| problem.message.contains(word)), "{}", problem.message);
}

#[test]
fn the_samples_have_no_problems() {
    for runtime in Runtime::ALL {
        assert_eq!(config(runtime, sample(runtime)).check(), []);
    }
}

#[test]
fn values_that_gramine_s_schema_lets_through_are_found() {
    finds(Gramine, "sgx.enclave_size = '3G'", "error not-power-of-two 1", &["3G"]);
    for size in ["'banana'", "'4GB'", "'1T'", "'1.5G'", "'4g'", "268435456"] {
        finds(Gramine, &format!("sgx.enclave_size = {size}"), "error bad-value 1", &["512M"]);
    }
    finds(Gramine, "sys.brk.max_size = '1000'", "error unaligned-size 1", &["1000"]);
    finds(Gramine, "sys.brk.max_size = '1G'", "error no-room 1", &["256M by default"]);
    finds(Gramine, "sgx.max_threads = 5000", "error out-of-range 1", &["4096"]);
}

#[test]
fn a_contradiction_on_one_side_names_its_condition() {
    let text = format!("{}sgx.preheat_enclave = true\n", sample(Gramine));
    finds(Gramine, &text, "error preheat-with-edmm 16", &["when env.get('EDMM', '0') == '1'"]);
}

#[test]
fn an_occlum_heap_as_large_as_user_space_names_both_keys() {
    let text = sample(Occlum)
        .replace("1GB", "65536MB")
        .replace("default_heap_size\": \"32", "default_heap_size\": \"65536");
    finds(Occlum, &text, "error no-room 10", &["default_heap_size", "user_space_size"]);
}

#[test]
fn occlum_and_ego_need_their_keys_and_units() {
    finds(Occlum, &sample(Occlum).replace("1GB", "1G"), "error bad-value 3", &["MB"]);
    let text = sample(Occlum).replace(",\n    \"default_mmap_size\": \"100MB\"", "");
    finds(Occlum, &text, "error missing-key 0", &["default_mmap_size"]);
    let text = sample(Occlum).replace("\"1GB\",", "\"1GB\", \"user_space_max_size\": \"512MB\",");
    finds(Occlum, &text, "warning wrong-order 3", &["user_space_max_size"]);
    finds(Ego, "{}", "error missing-key 0", &["heapSize"]);
    finds(Ego, r#"{"HEAPSIZE": 20000}"#, "warning large-heap 1", &["ego_largeheap"]);
    finds(Fortanix, "[workspace]", "error missing-key 0", &["[package]"]);
}

#[test]
fn the_sdk_s_signer_s_rules_are_applied() {
    let sdk = |body, expected, words| finds(SgxSdk, &xml(body), expected, words);
    sdk("<HeapInitSize>0x2000000</HeapInitSize>", "error wrong-order 2", &["HeapMaxSize"]);
    sdk("<HeapMinSize>0x2000000</HeapMinSize>", "error wrong-order 2", &["HeapMaxSize"]);
    sdk("<StackMaxSize>0x1000</StackMaxSize>", "error wrong-order 2", &["StackMinSize"]);
    sdk("<TCSMinPool>2</TCSMinPool>", "error wrong-order 2", &["TCSNum"]);
    sdk("<HeapMaxSize>1000000</HeapMaxSize>", "error unaligned-size 2", &["4096"]);
    sdk("<HeapMaxSize>0x1000 </HeapMaxSize>", "error bad-value 2", &["space"]);
    sdk(
        "<UserRegionSize>0x1000</UserRegionSize>",
        "error user-region-without-edmm 2",
        &["MiscMask"],
    );
    sdk("<HeapInitSize>0x1000</HeapInitSize>", "warning edmm-inactive 2", &["MiscSelect"]);
    sdk("<ProdID>1</ProdID>\n<ProdID>1</ProdID>", "error duplicate-key 3", &["ProdID"]);
}

#[test]
fn a_wrong_name_is_an_error_where_the_runtime_refuses_it() {
    finds(SgxSdk, &xml("<heapmaxsize>1</heapmaxsize>"), "error misspelt-key 2", &["`HeapMaxSize`"]);
    finds(OpenEnclave, "NumHeapPage=1", "error misspelt-key 1", &["`NumHeapPages`"]);
    finds(Gramine, "[SGX]\ndebug = true", "error misspelt-key 1", &["`sgx`"]);
    finds(Gramine, "sgx.edmm_heap_prealloc_size = '1M'", "error unknown-key 1", &["prealloc"]);
    finds(Gramine, "[[fs.mounts]]\nsgx.max_threads = 8", "error misplaced-key 2", &["fs.mounts"]);
    finds(
        Gramine,
        "sgx.thread_num = 8\nsgx.max_threads = 8",
        "warning retired-key 1",
        &["max_threads"],
    );
    let text = sample(Fortanix).replace("heap-size", "heap_size");
    finds(Fortanix, &text, "warning misspelt-key 5", &["ignores", "heap-size"]);
}

#[test]
fn a_byte_order_mark_is_an_error_where_the_runtime_refuses_it() {
    let marked = |runtime| format!("\u{feff}{}", sample(runtime));
    for runtime in [Gramine, Occlum, OpenEnclave, Ego] {
        finds(runtime, &marked(runtime), "error byte-order-mark 1", &[runtime.title()]);
    }
    for runtime in [SgxSdk, Fortanix] {
        assert_eq!(config(runtime, &marked(runtime)).check(), []);
    }
}

#[test]
fn what_gramine_keeps_in_the_enclave_for_itself_is_pointed_out() {
    let mounts =
        "fs.mounts = [\n{ path = '/lib', uri = 'file:/lib' },\n{ type = 'tmpfs', path = '/tmp' }]";
    let ids = |text: &str| {
        config(Gramine, text).check().iter().map(|it| (it.id, it.line)).collect::<Vec<_>>()
    };
    assert_eq!(ids(mounts), [("tmpfs-mount", Some(3))]);
    assert_eq!(ids("[[fs.mounts]]\ntype = 'tmpfs'\npath = '/tmp'"), [("tmpfs-mount", Some(2))]);
    assert_eq!(ids("fs.mounts = [\n# { type = 'tmpfs' },\n]"), []);
    let files = |count| format!("sgx.trusted_files = [{}]", "{ uri = 'file:a' },".repeat(count));
    assert_eq!(ids(&files(20_000)), []);
    assert_eq!(ids(&files(20_001)), [("many-trusted-files", None)]);
}

#[test]
fn values_that_suit_only_edmm_are_doubted_without_it() {
    for line in ["sgx.enclave_size = '1024G'", "sgx.enclave_size = '1M'", "sgx.max_threads = 1"] {
        finds(Gramine, line, "warning unlikely-value 1", &["without EDMM"]);
        assert_eq!(config(Gramine, &format!("{line}\nsgx.edmm_enable = true")).check(), []);
    }
}
