//! Looks up a name that a user typed, and says what may have been meant.

use anyhow::{Error, Result, anyhow};

/// The entry for `name` in `table`, whose names are each a `what`.
pub fn look_up<T: Copy>(what: &str, name: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(known, _)| *known == name);
    found.map(|&(_, value)| value).ok_or_else(|| unknown(what, name, table.iter().map(|row| row.0)))
}

/// Says that there is no such `what`, and offers the nearest of the `known`, or else all.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let known: Vec<_> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&lower, &other.to_lowercase());
    let is_near = |other: &&str| distance(other) <= (other.len() / 3).clamp(1, 3);
    let advice = match known.iter().copied().filter(is_near).min_by_key(|other| distance(other)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the choices are: {}", known.join(", ")),
    };
    anyhow!("unknown {what} `{}`; {advice}", name.escape_debug())
}
