//! The goal for one of a dialect's keys.

use std::collections::BTreeMap;

use super::Proposal;
use super::outside::Request;
use super::step::Step;
use crate::dialect::{Key, Want};
use crate::notation::Notation;
use crate::side::Site;
use crate::sides::Sides;
use crate::syntax::{Entry, Syntax};
use crate::template::Input;
use crate::{Edmm, Error, Limits, Problem, Quantity, variants};

/// What one side wants of the key, by one of the proposal's two answers.
#[derive(Clone, Copy)]
struct Claim {
    side: usize,
    edmm: bool,
    want: Want,
}

pub struct NumberGoal {
    key: Key,
    claims: Vec<Claim>,
}

impl Proposal {
    fn answer(&self, edmm: bool) -> Option<Limits> {
        let limits = if edmm { self.dynamic? } else { self.fixed };
        Some(Limits { edmm, ..limits })
    }

    /// The recommended answer, among those that the file's runtime can take.
    pub(super) fn recommended(&self, sides: &Sides) -> Limits {
        let fixed = Limits { edmm: false, ..self.fixed };
        self.answer(self.edmm && sides.runtime.has_edmm()).unwrap_or(fixed)
    }
}

impl NumberGoal {
    pub fn all(sides: &Sides, proposal: &Proposal) -> Vec<Self> {
        let dialect = sides.runtime.dialect();
        let edmm = proposal.recommended(sides).edmm;
        let switch = sides.runtime.key(Quantity::Edmm, true);
        let branches = variants::edmm(sides) == Edmm::Conditional;
        let mut goals: Vec<Self> = Vec::new();
        for (index, side) in sides.all.iter().enumerate() {
            let answers = match dialect.edmm(&side.values) {
                // The same text serves both answers, and only the switch tells them apart.
                Edmm::Build if dialect.syntax() == Syntax::Manifest => vec![edmm, !edmm],
                state if branches => vec![state == Edmm::On],
                _ => vec![edmm],
            };
            for limits in answers.iter().filter_map(|&edmm| proposal.answer(edmm)) {
                for want in dialect.wants(&limits, &side.values) {
                    if Some(want.key.name) == switch && limits.edmm != answers[0] {
                        continue;
                    }
                    let claim = Claim { side: index, edmm: limits.edmm, want };
                    match goals.iter_mut().find(|goal| goal.key.name == want.key.name) {
                        Some(goal) => goal.claims.push(claim),
                        None => goals.push(Self { key: want.key, claims: vec![claim] }),
                    }
                }
            }
        }
        goals
    }

    pub fn step(&self, sides: &Sides) -> Result<Step, Error> {
        let mut step = Step::default();
        // Sides that read the same text must agree on its value.
        let mut groups: Vec<(Option<Site>, Vec<Claim>)> = Vec::new();
        let mut elsewhere = Vec::new();
        for &claim in &self.claims {
            let file = &sides.all[claim.side];
            let site = file.find(self.key.name).map(|entry| file.number_site(entry));
            let shares = |other: &Option<Site>| *other == site && site != Some(Site::Tangled);
            match groups.iter_mut().find(|(other, _)| shares(other)) {
                _ if site.is_none() && file.values.partial => elsewhere.push(claim),
                Some((_, claims)) => claims.push(claim),
                None => groups.push((site, vec![claim])),
            }
        }
        if elsewhere.iter().any(|claim| claim.want.listed) {
            step.requests.push(self.request(Input::Expression, None, &elsewhere));
        }
        for (site, claims) in groups {
            match site {
                None => self.add(sides, &claims, &mut step)?,
                Some(Site::Outside(input)) => {
                    let line = sides.all[claims[0].side].values.line(self.key);
                    step.requests.push(self.request(input, line, &claims));
                }
                Some(_) => self.replace(sides, &claims, &mut step)?,
            }
        }
        Ok(step)
    }

    /// One value for all the `claims`. What starts without EDMM also starts with it, whereas a
    /// ceiling for EDMM may be far too much to load, so the fixed answer stands. A flag is on if
    /// either answer wants it.
    fn settle(&self, claims: &[Claim]) -> u64 {
        let is_flag = self.key.notation == Notation::Flag;
        let rank = |claim: &&Claim| (!is_flag && !claim.edmm, claim.want.number);
        claims.iter().max_by_key(rank).map_or(0, |claim| claim.want.number)
    }

    fn request(&self, input: Input, line: Option<usize>, claims: &[Claim]) -> Request {
        let number = self.settle(claims);
        let (key, notation) = (self.key.name.into(), self.key.notation);
        Request {
            input,
            key,
            line,
            number,
            bare: notation.spell(number, None),
            literal: notation.literal(number),
        }
    }

    fn replace(&self, sides: &Sides, claims: &[Claim], step: &mut Step) -> Result<(), Error> {
        let Key { name, notation, .. } = self.key;
        let side = &sides.all[claims[0].side];
        let Some(entry) = side.find(name) else { return Ok(()) };
        let number = self.settle(claims);
        if claims.iter().any(|claim| claim.want.number != number) {
            let value = notation.spell(number, None);
            let message = format!(
                "`{name}` is the same with and without EDMM, so it is {value}, which serves both"
            );
            step.notes.push(Problem::note("shared-value", Some(side.line(entry)), message));
        }
        let old = side.written(entry);
        let bare = notation.spell(number, Some(old));
        if side.values.given(self.key) == Some(number) || old == notation.quote(&bare) {
            return Ok(());
        }
        let whole = if notation.is_quoted() && old.starts_with('\'') {
            format!("'{bare}'")
        } else {
            notation.quote(&bare)
        };
        step.replace(side, entry, whole, bare)
    }

    fn add(&self, sides: &Sides, claims: &[Claim], step: &mut Step) -> Result<(), Error> {
        let name = self.key.name;
        for side in &sides.all {
            let miscased =
                |entry: &&Entry| entry.key != name && entry.key.eq_ignore_ascii_case(name);
            if let Some(entry) = side.entries.iter().find(miscased) {
                let cause = format!("`{}` must be spelt `{name}`", entry.key);
                return Err(Error::Unsafe { line: Some(side.line(entry)), cause });
            }
        }
        if claims.iter().all(|claim| claim.want.implied) {
            return Ok(());
        }
        let lacks = |&side: &usize| sides.all[side].find(name).is_none();
        let lacking: Vec<_> = (0..sides.all.len()).filter(lacks).collect();
        let notation = self.key.notation;
        let value = self
            .choice(sides, claims)
            .unwrap_or_else(|| notation.spell(self.settle(claims), sibling(sides, self.key)));
        step.add(sides, &lacking, name, &notation.quote(&value))
    }

    /// Jinja that gives each side its own value, if they want two and a test tells them apart.
    fn choice(&self, sides: &Sides, claims: &[Claim]) -> Option<String> {
        let mut by_number: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for claims in claims.chunk_by(|a, b| a.side == b.side) {
            by_number.entry(self.settle(claims)).or_default().push(claims[0].side);
        }
        let mut both: [_; 2] = Vec::from_iter(by_number).try_into().ok()?;
        // The first side assumes nothing, so putting it last avoids a negated test.
        both.sort_by_key(|(_, members)| members[0]);
        let [(otherwise, _), (number, members)] = both;
        let test = sides.test_for(&members).filter(|test| test.portable)?.jinja;
        let [value, otherwise] = [number, otherwise].map(|n| self.key.notation.spell(n, None));
        Some(format!("{{{{ '{value}' if {test} else '{otherwise}' }}}}"))
    }
}

/// A value of the same notation as `key`, whose spelling a new one can follow.
fn sibling(sides: &Sides, key: Key) -> Option<&str> {
    let side = &sides.all[0];
    let mut keys = sides.runtime.dialect().keys().iter();
    let like =
        keys.find(|other| other.notation == key.notation && side.values.given(**other).is_some())?;
    Some(side.written(side.find(like.name)?))
}
