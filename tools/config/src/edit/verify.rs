//! What an edit must pass before anyone sees it. Each check reads the new text afresh, and trusts
//! nothing that the splices meant to do.

use super::preload::ours;
use super::step::Step;
use crate::preload::{MOUNTS, TRUSTED_FILES};
use crate::side::Side;
use crate::sides::Sides;
use crate::syntax::{Entry, within};
use crate::{Error, Problem, Severity};

/// Restates a failure to read the new text.
pub fn unreadable(error: Error) -> Error {
    match error {
        Error::Syntax { line, cause } => {
            Error::Unsafe { line: Some(line), cause: format!("the result would have {cause}") }
        }
        other => other,
    }
}

/// On every side, all values but the `touched` ones are as they were.
pub fn nothing_else_changed(
    before: &Sides,
    after: &Sides,
    touched: &[String],
) -> Result<(), Error> {
    for (old, new) in before.all.iter().zip(&after.all) {
        let (mut olds, mut news) = (untouched(old, touched), untouched(new, touched));
        let (side, entry) = loop {
            match (olds.next(), news.next()) {
                (Some(a), Some(b)) if (&a.key, &a.item) == (&b.key, &b.item) => {}
                (Some(entry), _) => break (old, Some(entry)),
                (None, entry) => break (new, entry),
            }
        };
        if let Some(entry) = entry {
            let cause = format!("`{}` would change too", entry.key);
            return Err(Error::Unsafe { line: Some(side.line(entry)), cause });
        }
    }
    Ok(())
}

/// Sorted by key, because a new dotted key can change the order in which tables are listed.
fn untouched<'a>(side: &'a Side, touched: &[String]) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let related = |key: &str| touched.iter().any(|other| within(key, other) || within(other, key));
    let mut entries: Vec<_> = side.entries.iter().filter(|entry| !related(&entry.key)).collect();
    entries.sort_by_key(|entry| &entry.key);
    entries.into_iter()
}

/// On every side, the other mounts and trusted files are as they were, and the library is in each
/// list at most once more.
pub fn lists_are_kept(before: &Sides, after: &Sides) -> Result<(), Error> {
    for key in [MOUNTS, TRUSTED_FILES] {
        let split = |side: &Side| {
            let (library, others): (Vec<_>, Vec<_>) =
                side.list(key).into_iter().partition(|element| ours(element, key).is_some());
            let strings = others.into_iter().flat_map(|element| element.strings);
            (library.len().max(1), strings.map(|entry| entry.item).collect::<Vec<_>>())
        };
        let mut sides = before.all.iter().zip(&after.all);
        if let Some((old, _)) = sides.find(|(old, new)| split(old) != split(new)) {
            let cause = format!("other elements of `{key}` would change too");
            return Err(Error::Unsafe { line: old.find(key).map(|list| old.line(list)), cause });
        }
    }
    Ok(())
}

/// A second edit, whose `steps` these are, would change nothing. So every goal has been met.
pub fn nothing_remains(before: &Sides, steps: &[Step]) -> Result<(), Error> {
    let Some(key) = steps.iter().find_map(|step| step.touched.first()) else { return Ok(()) };
    let line = before.all.iter().find_map(|side| Some(side.line(side.find(key)?)));
    Err(Error::Unsafe { line, cause: format!("`{key}` would not read back with its new value") })
}

/// The runtime has no new reason to refuse the file.
pub fn no_new_errors(before: &[Problem], after: &[Problem]) -> Result<(), Error> {
    let is_error = |problem: &&Problem| problem.severity == Severity::Error;
    let is_new = |new: &&Problem| before.iter().filter(is_error).all(|old| old.id != new.id);
    match after.iter().filter(is_error).find(is_new) {
        Some(new) => {
            Err(Error::Unsafe { line: new.line, cause: format!("afterwards, {}", new.message) })
        }
        None => Ok(()),
    }
}
