//! The preload library in a manifest: adding it, reading it back and checking it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_config::Runtime::{Gramine, Occlum};
use ringfort_config::{Preloaded, Route};

use crate::checks::finds;
use crate::support::{
    LIBRARY, MOUNT, config, edit, gained_library, refusal, render, sample, with_library,
};

/// A manifest that has the library as an edit would add it.
const WHOLE: &str = r#"sgx.edmm_enable = true
loader.env.LD_PRELOAD = "/libringfort-preload.so"
loader.env.RINGFORT_POLICY = "auto"
fs.mounts = [{ path = "/libringfort-preload.so", uri = "file:/opt/ringfort/libringfort-preload.so" }]
sgx.trusted_files = ["file:/opt/ringfort/libringfort-preload.so"]
"#;

const VARIABLES: &[&str] = &[
    "",
    "loader.env.LD_PRELOAD = ''\n",
    "loader.env.LD_PRELOAD = \"/a.so /b.so\" # two\n",
    "loader.env.LD_PRELOAD = '''/a.so'''\n",
    "loader.env.LD_PRELOAD = { value = '/a.so' }\n",
    "loader.env = { LD_PRELOAD = '{{ a }}', B = '' }\n",
    "loader.env.LD_PRELOAD = '{{ \"/a.so\" if m == \"a\" else \"\" }}'\n",
    "{% if m == 'a' %}\nloader.env.LD_PRELOAD = '/a.so'\n{% endif %}\n",
    "{% if m == 'a' %}\nloader.env.LD_PRELOAD = '/a.so'\n{% else %}\n\
     loader.env.LD_PRELOAD = '/b.so'\n{% endif %}\n",
    "loader.env.RINGFORT_POLICY = 'edmm+batch'\n",
];
/// The ways to write the list `KEY`, whose elements have the fields `FIELDS`.
const LISTS: &[&str] = &[
    "",
    "KEY = []\n",
    "KEY = [\n]\n",
    "KEY = [{ FIELDS }]\n",
    "KEY = [ # [\n\t{ FIELDS }\n]\n",
    "KEY = [\n{% for n in ['1', '2'] %}\n  { FIELDS },\n{% endfor %}\n]\n",
    "KEY = [\n{%- if m == 'b' %}\n  { FIELDS },\n{%- endif %}\n]\n",
    "{% if m == 'b' %}\nKEY = [{ FIELDS }]\n{% endif %}\n",
    "[[KEY]]\nFIELDS\n",
    "[[KEY]]\nFIELDS\n{% if m == 'b' %}\n[[KEY]]\nFIELDS\n{% endif %}\n",
];
const SWITCHES: &[&str] =
    &["", "sgx.edmm_enable = false\n", "sgx.edmm_enable = {{ 'true' if e == '1' else 'false' }}\n"];

fn template() -> impl Strategy<Value = String> {
    let list = |key: &'static str, fields: &'static str| {
        select(LISTS).prop_map(move |form| form.replace("KEY", key).replace("FIELDS", fields))
    };
    let lists = [list("fs.mounts", "path = '/lib'"), list("sgx.trusted_files", "uri = 'file:a'")];
    (select(SWITCHES), select(VARIABLES), lists, any::<bool>()).prop_map(
        |(switch, variable, mut lists, crlf)| {
            // A dotted key after a header would belong to that table.
            lists.sort_by_key(|list| list.starts_with('['));
            let text = format!("sgx.debug = true\n{switch}{variable}{}", lists.concat());
            if crlf { text.replace('\n', "\r\n") } else { text }
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_real_rendering_with_edmm_gains_the_library_and_no_other_loads_it(old in template()) {
        let new = edit(Gramine, &old, &with_library(LIBRARY));
        prop_assert!(new.problems.iter().all(|problem| problem.id == "shared-value"), "{new:#?}");
        for (e, m) in ["0", "1"].into_iter().flat_map(|e| ["a", "b", "c"].map(|m| (e, m))) {
            let [before, after] =
                [&old, &new.text].map(|text| render(text, &[("e", e), ("m", m)]).expect(text));
            if after["sgx.edmm_enable"] == "true" {
                gained_library(&before, &after, LIBRARY);
            } else {
                for key in ["loader.env.LD_PRELOAD", "loader.env.LD_PRELOAD.value"] {
                    prop_assert_eq!(after.get(key), before.get(key), "{}", new.text);
                }
            }
        }
    }

    #[test]
    fn the_librarys_folder_stays_text(folder in r#"([{}%#"'\\$=: \té]|\{\{ 7 \}\})*"#) {
        let library = format!("/{folder}/libringfort-preload.so");
        let new = edit(Gramine, sample(Gramine), &with_library(&library)).text;
        let [before, after] =
            [sample(Gramine), &new].map(|text| render(text, &[("EDMM", "1")]).unwrap());
        gained_library(&before, &after, &library);
    }
}

#[test]
fn each_new_element_has_a_line_of_its_own_and_the_library_goes_last() {
    let old = "loader.env.LD_PRELOAD = \"libattest.so\"\nfs.mounts = [\n  { path = \"/lib\" },\n]\n\
               sgx.trusted_files = [\n    \"file:app\"\n]\n";
    let new = edit(Gramine, old, &with_library(LIBRARY)).text;
    for lines in [
        format!("\"libattest.so:{MOUNT}\"\nloader.env.RINGFORT_POLICY = \"auto\"\n"),
        format!("[\n  {{ path = \"{MOUNT}\", uri = \"file:{LIBRARY}\" }},\n  {{ path = \"/lib\""),
        format!("[\n    \"file:{LIBRARY}\",\n    \"file:app\"\n]"),
    ] {
        assert!(new.contains(&lines), "{new}");
    }
}

#[test]
fn the_snippet_is_a_manifest_that_has_the_library() {
    let snippet = with_library(LIBRARY).preload.unwrap().snippet();
    assert_eq!(format!("sgx.edmm_enable = true\n{snippet}"), WHOLE);
    assert_eq!(config(Gramine, WHOLE).check(), []);
}

#[test]
fn the_library_and_its_policy_are_read_back() {
    let text = WHOLE.replace("auto", " EDMM + lf=32m");
    let policy = "edmm+lf=32M".parse().unwrap();
    let found = Preloaded { library: Some(LIBRARY.into()), policy, line: 2 };
    assert_eq!(config(Gramine, &text).preloaded(), Some(found));
    assert_eq!(config(Gramine, sample(Gramine)).preloaded(), None);
}

#[test]
fn a_library_that_has_moved_is_followed_unless_its_hash_is_listed() {
    let moved = with_library("lib/libringfort-preload.so");
    let new = edit(Gramine, WHOLE, &moved).text;
    assert_eq!(new.matches("\"file:lib/libringfort-preload.so\"").count(), 2);
    assert!(!new.contains("/opt"));
    let hashed = WHOLE.replace("[\"file", "[{ sha256 = '00', uri = \"file").replace("\"]", "\" }]");
    assert!(refusal(Gramine, &hashed, &moved).contains("by its hash"));
}

#[test]
fn a_manifest_that_loads_it_from_a_place_of_its_own_keeps_that() {
    let old = "sgx.edmm_enable = true\n\
               loader.env.LD_PRELOAD = '/lib/libringfort-preload.so /a.so'\n\
               fs.mounts = [{ path = '/lib', uri = 'file:./libs' }]\n\
               sgx.trusted_files = ['file:libs/']\n";
    let new = edit(Gramine, old, &with_library(LIBRARY));
    assert!(old.lines().all(|line| new.text.contains(line)), "{}", new.text);
    assert_eq!(new.problems, []);
    let file = config(Gramine, old).preloaded().unwrap().library;
    assert_eq!(file.as_deref(), Some("./libs/libringfort-preload.so"));
}

#[test]
fn what_a_parent_template_may_hold_is_asked_for() {
    let old = "{% extends 'base' %}\n{% block loader %}\nsgx.debug = true\n{% endblock %}\n";
    let new = edit(Gramine, old, &with_library(LIBRARY));
    for key in ["LD_PRELOAD", "RINGFORT_POLICY", "fs.mounts", "sgx.trusted_files"] {
        let mut asked = new.outside.iter().filter(|value| value.route == Route::Elsewhere);
        assert!(asked.any(|value| value.argument.contains(key)), "{key}: {new:#?}");
    }
}

#[test]
fn a_file_that_has_no_sure_place_for_it_is_refused_with_the_cause() {
    for (runtime, text, cause) in [
        (Gramine, "loader.env.LD_PRELOAD = { passthrough = true }", "comes from the host"),
        (Gramine, "fs.mounts = 'lib'", "not a list"),
        (Gramine, "sgx.trusted_files.app = 'file:app'", "not a list"),
        (Occlum, sample(Occlum), "for Gramine"),
    ] {
        let message = refusal(runtime, text, &with_library(LIBRARY));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn hiding_the_hosts_ld_preload_is_noted() {
    let old = "loader.insecure__use_host_env = true\n";
    let problems = edit(Gramine, old, &with_library(LIBRARY)).problems;
    assert_eq!(problems.iter().map(|it| it.id).collect::<Vec<_>>(), ["preload-overrides"]);
}

#[test]
fn each_missing_or_wrong_part_is_found() {
    let changed = |from: &str, to: &str, expected, words: &[&str]| {
        finds(Gramine, &WHOLE.replacen(from, to, 1), expected, words);
    };
    changed("true", "false", "warning preload-without-edmm 2", &["saves nothing"]);
    changed("fs.mounts", "#", "warning preload-not-mounted 2", &[MOUNT]);
    changed("sgx.trusted_files", "sgx.allowed_files", "warning preload-not-trusted 2", &[LIBRARY]);
    changed("\"auto\"", "'auto+batch'", "error bad-policy 3", &["cannot honour +batch"]);
    changed("\"auto\"", "'fast'", "error bad-policy 3", &["starts with"]);
    changed("\"auto\"", "{ passthrough = true }", "warning policy-unmeasured 3", &["host"]);
    let from_host = "loader.insecure__use_host_env = true #";
    changed("loader.env.RINGFORT_POLICY", from_host, "warning policy-unmeasured 3", &["host"]);
    changed("\"/libringfort-preload.so\"", "'/a.so'", "warning policy-unused 3", &["LD_PRELOAD"]);
    assert_eq!(config(Gramine, &WHOLE.replace("auto", "{{ policy }}")).check(), []);
}
