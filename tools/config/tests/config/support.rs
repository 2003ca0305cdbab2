//! Samples, proposals, and a renderer that shares no logic with the crate's own.

use std::collections::BTreeMap;

use minijinja::{Environment, Value};
use ringfort_base::Pages;
use ringfort_config::{Config, Edit, Limits, Proposal, Runtime};

pub fn sample(runtime: Runtime) -> &'static str {
    match runtime {
        Runtime::Gramine => include_str!("../samples/app.manifest.template"),
        Runtime::SgxSdk => include_str!("../samples/Enclave.config.xml"),
        Runtime::Occlum => include_str!("../samples/Occlum.json"),
        Runtime::OpenEnclave => include_str!("../samples/enclave.conf"),
        Runtime::Ego => include_str!("../samples/enclave.json"),
        Runtime::Fortanix => include_str!("../samples/fortanix.toml"),
    }
}

/// 512M and 12 threads. The stack is Gramine's and the SDK's default.
pub const FIXED: Limits = Limits::fixed(Pages::mib(512), 12, Pages(64));
/// 1G, of which 64M is static, and 6 threads.
pub const DYNAMIC: Limits = Limits {
    edmm: true,
    static_memory: Pages::mib(64),
    ..Limits::fixed(Pages::mib(1024), 6, Pages(64))
};

pub fn proposal(edmm: bool) -> Proposal {
    Proposal { fixed: FIXED, dynamic: Some(DYNAMIC), edmm, environment: Vec::new() }
}

pub fn with_variable(name: &str, value: &str) -> Proposal {
    Proposal { environment: vec![(name.into(), value.into())], ..proposal(false) }
}

#[track_caller]
pub fn config(runtime: Runtime, text: &str) -> Config {
    Config::parse("config", text.as_bytes(), Some(runtime)).unwrap()
}

/// Edits `text`, and asserts that a second edit changes nothing.
#[track_caller]
pub fn edit(runtime: Runtime, text: &str, proposal: &Proposal) -> Edit {
    let first = config(runtime, text).edit(proposal).unwrap();
    let second = config(runtime, &first.text).edit(proposal).unwrap();
    assert_eq!((second.changed(), &*second.diff), (false, ""));
    first
}

#[track_caller]
pub fn refusal(runtime: Runtime, text: &str, proposal: &Proposal) -> String {
    config(runtime, text).edit(proposal).unwrap_err().to_string()
}

pub fn xml(body: &str) -> String {
    format!("<EnclaveConfiguration>\n{body}</EnclaveConfiguration>\n")
}

/// Renders a template for real. The `given` values serve as both defines and environment, and any
/// other name is "1". Gives each value of the TOML by its dotted key.
pub fn render(template: &str, given: &[(&str, &str)]) -> Option<BTreeMap<String, String>> {
    let mut jinja = Environment::new();
    jinja.set_keep_trailing_newline(true);
    jinja.set_unknown_method_callback(|_, object, method, arguments| match (method, arguments) {
        ("get", [name, default]) => Ok(Some(object.get_item(name)?)
            .filter(|value| !value.is_undefined())
            .unwrap_or(default.clone())),
        ("get_sys_path", _) => Ok(["/a", "/b"].into_iter().collect()),
        _ => Ok("/path".into()),
    });
    let template = jinja.template_from_str(template).ok()?;
    let mut context: BTreeMap<_, Value> =
        template.undeclared_variables(false).into_iter().map(|name| (name, "1".into())).collect();
    context.extend(given.iter().map(|&(name, value)| (name.into(), value.into())));
    context.insert("env".into(), given.iter().copied().collect());
    let text = template.render(context).ok()?;
    let mut values = BTreeMap::new();
    flatten("", toml_edit::Document::parse(&*text).ok()?.as_item(), &text, &mut values);
    Some(values)
}

fn flatten(key: &str, item: &toml_edit::Item, text: &str, values: &mut BTreeMap<String, String>) {
    if let Some(table) = item.as_table_like() {
        for (name, item) in table.iter() {
            flatten(format!("{key}.{name}").trim_start_matches('.'), item, text, values);
        }
    } else {
        let value = item.as_str().unwrap_or_else(|| &text[item.span().unwrap()]);
        values.insert(key.into(), value.into());
    }
}
