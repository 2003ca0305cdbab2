//! Samples, proposals, and a renderer that shares no logic with the crate's own.

use std::collections::BTreeMap;

use minijinja::{Environment, Value};
use ringfort_base::Pages;
use ringfort_config::{Config, Edit, Limits, Preload, Proposal, Runtime};
use ringfort_pages::Policy;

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
    Proposal { fixed: FIXED, dynamic: Some(DYNAMIC), edmm, ..FIXED.into() }
}

/// The library's file on the host, and its place in the enclave.
pub const LIBRARY: &str = "/opt/ringfort/libringfort-preload.so";
pub const MOUNT: &str = "/libringfort-preload.so";

pub fn with_library(library: &str) -> Proposal {
    let preload = Preload { library: library.into(), policy: Policy::AUTO };
    Proposal { preload: Some(preload), ..proposal(true) }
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
    } else if let Some(elements) = elements(item) {
        values.insert(key.into(), elements.join("\n"));
    } else {
        let value = item.as_str().unwrap_or_else(|| &text[item.span().unwrap()]);
        values.insert(key.into(), value.into());
    }
}

/// Each element of a list as its values, a space apart.
fn elements(item: &toml_edit::Item) -> Option<Vec<String>> {
    let text = |value: &toml_edit::Value| value.as_str().unwrap_or("?").to_owned();
    let element = |value: &toml_edit::Value| match value.as_inline_table() {
        Some(table) => table.iter().map(|(_, field)| text(field)).collect::<Vec<_>>().join(" "),
        None => text(value),
    };
    Some(item.clone().into_value().ok()?.as_array()?.iter().map(element).collect())
}

/// Asserts that a real rendering loads the library last, from a file that is mounted and trusted
/// once, and that all the others are as they were `before`.
#[track_caller]
pub fn gained_library(
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
    library: &str,
) {
    let list = |values: &BTreeMap<String, String>, key: &str, between: &[char]| -> Vec<String> {
        let text = values.get(key).or(values.get(&format!("{key}.value")));
        let parts = text.into_iter().flat_map(|text| text.split(between));
        parts.filter(|part| !part.is_empty()).map(Into::into).collect()
    };
    let [mut old, new] = [before, after].map(|it| list(it, "loader.env.LD_PRELOAD", &[' ', ':']));
    old.push(MOUNT.into());
    assert_eq!(new, old);
    assert_eq!(list(after, "loader.env.RINGFORT_POLICY", &[]), ["auto"]);
    for (key, added) in [
        ("fs.mounts", format!("{MOUNT} file:{library}")),
        ("sgx.trusted_files", format!("file:{library}")),
    ] {
        let [old, new] = [before, after].map(|values| list(values, key, &['\n']));
        let (ours, others): (Vec<_>, Vec<_>) = new.into_iter().partition(|it| *it == added);
        assert_eq!((ours.len(), others), (1, old), "{key}");
    }
}
