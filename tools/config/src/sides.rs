//! Chooses the sides of a config's conditions to read.
//!
//! Reading every combination would take exponential time. Only the *deciding* conditions, those
//! that make a difference to a watched key, are read in every combination. In each of those
//! contexts every other test is turned over once, which reaches every branch.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::side::{Side, Site};
use crate::syntax::{Entry, Item, Syntax, within};
use crate::template::{Assumptions, Condition, Rendering, Template, without_raw_tags};
use crate::text::Lines;
use crate::{Error, Runtime};

const MOST_SIDES: usize = 1024;
const MOST_BYTES_READ: usize = 16 << 20;
const TOO_MANY: Error = Error::TooLarge("1,024 renderings of its conditions, or 16 MiB in all");

/// A file, read on enough sides to show all that its conditions can do to the watched keys.
pub struct Sides {
    pub runtime: Runtime,
    pub source: String,
    /// The first is the side on which no condition holds.
    pub all: Vec<Side>,
    /// The conditions that make a difference, in the order of the template.
    deciding: Vec<Condition>,
    /// The template is rendered twice, and a condition may belong to either pass.
    two_passes: bool,
}

/// Jinja that tells some sides from the others.
pub struct Test {
    pub jinja: String,
    /// It may be written anywhere in the file.
    pub portable: bool,
}

impl Sides {
    /// Reads `source`, watching the dialect's keys and `more`.
    pub fn explore(runtime: Runtime, source: &str, more: &[String]) -> Result<Self, Error> {
        let flat = without_raw_tags(source);
        let mut reader = Reader::new(runtime, source, flat.as_deref())?;
        let keys = runtime.dialect().keys().iter().map(|key| key.name);
        let watched: Vec<_> = keys.chain(more.iter().map(String::as_str)).collect();

        let (mut all, deciding) = turn_each_test(&mut reader, &watched)?;
        for assumed in combinations(&deciding)? {
            if all.iter().all(|side| side.assumed != assumed) {
                all.push(reader.read(assumed)?);
            }
        }
        Ok(Self { runtime, source: source.into(), all, deciding, two_passes: flat.is_some() })
    }

    /// Reads another version of the file on the same sides, in the same order.
    pub fn reread(&self, source: String) -> Result<Self, Error> {
        let flat = without_raw_tags(&source);
        let mut reader = Reader::new(self.runtime, &source, flat.as_deref())?;
        let all = self.all.iter().map(|side| reader.read(side.assumed.clone()));
        let all = all.collect::<Result<_, _>>()?;
        drop(reader);
        Ok(Self { source, all, deciding: self.deciding.clone(), ..*self })
    }

    /// A test that passes on just the `chosen` sides, if they or the others are all that satisfy
    /// one conjunction.
    pub fn test_for(&self, chosen: &[usize]) -> Option<Test> {
        self.conjunction(chosen).or_else(|| {
            let others: Vec<_> =
                (0..self.all.len()).filter(|side| !chosen.contains(side)).collect();
            let test = self.conjunction(&others)?;
            Some(Test { jinja: format!("not ({})", test.jinja), ..test })
        })
    }

    /// When the `chosen` sides apply, for a person to read.
    pub fn describe(&self, chosen: &[usize]) -> String {
        if let Some(test) = self.test_for(chosen) {
            return test.jinja;
        }
        let each = chosen.iter().map(|&side| self.spell(&self.shared(&[side])).jinja);
        Vec::from_iter(each.collect::<BTreeSet<_>>()).join(" or ")
    }

    fn conjunction(&self, chosen: &[usize]) -> Option<Test> {
        let terms = self.shared(chosen);
        let passes =
            |side: &&Side| terms.iter().all(|(term, holds)| side.assumed.holds(term) == *holds);
        (!terms.is_empty() && self.all.iter().filter(passes).count() == chosen.len())
            .then(|| self.spell(&terms))
    }

    /// The deciding conditions on which the `chosen` sides agree, less those that follow.
    fn shared(&self, chosen: &[usize]) -> Vec<(&Condition, bool)> {
        let agreed = |condition| {
            let mut outcomes = chosen.iter().map(|&side| self.all[side].assumed.holds(condition));
            let first = outcomes.next()?;
            outcomes.all(|holds| holds == first).then_some((condition, first))
        };
        let terms: Vec<_> = self.deciding.iter().filter_map(agreed).collect();
        let follows =
            |term: &Condition| terms.iter().any(|(other, holds)| *holds && other.excludes(term));
        terms.iter().copied().filter(|(term, _)| !follows(term)).collect()
    }

    fn spell(&self, terms: &[(&Condition, bool)]) -> Test {
        let texts: Vec<_> = terms.iter().map(|(term, holds)| term.text(*holds)).collect();
        let portable = !self.two_passes && terms.iter().all(|(term, _)| term.portable);
        Test { jinja: texts.join(" and "), portable }
    }
}

/// Reads a side for each branch, and gives those sides and the conditions that made a difference.
fn turn_each_test(
    reader: &mut Reader,
    watched: &[&str],
) -> Result<(Vec<Side>, Vec<Condition>), Error> {
    let mut all = vec![reader.read(Assumptions::default())?];
    let mut deciding: Vec<Condition> = Vec::new();
    let (mut turned, mut compared) = (HashSet::new(), HashSet::new());
    let mut from = 0;
    while from < all.len() {
        let holds = |index: &usize| all[from].assumed.holds(&deciding[*index]);
        let known = deciding.len();
        let context: Vec<_> = (0..known).filter(holds).collect();
        for (site, condition) in all[from].rendering.tested.clone() {
            if !turned.insert((site, condition.text(true).to_owned(), context.clone())) {
                continue;
            }
            let assumed = all[from].assumed.and(&condition);
            let to = all.iter().position(|side| side.assumed == assumed).unwrap_or(all.len());
            if to == all.len() {
                all.push(reader.read(assumed)?);
            }
            if compared.insert((from, to)) && differ(&all[from], &all[to], watched) {
                for held in all[to].assumed.conditions() {
                    deciding.extend((!deciding.contains(held)).then(|| held.clone()));
                }
            }
        }
        // A new deciding condition puts the sides that have been seen in new contexts.
        from = if deciding.len() > known { 0 } else { from + 1 };
    }
    Ok((all, deciding))
}

/// Whether two sides differ in the `watched` keys, or in the headers above them. Of a list, only
/// the place where it opens counts: its elements often have many conditions.
fn differ<'a>(a: &'a Side, b: &'a Side, watched: &[&str]) -> bool {
    let matters = |entry: &&Entry| {
        let is_header = entry.item == Item::Header;
        let is_watched =
            |key: &&str| within(&entry.key, key) || is_header && within(key, &entry.key);
        !entry.key.contains('[') && watched.iter().any(is_watched)
    };
    let seen = |side: &'a Side| {
        side.entries.iter().filter(matters).map(move |entry| {
            if entry.is_bracketed() {
                let opening = side.rendering.source_near(entry.value.start);
                return (&entry.key, Site::Whole(opening..opening), None);
            }
            (&entry.key, side.site(entry), side.is_known(&entry.value).then_some(&entry.item))
        })
    };
    a.values.partial != b.values.partial || seen(a).ne(seen(b))
}

/// Every way in which some of `conditions` can hold.
fn combinations(conditions: &[Condition]) -> Result<Vec<Assumptions>, Error> {
    let mut all = vec![Assumptions::default()];
    for condition in conditions {
        let possible =
            |old: &&Assumptions| !old.conditions().iter().any(|held| held.excludes(condition));
        let more: Vec<_> = all.iter().filter(possible).map(|old| old.and(condition)).collect();
        all.extend(more);
        if all.len() > MOST_SIDES {
            return Err(TOO_MANY);
        }
    }
    Ok(all)
}

/// Reads sides of one file until the limits are reached.
struct Reader<'a> {
    runtime: Runtime,
    source: &'a str,
    template: Option<Template<'a>>,
    lines: Arc<Lines>,
    sides: usize,
    bytes: usize,
}

impl<'a> Reader<'a> {
    /// `flat` is the source without its `raw` tags. It is used if they held valid Jinja.
    fn new(runtime: Runtime, source: &'a str, flat: Option<&'a str>) -> Result<Self, Error> {
        let parse = || {
            flat.and_then(|flat| Template::parse(flat).ok())
                .map_or_else(|| Template::parse(source), Ok)
        };
        let template = (runtime.dialect().syntax() == Syntax::Manifest).then(parse).transpose()?;
        Ok(Self {
            runtime,
            source,
            template,
            lines: Arc::new(Lines::of(source)),
            sides: 0,
            bytes: 0,
        })
    }

    fn read(&mut self, assumed: Assumptions) -> Result<Side, Error> {
        let rendering = match &self.template {
            Some(template) => template.render(&assumed)?,
            None => Rendering::verbatim(self.source),
        };
        self.sides += 1;
        self.bytes += rendering.text.len().max(self.source.len());
        if self.sides > MOST_SIDES || self.bytes > MOST_BYTES_READ {
            return Err(TOO_MANY);
        }
        Side::read(self.runtime, assumed, rendering, Arc::clone(&self.lines))
    }
}
