//! Random templates and values, with real rendering as the reference.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringfort_base::Pages;
use ringfort_config::Runtime::{self, Ego, Gramine, Occlum};
use ringfort_config::{Config, Limits, Proposal};

use crate::support::{config, edit, render, sample, with_variable};

/// The ways to write `KEY`, with the values `ONE` and `TWO` and the condition `TEST`.
const FORMS: &[&str] = &[
    "",
    "KEY = ONE # TWO\n",
    "{# KEY = ONE #}\n",
    "KEY = {{ 'ONE' if TEST else 'TWO' }}\n",
    "KEY = {% if TEST %}ONE{% else %}TWO{% endif %}\n",
    "{% if TEST %}\n  KEY = ONE\n{% endif %}\n",
    "{% if TEST -%}\nKEY = ONE\n{%- else -%}\nKEY = TWO\n{%- endif %}\n",
];
const TESTS: &[&str] =
    &["e == '1'", "e != \"1\"", "not m == 'a'", "m in ['a', 'b']", "e == '1' and m == 'b'"];
/// Each key, with its default and two values.
const KEYS: [[&str; 4]; 4] = [
    ["sgx.edmm_enable", "false", "true", "false"],
    ["sgx.enclave_size", "", "\"4G\"", "\"256M\""],
    ["sgx.max_threads", "4", "1", "64"],
    ["sgx.debug", "false", "false", "true"],
];

fn template() -> impl Strategy<Value = String> {
    let line = |[key, _, one, two]: [&'static str; 4]| {
        (select(FORMS), select(TESTS)).prop_map(move |(form, test)| {
            form.replace("KEY", key).replace("ONE", one).replace("TWO", two).replace("TEST", test)
        })
    };
    (Vec::from(KEYS.map(line)), any::<[bool; 2]>())
        .prop_flat_map(|(lines, style)| (Just(lines).prop_shuffle(), Just(style)))
        .prop_map(|(lines, [header, crlf])| {
            let body = if header {
                "[sgx]\n".to_owned() + &lines.concat().replace("sgx.", "")
            } else {
                lines.concat()
            };
            let text =
                format!("libos.entrypoint = '{{{{ app }}}}'\n{body}[[fs.mounts]]\npath = '/'");
            if crlf { text.replace('\n', "\r\n") } else { text }
        })
}

fn proposal() -> impl Strategy<Value = Proposal> {
    let limits = || {
        (8..12u64, 3..6u32)
            .prop_map(|(power, threads)| Limits::fixed(Pages::mib(1 << power), threads, Pages(64)))
    };
    (limits(), limits(), any::<bool>()).prop_map(|(fixed, dynamic, edmm)| Proposal {
        dynamic: Some(dynamic),
        edmm,
        ..fixed.into()
    })
}

/// Whether a real rendering has EDMM, its size and threads, and all its other values.
fn observe(text: &str, e: &str, m: &str) -> (bool, (Pages, u32), String) {
    let mut values = render(text, &[("e", e), ("m", m)]).expect(text);
    let [edmm, size, threads] =
        [0, 1, 2].map(|key| values.remove(KEYS[key][0]).unwrap_or(KEYS[key][1].into()));
    let edmm = edmm == "true";
    let size = size.parse().unwrap_or(Pages::mib(if edmm { 1 << 20 } else { 256 }));
    (edmm, (size, threads.parse().unwrap()), format!("{values:?}"))
}

fn assignments() -> impl Iterator<Item = (&'static str, &'static str)> {
    ["0", "1"].into_iter().flat_map(|e| ["a", "b", "c"].map(|m| (e, m)))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_variants_are_those_of_real_renderings(text in template()) {
        let variants = config(Gramine, &text).variants();
        let read: Vec<_> = variants.iter().map(|v| (v.limits.edmm, (v.limits.memory, v.limits.threads))).collect();
        let real: Vec<_> = assignments().map(|(e, m)| observe(&text, e, m)).map(|(edmm, limits, _)| (edmm, limits)).collect();
        prop_assert!(real.iter().all(|limits| read.contains(limits)), "{read:?} {real:?}");
        prop_assert!(read.iter().all(|limits| real.contains(limits)), "{read:?} {real:?}");
    }

    #[test]
    fn every_real_rendering_gets_an_answer_and_keeps_the_rest(text in template(), proposal in proposal()) {
        let new = edit(Gramine, &text, &proposal).text;
        let before: Vec<_> = assignments().map(|(e, m)| observe(&text, e, m)).collect();
        let branches = before.iter().any(|side| side.0 != before[0].0);
        for ((e, m), (had_edmm, _, rest)) in assignments().zip(before) {
            let (edmm, (memory, threads), new_rest) = observe(&new, e, m);
            prop_assert_eq!((edmm, new_rest), (if branches { had_edmm } else { proposal.edmm }, rest));
            let (fixed, dynamic) = (proposal.fixed, proposal.dynamic.unwrap());
            let own = if edmm { dynamic } else { fixed };
            // A value that both builds share is the one that loads without EDMM.
            let shared = if branches { fixed } else { own };
            prop_assert!([own.memory, shared.memory].contains(&memory), "{new}");
            prop_assert!([own.threads, shared.threads].contains(&threads), "{new}");
        }
    }

    #[test]
    fn a_user_s_text_stays_text(
        runtime in select(&[Gramine, Occlum, Ego]),
        name in select(&["LANG", "NEW"]),
        value in r#"([{}%#"'\\$=\n\r\t\x01\x7fé]|<script>)*"#,
    ) {
        let new = edit(runtime, sample(runtime), &with_variable(name, &value)).text;
        prop_assert!(config(runtime, &new).environment().contains(&(name.into(), value.clone())));
        if runtime == Gramine {
            prop_assert_eq!(&render(&new, &[]).unwrap()[&format!("loader.env.{name}")], &value);
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_edited_once(
        runtime in select(&Runtime::ALL),
        cut in any::<[prop::sample::Index; 2]>(),
        proposal in proposal(),
    ) {
        let mut bytes = sample(runtime).as_bytes().to_vec();
        let start = cut[0].index(bytes.len());
        bytes.drain(start..bytes.len().min(start + cut[1].index(40)));
        let edited = Config::parse("config", &bytes, Some(runtime)).and_then(|old| old.edit(&proposal));
        if let Ok(first) = edited {
            prop_assert!(!edit(runtime, &first.text, &proposal).changed());
        }
    }
}
