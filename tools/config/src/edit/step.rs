//! The splices that meet one goal, and where new entries go.

use std::collections::HashSet;
use std::ops::Range;

use super::outside::Request;
use crate::side::{Side, Site};
use crate::sides::Sides;
use crate::syntax::{Entry, Place};
use crate::{Error, Problem};

/// What one goal asks of a file, and of its owner.
#[derive(Default)]
pub struct Step {
    splices: Vec<(Range<usize>, String)>,
    /// The keys whose values the splices are meant to change.
    pub touched: Vec<String>,
    pub requests: Vec<Request>,
    pub notes: Vec<Problem>,
}

impl Step {
    /// Gives `entry` a new value: `whole` with any quotes, or `inner` without.
    pub fn replace(
        &mut self,
        side: &Side,
        entry: &Entry,
        whole: String,
        inner: String,
    ) -> Result<(), Error> {
        let refuse = |cause| Error::Unsafe { line: Some(side.line(entry)), cause };
        if side.entries.iter().filter(|other| other.key == entry.key).count() > 1 {
            return Err(refuse(format!("`{}` is set twice; remove one", entry.key)));
        }
        let splice = match side.site(entry) {
            Site::Whole(range) => (range, whole),
            Site::Quoted(range) => (range, inner),
            Site::Outside(_) | Site::Tangled => {
                let cause =
                    format!("`{}` is not a literal of its own; make it {whole} by hand", entry.key);
                return Err(refuse(cause));
            }
        };
        self.splice(&entry.key, splice);
        Ok(())
    }

    /// Adds `key` with the value `literal` on the sides `lacking` it, and on no others: at a place
    /// that only they reach, or else behind a test.
    pub fn add(
        &mut self,
        sides: &Sides,
        lacking: &[usize],
        key: &str,
        literal: &str,
    ) -> Result<(), Error> {
        self.insert(sides, lacking, key, literal, |side| side.places(key))
    }

    /// As [`Self::add`], but `literal` goes in one of the `places` of each side's output, which may
    /// be inside the value of `key`.
    pub fn insert(
        &mut self,
        sides: &Sides,
        lacking: &[usize],
        key: &str,
        literal: &str,
        places: impl Fn(&Side) -> Vec<Place>,
    ) -> Result<(), Error> {
        let mut common: Option<Vec<Place>> = None;
        let mut taken = HashSet::new();
        for (index, side) in sides.all.iter().enumerate() {
            let places =
                places(side).into_iter().filter_map(|at| side.in_source(&sides.source, at));
            if !lacking.contains(&index) {
                taken.extend(places.map(|place| place.range));
            } else if let Some(common) = &mut common {
                let places: HashSet<_> = places.collect();
                common.retain(|place| places.contains(place));
            } else {
                common = Some(places.collect());
            }
        }
        let common = common.unwrap_or_default();
        let entry = |place: &Place| [&place.before, literal, &place.after].concat();
        let direct = common.iter().find(|place| !taken.contains(&place.range));
        let splice = direct.map(|place| (place.range.clone(), entry(place))).or_else(|| {
            let test = sides.test_for(lacking).filter(|test| test.portable)?;
            let place = common.iter().find(|place| place.range.is_empty())?;
            Some((place.range.clone(), guarded(&test.jinja, &entry(place))))
        });
        let splice = splice.ok_or_else(|| Error::Unsafe {
            line: sides.all.iter().find_map(|side| Some(side.line(side.find(key)?))),
            cause: format!("there is no sure place for `{key}`; give it {literal} by hand"),
        })?;
        self.splice(key, splice);
        Ok(())
    }

    fn splice(&mut self, key: &str, splice: (Range<usize>, String)) {
        if self.splices.iter().all(|(range, _)| *range != splice.0) {
            self.splices.push(splice);
            self.splices.sort_by_key(|(range, _)| (range.start, range.end));
            self.touched.push(key.into());
        }
    }

    /// The new text, unless there is nothing to change.
    pub fn apply(&self, source: &str) -> Option<String> {
        self.splices.first()?;
        let mut text = String::new();
        let mut copied = 0;
        for (range, new) in &self.splices {
            text.extend([source.get(copied..range.start).unwrap_or_default(), new]);
            copied = range.end;
        }
        Some(text + &source[copied..])
    }
}

/// The `chosen` sides, in groups that have the same `mark`.
pub fn grouped<T: PartialEq>(
    sides: &Sides,
    chosen: &[usize],
    mark: impl Fn(&Side) -> T,
) -> Vec<(T, Vec<usize>)> {
    let mut groups: Vec<(T, Vec<usize>)> = Vec::new();
    for &side in chosen {
        let mark = mark(&sides.all[side]);
        match groups.iter_mut().find(|(other, _)| *other == mark) {
            Some((_, members)) => members.push(side),
            None => groups.push((mark, vec![side])),
        }
    }
    groups
}

/// Puts a new `entry` behind a test, with the tags on lines of their own if the entry has one.
fn guarded(test: &str, entry: &str) -> String {
    let margin = &entry[..entry.len() - entry.trim_start().len()];
    format!("{margin}{{% if {test} %}}{entry}{margin}{{% endif %}}")
}
