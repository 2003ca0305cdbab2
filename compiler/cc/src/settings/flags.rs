//! The `-fringfort-` flags.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::draft::Draft;
use super::names::look_up;
use super::store::{FILE, PAGED};
use super::{Reader, Settings, config};

const CONFIG: &str = "-fringfort-config";

#[derive(Clone, Copy)]
enum Action {
    Switch(fn(&mut Draft)),
    /// With an example of the value.
    Value(&'static str, fn(&mut Draft, &str) -> Result<()>),
}

const FLAGS: &[(&str, Action)] = &[
    // The file has been read before any flag is applied.
    (CONFIG, Action::Value("ringfort.toml", |_, _| Ok(()))),
    ("-fringfort-disable", Action::Value("loops,tlb", Draft::disable)),
    ("-fringfort-files", Action::Value("'*.db'", |draft, text| draft.add_pattern(FILE, text))),
    ("-fringfort-freestanding", Action::Switch(|draft| draft.settings.freestanding = true)),
    ("-fringfort-heap", Action::Value(PAGED, Draft::add_heap_rule)),
    ("-fringfort-lock-options", Action::Switch(|draft| draft.policy().options_locked = true)),
    ("-fringfort-options", Action::Value("cache=64M", Draft::add_options)),
    (
        "-fringfort-page-size",
        Action::Value("16K", |draft, size| draft.store(PAGED)?.set_page_size(size)),
    ),
    ("-fringfort-report", Action::Value("all", Draft::set_report)),
    (
        "-fringfort-summaries",
        Action::Value("FILE", |draft, path| draft.add_summaries(path.as_ref())),
    ),
];

pub fn read(flags: &[OsString], read: Reader) -> Result<Settings> {
    let flags = flags.iter().map(|flag| {
        flag.to_str().with_context(|| format!("{}: the flag is not UTF-8", flag.display()))
    });
    let flags = flags.collect::<Result<Vec<_>>>()?;

    let mut draft = Draft::new(read);
    if let Some(path) = config_file(&flags)? {
        config::read(&mut draft, path)?;
    }
    for flag in flags {
        let (name, value) = flag.split_once('=').map_or((flag, None), |(n, v)| (n, Some(v)));
        let action = look_up("flag", name, FLAGS)?;
        apply(&mut draft, action, name, value).with_context(|| flag.to_owned())?;
    }
    Ok(draft.settings)
}

fn apply(draft: &mut Draft, action: Action, name: &str, value: Option<&str>) -> Result<()> {
    match (action, value) {
        (Action::Switch(set), None) => set(draft),
        (Action::Switch(_), Some(_)) => bail!("this flag takes no value"),
        (Action::Value(example, _), None | Some("")) => {
            bail!("expected a value, as in {name}={example}")
        }
        (Action::Value(_, set), Some(value)) => set(draft, value)?,
    }
    Ok(())
}

fn config_file<'a>(flags: &[&'a str]) -> Result<Option<&'a Path>> {
    let values = flags.iter().filter_map(|flag| flag.strip_prefix(CONFIG)?.strip_prefix('='));
    let mut paths = values.filter(|value| !value.is_empty()).map(Path::new);
    let Some(first) = paths.next() else { return Ok(None) };
    for other in paths {
        let real = [first, other].map(|path| path.canonicalize().unwrap_or_else(|_| path.into()));
        let (first, other) = (first.display(), other.display());
        ensure!(real[0] == real[1], "there are two config files, {first} and {other}; give one");
    }
    Ok(Some(first))
}
