//! The config file. Every message about it starts with its name and a line.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use ringfort_runtime::options;
use toml_edit::{Document, Item, Key, TableLike, Value};

use super::draft::Draft;
use super::names::{look_up, unknown};
use super::store::{FILE, KINDS, Kind};
use super::{Code, Store, stack};

const KEYS: [&str; 9] = [
    "heap",
    "files",
    "options",
    "lock_options",
    "freestanding",
    "summaries",
    "report",
    "disable",
    "stores",
];
const STORE_KEYS: [&str; 9] =
    ["kind", "page_size", "cache", "prefetch", "cipher", "over", "algorithm", "stash", "files"];
/// The further keys of a store whose code the user supplies.
const CODE_KEYS: [&str; 6] = ["settings", "sources", "cflags", "objects", "libraries", "crate"];

const ALGORITHMS: &[(&str, &str)] = &[("circuit", "circuit"), ("path", "path")];
/// Less than either algorithm needs. Only a test of overflow wants that.
const STASH_SIZES: RangeInclusive<u32> = 1..=32;

pub fn read(draft: &mut Draft, path: &Path) -> Result<()> {
    let text = draft.text_of(path)?;
    let file = File { path, text: &text };
    let document = Document::parse(&text)
        .map_err(|error| anyhow!("{}: {}", file.place(error.span()), error.message().trim_end()))?;
    let entries = file.entries(document.as_table());

    // Heap rules name stores, wherever in the file those are defined.
    if let Some(stores) = entries.iter().find(|entry| entry.name() == "stores") {
        let definitions = stores.table()?;
        definitions.iter().try_for_each(|definition| define_store(draft, definition))?;
        definitions.iter().try_for_each(|definition| check_stack(draft, definition))?;
    }
    entries.iter().try_for_each(|entry| set(draft, entry))
}

fn set(draft: &mut Draft, entry: &Entry) -> Result<()> {
    let folder = entry.file.folder();
    match entry.name() {
        "heap" => entry.each(|rule| draft.add_heap_rule(rule)),
        "files" => entry.each(|pattern| draft.add_pattern(FILE, pattern)),
        "options" => entry.text(|text| draft.add_options(text)),
        "lock_options" => entry.switch().map(|on| draft.policy().options_locked = on),
        "freestanding" => entry.switch().map(|on| draft.settings.freestanding = on),
        "summaries" => entry.each(|path| draft.add_summaries(&folder.join(path))),
        "report" => entry.text(|name| draft.set_report(name)),
        "disable" => entry.each(|list| draft.disable(list)),
        "stores" => Ok(()),
        name if STORE_KEYS.contains(&name) || CODE_KEYS.contains(&name) => {
            Err(entry.fault(anyhow!("this key belongs in a store's table, such as [stores.paged]")))
        }
        name => Err(unknown("key", name, KEYS).context(entry.place())),
    }
}

fn define_store(draft: &mut Draft, definition: &Entry) -> Result<()> {
    let (name, entries) = (definition.name(), definition.table()?);
    entries.iter().try_for_each(check_store_key)?;
    let stated = entries.iter().find(|entry| entry.name() == "kind");
    let stated = stated.map(|entry| entry.text(kind_named)).transpose()?;
    let kind = kind_of(name, stated).map_err(|error| definition.fault(error))?;

    let mut store = Store::new(name, kind);
    let mut code = Code {
        store: name.into(),
        symbol: store.format.as_ref().unwrap_or(&store.symbol).clone(),
        folder: definition.file.folder().into(),
        ..Code::default()
    };
    let mut own_options = Vec::new();
    let mut stash = None;
    for entry in &entries {
        match entry.name() {
            key if !kind.takes(key) => {
                let kinds = KINDS.iter().filter(|row| row.1.takes(key)).map(|row| row.0);
                let kinds = kinds.collect::<Vec<_>>().join("` or `");
                return Err(entry.fault(anyhow!("only a store of kind `{kinds}` has this key")));
            }
            "kind" => {}
            "over" => store.over = Some(entry.text(|lower| Ok(lower.trim().into()))?),
            "algorithm" => store.settings = entry.text(algorithm_named)?.into(),
            "stash" => stash = Some(entry.scalar(stash_size)?),
            "files" => entry.each(|pattern| draft.add_pattern(name, pattern))?,
            "page_size" => entry.scalar(|size| store.set_page_size(size))?,
            key @ ("cache" | "prefetch" | "cipher") => {
                own_options.push(entry.scalar(|value| store_option(key, value))?);
            }
            "settings" => store.settings = entry.text(|text| Ok(text.into()))?,
            "sources" => code.sources = entry.each(|path| Ok(path.into()))?,
            "cflags" => code.cflags = entry.each(|flag| Ok(flag.into()))?,
            "objects" => code.objects = entry.each(|path| Ok(path.into()))?,
            "libraries" => code.libraries = entry.each(library)?,
            _ => code.rust_crate = Some(entry.text(|path| Ok(path.into()))?),
        }
    }
    if let Some(blocks) = stash {
        store.settings = format!("{} {blocks}", store.settings);
    }
    if store.oblivious && store.over.is_none() && !own_options.is_empty() {
        return Err(definition.fault(anyhow!(
            "an ORAM has no cache, which would reveal its accesses; `cache`, `prefetch` and \
             `cipher` are for the store beneath one, as in oram_paged"
        )));
    }
    own_options.sort();
    store.options = own_options.join(",");
    draft.define(store);
    if kind.is_users() {
        draft.settings.code.push(code);
    }
    Ok(())
}

/// A store may be stacked on one that is defined further down, so this waits until all are.
fn check_stack(draft: &mut Draft, definition: &Entry) -> Result<()> {
    let stores = &draft.policy().stores;
    let entries = definition.table()?;
    let blamed = entries.iter().find(|entry| entry.name() == "over").unwrap_or(definition);
    let mut named = stores.iter().filter(|store| store.name == definition.name());
    named.try_for_each(|top| stack::check(stores, top)).map_err(|error| blamed.fault(error))
}

fn algorithm_named(name: &str) -> Result<&'static str> {
    look_up("algorithm", &name.trim().to_lowercase(), ALGORITHMS)
}

fn stash_size(text: &str) -> Result<u32> {
    let blocks = text.trim().parse().ok().filter(|blocks| STASH_SIZES.contains(blocks));
    blocks.with_context(|| format!("expected a number of blocks from 1 to {}", STASH_SIZES.end()))
}

fn check_store_key(entry: &Entry) -> Result<()> {
    let known = STORE_KEYS.into_iter().chain(CODE_KEYS);
    match entry.name() {
        name if known.clone().any(|key| key == name) => Ok(()),
        name if KEYS.contains(&name) => {
            Err(entry.fault(anyhow!("this key belongs at the top of the file, before any table")))
        }
        name => Err(unknown("key", name, known).context(entry.place())),
    }
}

fn kind_named(name: &str) -> Result<Kind> {
    look_up("kind of store", &name.trim().to_lowercase(), KINDS)
}

/// The kind of the store that a table defines or adjusts.
fn kind_of(name: &str, stated: Option<Kind>) -> Result<Kind> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_word && name.starts_with(|c: char| !c.is_ascii_digit()),
        "a store's name is a C identifier: letters, digits and underscores"
    );
    let built_in = KINDS.iter().find(|row| row.0 == name && !row.1.is_users()).map(|row| row.1);
    match (built_in, stated) {
        (Some(own), Some(other)) if own != other => bail!("this is a built-in store's name"),
        (Some(kind), _) | (_, Some(kind)) => Ok(kind),
        (None, None) => {
            let kinds: Vec<_> = KINDS.iter().map(|row| row.0).collect();
            bail!("no built-in store has this name, so it needs a `kind`: {}", kinds.join(", "))
        }
    }
}

fn store_option(key: &str, value: &str) -> Result<String> {
    ensure!(!value.contains(','), "expected one value, without commas");
    let option = format!("{key}={}", value.trim());
    options::check(&option, true).map_err(|error| anyhow!("{error}"))?;
    Ok(option)
}

fn library(name: &str) -> Result<String> {
    let name = name.strip_prefix("-l").unwrap_or(name);
    ensure!(!name.is_empty(), "expected a library's name, such as \"z\"");
    Ok(name.into())
}

#[derive(Clone, Copy)]
struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> File<'a> {
    fn folder(self) -> &'a Path {
        self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
    }

    fn place(self, span: Option<Range<usize>>) -> String {
        let before = self.text.bytes().take(span.map_or(0, |span| span.start));
        format!("{}:{}", self.path.display(), before.filter(|&byte| byte == b'\n').count() + 1)
    }

    fn entries(self, table: &'a dyn TableLike) -> Vec<Entry<'a>> {
        let pairs = table.iter().filter_map(|(name, _)| table.get_key_value(name));
        pairs.map(|(key, item)| Entry { file: self, key, item }).collect()
    }
}

/// A key and its value. Each way of reading it puts the place and the key before any error.
struct Entry<'a> {
    file: File<'a>,
    key: &'a Key,
    item: &'a Item,
}

impl<'a> Entry<'a> {
    fn name(&self) -> &'a str {
        self.key.get()
    }

    fn place(&self) -> String {
        self.file.place(self.key.span())
    }

    fn fault(&self, error: Error) -> Error {
        self.fault_at(self.key.span(), error)
    }

    fn fault_at(&self, span: Option<Range<usize>>, error: Error) -> Error {
        error.context(format!("{}: `{}`", self.file.place(span), self.name().escape_debug()))
    }

    fn expected(&self, what: &str) -> Error {
        self.fault(anyhow!("expected {what}, but its type is {}", self.item.type_name()))
    }

    fn table(&self) -> Result<Vec<Self>> {
        let table = self.item.as_table_like();
        Ok(self.file.entries(table.ok_or_else(|| self.expected("a table, as in [stores.paged]"))?))
    }

    fn switch(&self) -> Result<bool> {
        self.item.as_bool().ok_or_else(|| self.expected("true or false"))
    }

    fn text<T>(&self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let value = self.item.as_value().filter(|value| value.is_str());
        let value = value.ok_or_else(|| self.expected("text in quotes"))?;
        text_of(value).and_then(read).map_err(|error| self.fault(error))
    }

    /// Reads text, or a whole number as its digits.
    fn scalar<T>(&self, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        match self.item.as_integer() {
            Some(number) => read(&number.to_string()).map_err(|error| self.fault(error)),
            None => self.text(read),
        }
    }

    /// Reads one text, or each of a list.
    fn each<T, All: FromIterator<T>>(
        &self,
        mut read: impl FnMut(&str) -> Result<T>,
    ) -> Result<All> {
        let values = match self.item.as_value() {
            Some(Value::Array(list)) => list.iter().collect(),
            Some(one @ Value::String(_)) => vec![one],
            _ => return Err(self.expected("text in quotes, or a list of texts")),
        };
        let one = |value: &Value| {
            text_of(value).and_then(&mut read).map_err(|error| self.fault_at(value.span(), error))
        };
        values.into_iter().map(one).collect()
    }
}

fn text_of(value: &Value) -> Result<&str> {
    let text = value.as_str().context("expected text in quotes")?;
    ensure!(!text.contains('\0'), "the text holds a null");
    Ok(text)
}
