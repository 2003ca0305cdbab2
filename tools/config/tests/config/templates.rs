//! Edits of Gramine templates.

use ringfort_config::Runtime::Gramine;
use ringfort_config::{Proposal, Route};

use crate::support::{FIXED, edit, proposal, refusal, render, sample, with_variable};

const SWITCH: &str = "sgx.edmm_enable = {{ 'true' if e == '1' else 'false' }}\n";
/// Settings that already agree with the fixed answer.
const SIZE: &str = "sgx.enclave_size = '512M'\n";
const THREADS: &str = "sgx.max_threads = 12\n";

#[track_caller]
fn edited(text: &str) -> String {
    edit(Gramine, text, &proposal(false)).text
}

/// What to pass in for `text`, which must need no edit.
#[track_caller]
fn answers(text: &str, proposal: &Proposal) -> Vec<(Route, String)> {
    let edit = edit(Gramine, text, proposal);
    assert_eq!(edit.text, text);
    edit.outside.into_iter().map(|outside| (outside.route, outside.argument)).collect()
}

#[test]
fn each_branch_gets_its_own_answer_and_the_condition_stays() {
    let old = sample(Gramine);
    let threads = old.replace("{{ '1' if", "{{ '6' if").replace("'32'", "'12'");
    assert_eq!(edited(old), threads.replace("\"2G\"", "\"512M\""));
    assert_eq!(edit(Gramine, old, &proposal(true)).text, edited(old));
    let without_dynamic = edit(Gramine, old, &FIXED.into()).text;
    assert_eq!(without_dynamic, old.replace("'32'", "'12'").replace("\"2G\"", "\"512M\""));
}

#[test]
fn a_value_for_both_sides_is_enough_without_edmm() {
    let edit = edit(Gramine, &format!("{SWITCH}sgx.max_threads = 1\n"), &proposal(true));
    assert!(edit.text.contains(THREADS), "{}", edit.text);
    assert_eq!(edit.problems[0].id, "shared-value");
}

#[test]
fn a_new_key_borrows_the_template_s_condition() {
    let added = "sgx.max_threads = {{ '6' if e == '1' else '12' }}\n";
    assert_eq!(edited(&format!("{SWITCH}{SIZE}")), format!("{SWITCH}{SIZE}{added}"));
}

#[test]
fn a_key_that_one_branch_has_is_added_only_to_the_others() {
    let old = format!("{SIZE}{{% if e %}}\nsgx.edmm_enable = true\nsgx.max_threads = 6\n");
    let with_else = format!("{old}{{% else %}}\nsgx.edmm_enable = false\n");
    assert_eq!(
        edited(&format!("{with_else}{{% endif %}}")),
        format!("{with_else}{THREADS}{{% endif %}}")
    );
    let guarded = format!("{SIZE}{{% if not (e) %}}\n{THREADS}{{% endif %}}\n");
    let old = old + "{% endif %}";
    assert_eq!(edited(&old), old.replace(SIZE, &guarded));
}

#[test]
fn a_new_key_stays_out_of_other_conditions_and_loops() {
    let rest = "{% if d %}\nsgx.debug = true\n{% endif %}\n{% for x in y %}\nsgx.isvsvn = 1\n{% endfor %}\n";
    assert_eq!(edited(&format!("{SIZE}{rest}")), format!("{SIZE}{THREADS}{rest}"));
}

#[test]
fn a_key_for_one_branch_stays_out_of_an_unrelated_condition() {
    let old = format!(
        "{SIZE}{{% if not e %}}\n{THREADS}{{% endif %}}\n\
         {{% if not quiet %}}\nsgx.debug = true\n{{% endif %}}\n"
    );
    let guarded = format!("{SIZE}{{% if e %}}\n{THREADS}{{% endif %}}\n");
    assert_eq!(edited(&old), old.replace(SIZE, &guarded));
}

#[test]
fn comments_of_either_kind_are_not_read() {
    let comments = "{#\nsgx.max_threads = 1\n#}\n#sgx.max_threads = 2\n";
    assert_eq!(edited(&format!("{comments}{SIZE}")), format!("{comments}{SIZE}{THREADS}"));
}

#[test]
fn a_variable_is_edited_where_it_is_set_unless_it_has_other_uses() {
    let old = format!("{{% set n = 3 %}}\n{SIZE}sgx.max_threads = {{{{ n }}}}\n");
    assert_eq!(edited(&old), old.replace('3', "12"));
    let shared = old + "sgx.debug = {{ 'true' if n > 4 else 'false' }}";
    assert!(refusal(Gramine, &shared, &proposal(false)).starts_with("line 3: cannot edit safely"));
}

#[test]
fn conditions_that_matter_only_together_are_found() {
    let old = format!(
        "{{% if a %}}{{% set n = 3 %}}{{% else %}}{{% set n = 4 %}}{{% endif %}}\n\
         {SIZE}sgx.max_threads = {{{{ n if b else 7 }}}}\n"
    );
    assert_eq!(edited(&old), old.replace(['3', '4', '7'], "12"));
}

#[test]
fn a_value_from_outside_is_answered_and_left() {
    let cases = [
        ("{{ size }}", Route::Define, "-Dsize=512M"),
        ("{{ size | default('1G') }}", Route::Define, "-Dsize=512M"),
        ("{% raw %}{{ size }}{% endraw %}", Route::Define, "-Dsize=512M"),
        ("{{ env.get('SIZE', '1G') }}", Route::Environment, "SIZE=512M"),
        ("{{ size }}G", Route::Elsewhere, "sgx.enclave_size = \"512M\""),
        ("{{ '{{ size }}' }}", Route::Elsewhere, "sgx.enclave_size = \"512M\""),
    ];
    for (value, route, argument) in cases {
        let text = format!("{THREADS}sgx.enclave_size = \"{value}\"\n");
        assert_eq!(answers(&text, &proposal(false)), [(route, argument.into())], "{value}");
    }
}

#[test]
fn a_switch_from_outside_follows_the_recommendation() {
    let text = format!("sgx.edmm_enable = {{{{ edmm }}}}\n{THREADS}sgx.enclave_size = '512M'");
    assert_eq!(answers(&text, &proposal(true)), [(Route::Define, "-Dedmm=true".into())]);
}

#[test]
fn nothing_is_added_that_another_template_may_set() {
    let child = format!("{{% extends 'base' %}}\n{{% block a %}}\n{SIZE}{{% endblock %}}\n");
    for text in [child, format!("{SIZE}{{% include 'more' %}}"), format!("{SIZE}{{{{ more }}}}\n")]
    {
        assert!(
            answers(&text, &proposal(false)).contains(&(Route::Elsewhere, THREADS.trim().into()))
        );
    }
    let list = format!("{SIZE}sgx.trusted_files = [\n{{{{ more }}}}\n]\n");
    assert_eq!(edited(&list), list.replace(SIZE, &format!("{SIZE}{THREADS}")));
}

#[test]
fn a_variable_is_replaced_added_or_left_to_the_host() {
    let manifest = |line: &str| format!("{SIZE}{THREADS}[loader.env]\n{line}\n");
    let proposal = with_variable("A", "b c");
    for (old, new) in [
        ("A = 'x'", "A = 'b c'"),
        ("A.value = \"\"", "A.value = \"b c\""),
        ("a = ''", "a = ''\nA = \"b c\""),
    ] {
        assert_eq!(edit(Gramine, &manifest(old), &proposal).text, manifest(new));
    }
    let passed = manifest("A = { passthrough = true }");
    assert_eq!(answers(&passed, &proposal), [(Route::Host, "A='b c'".into())]);

    let partly = edit(Gramine, &manifest("{% if x == 'y' %}A = ''{% endif %}"), &proposal).text;
    for x in ["y", "n"] {
        assert_eq!(render(&partly, &[("x", x)]).unwrap()["loader.env.A"], "b c");
    }
}
