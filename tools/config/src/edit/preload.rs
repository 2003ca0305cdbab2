//! The goals that add the preload library to a Gramine manifest.

use super::outside::Request;
use super::step::{Step, grouped};
use super::{list, variable};
use crate::environment::quote;
use crate::preload::{self, LD_PRELOAD, MOUNT, MOUNTS, NAME, POLICY, Preload, TRUSTED_FILES};
use crate::side::Side;
use crate::sides::Sides;
use crate::syntax::{Element, Entry, Place};
use crate::template::Input;
use crate::{Edmm, Error, Problem, Runtime, variants};

/// One of the four things that the library needs.
#[derive(Clone, Copy)]
pub enum Part {
    Load,
    Policy,
    Mount,
    Trust,
}

impl Part {
    pub const ALL: [Self; 4] = [Self::Load, Self::Policy, Self::Mount, Self::Trust];

    pub fn step(self, sides: &Sides, preload: &Preload) -> Result<Step, Error> {
        if sides.runtime != Runtime::Gramine {
            let cause =
                format!("the preload library is for Gramine, not {}", sides.runtime.title());
            return Err(Error::Unsafe { line: None, cause });
        }
        match self {
            Self::Load => load(sides),
            Self::Policy => variable::step(sides, POLICY, &preload.policy.to_string()),
            Self::Mount => list_file(sides, MOUNTS, preload),
            Self::Trust => list_file(sides, TRUSTED_FILES, preload),
        }
    }
}

/// The sides that should load the library. If some do, the file has decided. Otherwise they are
/// those that may have EDMM, since without it there is nothing to save.
fn wanted(sides: &Sides) -> Vec<usize> {
    let those = |test: &dyn Fn(&Side) -> bool| -> Vec<usize> {
        (0..sides.all.len()).filter(|&side| test(&sides.all[side])).collect()
    };
    let loading = those(&|side| preload::loaded(side).is_some());
    if !loading.is_empty() {
        return loading;
    }
    let branches = variants::edmm(sides) == Edmm::Conditional;
    those(&|side| !branches || sides.runtime.dialect().edmm(&side.values) != Edmm::Off)
}

/// The library goes last, so that a library which must be first still is, and an allocator that is
/// preloaded keeps `malloc`.
fn load(sides: &Sides) -> Result<Step, Error> {
    let (mut step, key) = (Step::default(), preload::key(LD_PRELOAD));
    let mut lacking = wanted(sides);
    lacking.retain(|&side| preload::loaded(&sides.all[side]).is_none());
    let start = |side: &Side| {
        let found = preload::variable(side, LD_PRELOAD)?;
        Some(side.rendering.source_near(found.entry.value.end - 1))
    };
    let literal = quote(sides.runtime, MOUNT);
    for (_, members) in grouped(sides, &lacking, |side| (start(side), side.values.partial)) {
        let side = &sides.all[members[0]];
        match preload::variable(side, LD_PRELOAD) {
            Some(found) if found.value.is_none() => {
                let cause = format!("`{key}` comes from the host; give it a value in the file");
                return Err(Error::Unsafe { line: Some(side.line(found.entry)), cause });
            }
            Some(_) => step.insert(sides, &members, &key, MOUNT, end_of_ld_preload)?,
            None if side.values.partial || side.find(&key).is_some() => {
                let literal = quote(sides.runtime, &format!("...:{MOUNT}"));
                let line = side.find(&key).map(|entry| side.line(entry));
                step.requests.push(Request::text(Input::Expression, &key, line, "", &literal));
            }
            None => step.add(sides, &members, &key, &literal)?,
        }
    }
    let hidden = |side: &Side| {
        let other = preload::other_environment(side)?;
        let alone = preload::variable(side, LD_PRELOAD)?.value == Some(MOUNT);
        let message = format!("`{key}` takes the place of any that comes through `{}`", other.key);
        alone.then(|| Problem::note("preload-overrides", Some(side.line(other)), message))
    };
    step.notes.extend(sides.all.iter().find_map(hidden));
    Ok(step)
}

/// The place before the closing quotes, with a colon unless the value is empty.
fn end_of_ld_preload(side: &Side) -> Vec<Place> {
    let Some(found) = preload::variable(side, LD_PRELOAD) else { return Vec::new() };
    let written = side.written(found.entry);
    let is_long = ["\"\"\"", "'''"].iter().any(|quotes| written.starts_with(quotes));
    let at = found.entry.value.end - if is_long { 3 } else { 1 };
    let gaps = if found.value == Some("") { &["", ":"][..] } else { &[":"] };
    gaps.iter().map(|gap| Place::new(at, (*gap).into(), "")).collect()
}

/// Puts the library's file in the list `key`, or updates the element that names it. A manifest that
/// loads it from another path has made its own arrangements, which a check looks at.
fn list_file(sides: &Sides, key: &str, preload: &Preload) -> Result<Step, Error> {
    let mut step = Step::default();
    let wanted = wanted(sides);
    let is_own = |side: &Side| preload::loaded(side).is_some_and(|(path, _)| path != MOUNT);
    if wanted.iter().any(|&side| is_own(&sides.all[side])) {
        return Ok(step);
    }
    let (uri, mut lacking) = (preload.uri(), Vec::new());
    let quoted = quote(sides.runtime, &uri);
    for (index, side) in sides.all.iter().enumerate() {
        let elements = side.list(key);
        match elements.iter().find_map(|element| Some((element, ours(element, key)?))) {
            Some((_, (old, entry))) if old == uri || !side.is_known(&entry.value) => {}
            Some((element, (_, entry))) if element.field("sha256").is_some() => {
                let cause = format!("another {NAME} is trusted by its hash; remove that element");
                return Err(Error::Unsafe { line: Some(side.line(entry)), cause });
            }
            Some((_, (_, entry))) => {
                step.replace(side, entry, quoted.clone(), quoted[1..quoted.len() - 1].into())?;
                step.touched.push(key.into());
            }
            None if key == TRUSTED_FILES && is_mounted_by_the_build(side) => {}
            None => lacking.push(index),
        }
    }
    if lacking.iter().any(|side| wanted.contains(side)) {
        let fields = [("path", quote(sides.runtime, MOUNT)), ("uri", quoted)];
        let fields = if key == MOUNTS { &fields[..] } else { &fields[1..] };
        list::add(&mut step, sides, &lacking, key, fields)?;
    }
    Ok(step)
}

/// Then the file's name is not known here, and a folder that holds it may be trusted.
fn is_mounted_by_the_build(side: &Side) -> bool {
    let is_open = |(_, entry): (&str, &Entry)| !side.is_known(&entry.value);
    side.list(MOUNTS).iter().filter_map(|mount| ours(mount, MOUNTS)).any(is_open)
}

/// The URI of `element`, if it is the library's element of the list `key`.
pub fn ours<'a>(element: &'a Element, key: &str) -> Option<(&'a str, &'a Entry)> {
    preload::uri(element).filter(|(uri, _)| match key {
        MOUNTS => element.field("path").is_some_and(|(path, _)| path == MOUNT),
        _ => preload::is_library(uri),
    })
}
