//! Kinds of file, the limits that they give, and files that cannot be read.

use std::fmt::Write;

use ringfort_base::Pages;
use ringfort_config::Runtime::{Ego, Fortanix, Gramine, Occlum, OpenEnclave, SgxSdk};
use ringfort_config::{Config, Edmm, Error, Limits, Quantity, Runtime};

use crate::support::{DYNAMIC, FIXED, config, sample, xml};

fn error(runtime: Runtime, bytes: impl AsRef<[u8]>) -> Error {
    Config::parse("config", bytes.as_ref(), Some(runtime)).unwrap_err()
}

/// Each variant's condition, memory and threads.
fn variants(runtime: Runtime, text: &str) -> Vec<String> {
    let variants = config(runtime, text).variants().into_iter();
    variants.map(|v| format!("{}: {} {}", v.condition, v.limits.memory, v.limits.threads)).collect()
}

#[test]
fn the_kind_comes_from_the_content_and_then_from_the_name() {
    for runtime in Runtime::ALL {
        let found = Config::parse("Cargo.toml", sample(runtime).as_bytes(), None).unwrap();
        assert_eq!(found.runtime(), runtime);
    }
    assert_eq!(Config::parse("a/b.manifest.template", b"", None).unwrap().runtime(), Gramine);
    let unknown = Config::parse("notes.txt", b"hello", None).unwrap_err();
    assert!(unknown.to_string().contains("--runtime"), "{unknown}");
    assert!(matches!(error(Ego, sample(Occlum)), Error::OtherKind { found: Occlum, named: Ego }));
}

#[test]
fn a_file_that_sets_nothing_gives_the_defaults() {
    let empty = [
        (Gramine, ""),
        (SgxSdk, &xml("")),
        (Occlum, "{}"),
        (OpenEnclave, ""),
        (Ego, "{}"),
        (Fortanix, ""),
    ];
    for (runtime, text) in empty {
        assert_eq!(config(runtime, text).variants()[0].limits, runtime.defaults(), "{runtime}");
    }
    assert_eq!(config(Fortanix, "").variants()[0].unknown, [Quantity::Threads]);
    assert_eq!(variants(Gramine, "sgx.edmm_enable = true"), [": 1024G 4"]);
}

#[test]
fn a_pasted_snippet_gives_the_limits_that_it_was_made_from() {
    for runtime in Runtime::ALL {
        for limits in
            [FIXED, DYNAMIC].into_iter().filter(|limits| runtime.has_edmm() || !limits.edmm)
        {
            let snippet = runtime.snippet(&limits);
            let text = match runtime {
                SgxSdk => xml(&snippet),
                Occlum | Ego => format!("{{{snippet}}}"),
                _ => snippet,
            };
            let variants = config(runtime, &text).variants();
            let read = variants.iter().find(|v| v.limits.edmm == limits.edmm).unwrap().limits;
            let expected = match (runtime, limits.edmm) {
                (Gramine, true) => Limits { static_memory: Pages::ZERO, ..limits },
                (Occlum, true) => Limits { memory: Pages::mib(16 << 10), threads: 4096, ..limits },
                (Ego, _) => Limits { threads: 32, stack: Pages::mib(4), ..limits },
                _ => limits,
            };
            let sizes = |l: Limits| (l.memory, l.static_memory, l.threads, l.stack);
            assert_eq!(sizes(read), sizes(expected), "{text}");
        }
    }
}

#[test]
fn settings_are_in_the_runtime_s_own_spelling() {
    let json =
        |runtime: Runtime, limits| serde_json::to_string(&runtime.settings(limits)[..3]).unwrap();
    assert_eq!(
        json(Gramine, &FIXED),
        r#"[["sgx.enclave_size","512M"],["sgx.edmm_enable",false],["sgx.max_threads",12]]"#
    );
    assert_eq!(
        json(SgxSdk, &DYNAMIC),
        r#"[["HeapMaxSize","0x40000000"],["HeapInitSize","0x4000000"],["HeapMinSize","0x4000000"]]"#
    );
    assert!(SgxSdk.snippet(&DYNAMIC).contains("<MiscSelect>1</MiscSelect>"));
    assert!(Occlum.snippet(&DYNAMIC).contains("\"enable_edmm\": true"));
    assert_eq!(Ego.snippet(&FIXED), "\"heapSize\": 512\n");
    assert_eq!(Ego.key(Quantity::Threads, false), None);
}

#[test]
fn an_sdk_heap_stops_at_its_initial_size_unless_edmm_is_really_active() {
    let heap = "<HeapMaxSize>0x400000</HeapMaxSize>\n<HeapInitSize>0x100000</HeapInitSize>\n";
    assert_eq!(variants(SgxSdk, &xml(heap)), [": 1M 1"]);
    let text = xml(&format!("{heap}<MiscSelect>1</MiscSelect>"));
    assert_eq!(variants(SgxSdk, &text), ["the host lacks EDMM: 1M 1", "the host has EDMM: 4M 1"]);
    let sources = &config(SgxSdk, &text).variants()[0].sources;
    let source = sources.iter().find(|source| source.quantity == Quantity::Memory).unwrap();
    assert_eq!((source.key, source.line), ("HeapInitSize", Some(3)));
}

#[test]
fn occlum_s_build_may_turn_edmm_on() {
    let expected = ["the build leaves EDMM off: 1G 32", "the build turns EDMM on: 16G 4096"];
    assert_eq!(variants(Occlum, sample(Occlum)), expected);
    assert_eq!(config(Occlum, sample(Occlum)).edmm(), Edmm::Build);
}

#[test]
fn a_template_has_a_variant_for_each_side_that_matters() {
    let expected = ["env.get('EDMM', '0') != '1': 2G 32", "env.get('EDMM', '0') == '1': 2G 1"];
    assert_eq!(variants(Gramine, sample(Gramine)), expected);
    assert_eq!(config(Gramine, sample(Gramine)).edmm(), Edmm::Conditional);
    assert_eq!(variants(Gramine, "sgx.debug = {{ 'true' if debug else 'false' }}"), [": 256M 4"]);
    let modes = "sgx.max_threads = {% if m == 'a' %}5{% elif m == 'b' %}6{% else %}7{% endif %}";
    let expected = ["m != 'a' and m != 'b': 256M 7", "m == 'a': 256M 5", "m == 'b': 256M 6"];
    assert_eq!(variants(Gramine, modes), expected);
}

#[test]
fn the_environment_holds_only_plain_literals() {
    let lang = [("LANG".to_owned(), "C".to_owned())];
    let manifest = "[loader.env]\nLANG.value = 'C'\nA = { passthrough = true }\nB = '{{ b }}'\n\
                    {% if c %}C = '1'{% endif %}";
    let ego = r#"{"Env": [{"Name": "LANG", "value": "C"}, {"name": "A", "value": "x", "fromHost": true}]}"#;
    for (runtime, text) in [(Gramine, manifest), (Occlum, sample(Occlum)), (Ego, ego)] {
        assert_eq!(config(runtime, text).environment(), lang, "{runtime}");
    }
}

#[test]
fn a_file_that_cannot_be_read_gets_its_line_and_cause() {
    let cases: [(_, &[u8], _, _); 12] = [
        (Gramine, b"{# 1\n2 #}\nsgx.enclave_size = 256M\n", 3, "bad TOML"),
        (Gramine, b"a = 1\n{% if x %}\na = 2\n{% endif %}", 3, "when x"),
        (Gramine, b"a = 1\nb = {{ x y }}", 2, "bad Jinja"),
        (Gramine, b"a = 1\n# caf\xe9", 2, "UTF-8"),
        (OpenEnclave, b"N\0u\0m\0", 1, "UTF-16"),
        (OpenEnclave, b"# a\rNumTCS=1", 1, "carriage return"),
        (OpenEnclave, b"Debug=1\nNumTCS=\n", 2, "Key=Value"),
        (Occlum, b"{\n\"a\": 1,\n}", 3, "bad JSON"),
        (Ego, b"{\n// note\n}", 2, "bad JSON"),
        (SgxSdk, b"<EnclaveConfiguration>\n<TCSNum>1</TCSnum>", 2, "bad XML"),
        (SgxSdk, b"<EnclaveConfiguration>\n<TCSNum a='1'>1</TCSNum>", 2, "attributes"),
        (SgxSdk, b"<EnclaveConfiguration>\n<TCSNum>1</TCSNum>\n", 2, "</EnclaveConfiguration>"),
    ];
    for (runtime, bytes, line, cause) in cases {
        let error = error(runtime, bytes);
        assert!(error.to_string().starts_with(&format!("line {line}: ")), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_file_past_a_limit_is_refused_without_exhausting_the_stack() {
    let many = 50_000;
    let nested = [
        (Ego, format!("{{\"a\":{}{}}}", "[".repeat(many), "]".repeat(many))),
        (Gramine, format!("a = {}{}", "[".repeat(many), "]".repeat(many))),
        (Gramine, format!("{}a = 1", "a.".repeat(many))),
        (Gramine, format!("{{{{ {}1 }}}}", "a + ".repeat(many))),
        (Gramine, format!("{{% if a %}}{}{{% endif %}}", "{% elif a %}".repeat(many))),
        (Gramine, "{% for a in b %}".repeat(many)),
        (SgxSdk, xml(&"<a>".repeat(many))),
    ];
    for (runtime, text) in nested {
        assert!(matches!(error(runtime, &text), Error::Syntax { .. }), "{}", &text[..40]);
    }
    assert!(matches!(error(Gramine, "#".repeat((4 << 20) + 1)), Error::TooLarge(_)));

    let mut tangled = String::from("sgx.max_threads = 1");
    for name in 0..11 {
        write!(tangled, "{{{{ 1 if a{name} else 0 }}}}").unwrap();
    }
    assert!(matches!(error(Gramine, tangled), Error::TooLarge(_)));
}

#[test]
fn conditions_that_do_not_matter_are_not_combined() {
    let mut text = String::new();
    for name in 0..200 {
        writeln!(text, "{{% if a{name} %}}loader.env.A{name} = '1'{{% endif %}}").unwrap();
    }
    assert_eq!(variants(Gramine, &text), [": 256M 4"]);
}
