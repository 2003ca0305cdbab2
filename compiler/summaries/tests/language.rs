//! What a line of the language means, and how a wrong one is refused.

use ringfort_edge::recipe::{Action, Factor, Length, Step};
use ringfort_summaries::Summaries;
use serde_json::{Value, json};

fn of(text: &str) -> Value {
    let mut summaries = Summaries::default();
    summaries.add(text).unwrap();
    serde_json::to_value(summaries).unwrap()
}

fn steps(summary: &Value) -> Vec<Step> {
    let bytes: Vec<u8> = serde_json::from_value(summary["recipe"].clone()).unwrap();
    let (steps, rest) = bytes[1..].as_chunks();
    assert_eq!((steps.len(), rest.len()), (bytes[0].into(), 0));
    steps.iter().map(|step| Step::decode(step).unwrap()).collect()
}

#[test]
fn a_signature_gives_the_arguments_and_the_flows() {
    let all = of("parse(string s, out[8] -> s, _, cookie, retained, plain, strings) -> s");
    let reach = json!(["shallow", "shallow", "ignored", "ignored", "retained", "plain", "deep"]);
    assert_eq!(all["parse"]["arguments"], reach);
    let flows = all["parse"]["flows"].as_array().unwrap();
    for flow in [["*1", "0"], ["*1", "wire"], ["outside", "3"], ["outside", "4"], ["ret", "0"]] {
        assert!(flows.contains(&json!(flow)), "{flow:?}");
    }
}

#[test]
fn lengths_are_products_of_constants_sizes_and_parameters() {
    let all = of("struct point = 0x10\nf(out[result of n*m*point*2], n, m, in[4K])");
    let [first, second] = steps(&all["f"])[..] else { panic!() };
    let factors = [Factor::Argument(1), Factor::Argument(2)];
    assert_eq!((first.action, first.length), (Action::FillToResult, Length { factors, scale: 32 }));
    assert_eq!((second.action, second.length), (Action::Read, Length::constant(4096)));
}

#[test]
fn built_in_sizes_hold_everywhere_and_a_users_only_in_their_text() {
    let mut summaries = Summaries::default();
    summaries.add("mine = 3\nf(in[mine*timespec])").unwrap();
    summaries.add("g(in[mine])").unwrap_err();
    let all = serde_json::to_value(summaries).unwrap();
    assert_eq!(steps(&all["f"])[0].length, Length::constant(48));
}

#[test]
fn a_length_behind_a_pointer_is_lent_before_its_buffer() {
    let [length, buffer] = steps(&of("f(out[*n], inout[4] n)")["f"])[..] else { panic!() };
    assert_eq!((length.argument, buffer.action), (1, Action::FillToLength));
    assert_eq!(buffer.length.factors[0], Factor::Behind32(1));
}

#[test]
fn a_function_that_reads_through_nothing_has_no_recipe() {
    assert_eq!(
        of("f g(_)"),
        json!({"f": {"arguments": ["ignored"]}, "g": {"arguments": ["ignored"]}})
    );
}

#[test]
fn a_variadic_function_finds_its_twin() {
    let all = of("log_vprintf(_, printf, va_list)\nlog_printf(_, printf, ...)");
    assert_eq!(
        (&all["log_printf"]["va"], &all["log_printf"]["rest"]),
        (&json!("log_vprintf"), &json!("shallow"))
    );
}

#[test]
fn text_may_be_typed_as_editors_leave_it() {
    let untidy = "\u{feff}# é\r\n\r\n\t f ( in [ 1kb ] , string... ) ;  # why\r\n";
    assert_eq!(of(untidy), of("f(in[1024], string ...)"));
}

#[test]
fn a_users_summary_replaces_a_built_in_one_and_a_refused_text_changes_nothing() {
    let mut summaries = Summaries::built_in(true);
    summaries.add("puts(plain)\nmine(out[timespec])").unwrap();
    summaries.add("fputs(plain)\nwrong").unwrap_err();
    let all = serde_json::to_value(summaries).unwrap();
    assert_eq!(all["puts"], json!({"arguments": ["plain"]}));
    assert_eq!(all["fputs"]["replace"], "__ringfort_fputs");
}

#[test]
fn a_wrong_line_is_named_with_its_fault() {
    for (line, fault) in [
        ("f", "expected `(`, but the line ends"),
        ("f(string", "expected `,` or `)`"),
        ("f(_,)", "expected a parameter"),
        ("int f(_)", "no C types"),
        ("f(const char *s)", "`const` is none of in, out"),
        ("f(strng)", "`strng` is not a kind"),
        ("f(String s)", "`String` is none of"),
        ("f(in)", "parameter 1: a buffer needs its length"),
        ("f(in[n])", "`n` is neither a parameter nor a size"),
        ("f(in[4294967296])", "below 4 GiB"),
        ("f(in[1M*1M])", "below 4 GiB"),
        ("f(in[a*b*c], a, b, c)", "at most two parameters"),
        ("f(in[n], inout[4] n)", "write `*n`"),
        ("f(in[*n], inout[2] n)", "4 or 8 bytes"),
        ("f(in[*n] n)", "4 or 8 bytes"),
        ("f(in[result of n], n)", "only an `out[..]` buffer"),
        ("f(out string)", "a string is"),
        ("f(iovec[n], n)", "a vector is"),
        ("f(string s, string s)", "two parameters are called `s`"),
        ("f(string) -> s", "no parameter is called `s`"),
        ("f(string) -> new", "no parameter is called `new`"),
        ("f(string s, in[8] -> s)", "can hold pointers"),
        ("f(strings s) -> s", "must name a buffer or a string"),
        ("f(printf)", "needs `...` or `va_list`"),
        ("f(va_list)", "needs a `printf` or `scanf` format"),
        ("f(..., _)", "`...` must come last"),
        ("f(in[4] ...)", "`...` may only follow"),
        ("f(out cookie)", "neither a direction nor a length"),
        ("f(string); via puts", "expected the end of the line, but found `via`"),
        ("f(_) \u{1b}", "found `\\u{1b}`"),
        ("first(_)", "`first` already has a summary"),
        ("size = big", "expected a size in bytes"),
    ] {
        let error =
            Summaries::default().add(&format!("first()\n\n{line}")).unwrap_err().to_string();
        assert!(error.starts_with("line 3: ") && error.contains(fault), "{line}: {error}");
    }
}
