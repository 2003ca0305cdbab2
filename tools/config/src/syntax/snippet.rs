//! Settings on their own, ready to paste into a file.

use super::Syntax;

/// A dotted key and its value as it stands in a file.
type Setting<'a> = (&'a str, String);

impl Syntax {
    /// Writes `settings`, in which the keys of one table are adjacent.
    pub fn snippet(self, settings: &[Setting]) -> String {
        let tables = settings.chunk_by(|a, b| split(a).0 == split(b).0);
        let text = match self {
            Self::Manifest => join(settings, "\n", |(key, value)| format!("{key} = {value}")),
            Self::Lines => join(settings, "\n", |(key, value)| format!("{key}={value}")),
            Self::Xml => join(settings, "\n", |(key, value)| format!("<{key}>{value}</{key}>")),
            Self::Cargo => join(tables, "\n\n", |table| {
                let line = |setting: &Setting| format!("{} = {}", split(setting).1, setting.1);
                format!("[{}]\n{}", split(&table[0]).0, join(table, "\n", line))
            }),
            Self::Json => join(tables, ",\n", |table| {
                let member = |setting: &Setting| format!("\"{}\": {}", split(setting).1, setting.1);
                match split(&table[0]).0 {
                    "" => join(table, ",\n", member),
                    name => format!("\"{name}\": {{\n    {}\n}}", join(table, ",\n    ", member)),
                }
            }),
        };
        text + "\n"
    }
}

/// The setting's table, and its name in there.
fn split<'a>((key, _): &Setting<'a>) -> (&'a str, &'a str) {
    key.rsplit_once('.').unwrap_or(("", key))
}

fn join<T>(
    items: impl IntoIterator<Item = T>,
    between: &str,
    show: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(between)
}
