//! Edits of each runtime's plain files.

use ringfort_base::Pages;
use ringfort_config::Runtime::{self, Ego, Fortanix, Gramine, Occlum, OpenEnclave, SgxSdk};
use ringfort_config::{Config, Limits, Proposal, Route};

use crate::support::{FIXED, config, edit, proposal, refusal, sample, with_variable, xml};

/// Asserts that an edit of the runtime's sample makes just these replacements.
#[track_caller]
fn changes(runtime: Runtime, proposal: &Proposal, replacements: &[(&str, &str)]) {
    let expected = replacements
        .iter()
        .fold(sample(runtime).to_owned(), |text, (old, new)| text.replacen(old, new, 1));
    assert_eq!(edit(runtime, sample(runtime), proposal).text, expected);
}

#[test]
fn edmm_makes_the_static_size_the_sdk_s_minimum_and_initial_heap() {
    let heap = "0x40000000</HeapMaxSize> <!-- 1 MiB -->\n  <HeapMinSize>0x4000000</HeapMinSize>\n  \
                <HeapInitSize>0x4000000</HeapInitSize>";
    let threads = "6</TCSNum>\n  <TCSMinPool>6</TCSMinPool>";
    let select = "</DisableDebug>\n  <MiscSelect>1</MiscSelect>";
    let replacements = [
        ("0x100000</HeapMaxSize> <!-- 1 MiB -->", heap),
        ("10</TCSNum>", threads),
        ("</DisableDebug>", select),
    ];
    changes(SgxSdk, &proposal(true), &replacements);
    changes(SgxSdk, &proposal(false), &[("0x100000<", "0x20000000<"), (">10<", ">12<")]);
}

#[test]
fn the_sdk_s_lower_bounds_follow_their_ceilings_down() {
    let old = "<HeapMaxSize>0x80000000</HeapMaxSize><HeapMinSize>2147483648</HeapMinSize>\
               <TCSNum>64</TCSNum><TCSMinPool>64</TCSMinPool>";
    let new = old.replace("0x8", "0x2").replace("2147483648", "536870912").replace(">64<", ">12<");
    assert_eq!(edit(SgxSdk, &xml(old), &proposal(false)).text, xml(&new));
}

#[test]
fn a_user_region_gets_both_of_its_bits() {
    let text = xml("<UserRegionSize>0x1000</UserRegionSize>\n<MiscMask>0xFFFFFFFE</MiscMask>\n");
    let new = edit(SgxSdk, &text, &proposal(true)).text;
    assert!(new.contains("<MiscMask>0xFFFFFFFF</MiscMask>\n<MiscSelect>1</MiscSelect>"), "{new}");
}

#[test]
fn occlum_gets_an_edit_and_a_filter_for_generated_files() {
    let user = "\"64MB\",\n    \"user_space_max_size\": \"1024MB\"";
    let feature = "\"amx\": 0, \"enable_edmm\": true";
    changes(
        Occlum,
        &proposal(true),
        &[("\"4MB\"", "\"256KB\""), ("\"1GB\"", user), (": 32", ": 6"), ("\"amx\": 0", feature)],
    );

    let outside = edit(Occlum, sample(Occlum), &with_variable("A", "it's $b")).outside;
    let filter = r#".resource_limits.user_space_size = "512MB" | .resource_limits.max_num_of_threads = 12 | "#.to_owned()
        + r#".process.default_stack_size = "256KB" | "#
        + r#".env.default |= [(.[]? | select(startswith("A=") | not)), "A=it's $b"]"#;
    assert_eq!(outside[0].route, Route::Jq);
    assert_eq!(shlex::split(&outside[0].argument).unwrap(), ["jq", &filter, "Occlum.json"]);
}

#[test]
fn runtimes_without_edmm_get_the_fixed_answer() {
    changes(
        OpenEnclave,
        &proposal(true),
        &[("2048", "131072"), ("=16", "=64"), ("TCS=2", "TCS=12")],
    );
    changes(Ego, &proposal(true), &[("256", "512")]);
    let added = ("debug = false", "debug = false\nstack-size = 0x40000\nthreads = 12");
    changes(Fortanix, &proposal(true), &[("0x400_0000", "0x20000000"), added]);
}

#[test]
fn a_missing_table_is_made_in_the_file_s_own_style() {
    let table = "\n[package.metadata.fortanix-sgx]\nheap-size = 0x20000000\nstack-size = 0x40000\nthreads = 12\n";
    let cargo = "[package]\nname = 'a'\n\n[dependencies]\n";
    assert_eq!(edit(Fortanix, cargo, &proposal(false)).text, format!("{cargo}{table}"));
    let manifest = "[[fs.mounts]]\npath = '/'\n";
    let table = "\n[sgx]\nenclave_size = \"512M\"\nmax_threads = 12\n";
    assert_eq!(edit(Gramine, manifest, &proposal(false)).text, format!("{manifest}{table}"));
    let variable = "[\n  { \"name\": \"A\", \"value\": \"b\" }\n ]";
    changes(Ego, &with_variable("A", "b"), &[("256", "512"), ("null", variable)]);
}

#[test]
fn a_new_key_goes_under_its_own_header_or_braces() {
    let cases = [
        (
            "[sgx]\n\tenclave_size = '1G' # a\n[[fs.mounts]]\n",
            "[sgx]\n\tenclave_size = '512M' # a\n\tmax_threads = 12\n[[fs.mounts]]\n",
        ),
        ("sgx = { enclave_size = '1G' }", "sgx = { enclave_size = '512M', max_threads = 12 }"),
        ("", "sgx.enclave_size = \"512M\"\nsgx.max_threads = 12\n"),
    ];
    for (old, new) in cases {
        assert_eq!(edit(Gramine, old, &proposal(false)).text, new);
    }
}

#[test]
fn an_equal_value_is_left_in_any_spelling_and_a_refused_one_is_mended() {
    let equal = "sgx.enclave_size = '524288K'\nsgx.max_threads = 0xc\nsys.stack.size = '256k'\nsgx.use_exinfo = true";
    assert!(!edit(Gramine, equal, &proposal(false)).changed());
    let refused = "sgx.enclave_size = 536870912\nsgx.max_threads = '12'";
    assert_eq!(
        edit(Gramine, refused, &proposal(false)).text,
        "sgx.enclave_size = \"512M\"\nsgx.max_threads = 12"
    );
}

#[test]
fn turning_edmm_on_turns_preheating_off() {
    let new = edit(Gramine, "sgx.preheat_enclave = true\n", &proposal(true));
    assert!(new.text.starts_with("sgx.preheat_enclave = false\n"), "{}", new.text);
    assert_eq!(new.problems, []);
}

#[test]
fn an_awkward_file_is_edited_like_a_clean_one() {
    let forms: [fn(&str) -> String; 4] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace("\n    ", "\n\t\t").replace("\n  ", "\n\t"),
        |text| text.trim_end().into(),
    ];
    for runtime in Runtime::ALL {
        let proposal = Proposal { edmm: true, ..with_variable("A", "b") };
        let clean = edit(runtime, sample(runtime), &proposal).text;
        // EGo's sample is indented by one space, which no tab stands for.
        for (_, form) in forms.iter().enumerate().filter(|(index, _)| (runtime, *index) != (Ego, 2))
        {
            assert_eq!(edit(runtime, &form(sample(runtime)), &proposal).text, form(&clean));
        }
    }
}

#[test]
fn a_build_variable_is_answered_and_left() {
    let text = xml(
        "<HeapMaxSize>${HEAP}</HeapMaxSize><StackMaxSize>@STACK@</StackMaxSize><TCSNum>$(N)</TCSNum>",
    );
    let edit = edit(SgxSdk, &text, &proposal(false));
    let arguments: Vec<_> = edit.outside.iter().map(|outside| &outside.argument).collect();
    assert_eq!(arguments, ["HEAP=0x20000000", "STACK=0x40000", "N=12"]);
    assert!(!edit.changed());
}

#[test]
fn an_edit_that_is_not_safe_is_refused_with_its_line() {
    let refused = |runtime, text: &str| refusal(runtime, text, &proposal(false));
    assert_eq!(
        refused(OpenEnclave, "NumTCS=1\nNumTCS=2"),
        "line 2: cannot edit safely: `NumTCS` is set twice; remove one"
    );
    assert_eq!(
        refused(SgxSdk, &xml("<tcsnum>1</tcsnum>")),
        "line 2: cannot edit safely: `tcsnum` must be spelt `TCSNum`"
    );
    assert!(refused(Fortanix, "[workspace]").contains("no sure place"));
    let odd = Limits { memory: Pages::mib(300), ..FIXED };
    assert!(refusal(Gramine, "", &odd.into()).contains("power of two"));
    assert!(
        refusal(Gramine, "", &with_variable("A = 1\nsgx.debug", ""))
            .contains("not an environment variable")
    );
}

#[test]
fn a_runtime_without_a_place_for_variables_says_so() {
    let edit = edit(OpenEnclave, sample(OpenEnclave), &with_variable("A", "b"));
    assert_eq!(edit.problems[0].id, "no-environment");
    assert_eq!(config(OpenEnclave, &edit.text).environment(), []);
}

#[test]
fn the_diff_is_unified_and_a_name_cannot_add_lines_to_it() {
    let config = Config::parse("a\n+b", b"{\n\"heapSize\": 1\n}\n", None).unwrap();
    let expected = "--- \"a\\n+b\"\n+++ \"a\\n+b\"\n@@ -1,3 +1,3 @@\n {\n-\"heapSize\": 1\n+\"heapSize\": 512\n }\n";
    assert_eq!(config.edit(&FIXED.into()).unwrap().diff, expected);
}
