//! Turns a file's values into limits.

use crate::dialect::{Dialect, Values};
use crate::sides::Sides;
use crate::{Edmm, Quantity, Source, Variant};

pub fn edmm(sides: &Sides) -> Edmm {
    let dialect = sides.runtime.dialect();
    let mut states = sides.all.iter().map(|side| dialect.edmm(&side.values));
    let first = states.next().unwrap_or(Edmm::Off);
    if states.all(|state| state == first) { first } else { Edmm::Conditional }
}

/// Sides that give the same limits make one variant, which has the lines of the first.
pub fn of(sides: &Sides) -> Vec<Variant> {
    let dialect = sides.runtime.dialect();
    let mut found: Vec<(Variant, Vec<usize>)> = Vec::new();
    for (index, side) in sides.all.iter().enumerate() {
        let states: &[_] = match dialect.edmm(&side.values) {
            Edmm::Off => &[(false, "")],
            Edmm::On if !dialect.may_fall_back() => &[(true, "")],
            Edmm::On => &[(false, "the host lacks EDMM"), (true, "the host has EDMM")],
            _ => &[(false, "the build leaves EDMM off"), (true, "the build turns EDMM on")],
        };
        for &(edmm, condition) in states {
            let new = variant(dialect, &side.values, edmm, condition);
            let same = |old: &Variant| {
                (&old.condition, old.limits, &old.unknown)
                    == (&new.condition, new.limits, &new.unknown)
            };
            match found.iter_mut().find(|(old, _)| same(old)) {
                Some((_, members)) => members.push(index),
                None => found.push((new, vec![index])),
            }
        }
    }
    let label = |(mut variant, members): (Variant, Vec<usize>)| {
        if members.len() < sides.all.len() {
            let and = if variant.condition.is_empty() { "" } else { ", and " };
            variant.condition = [&sides.describe(&members), and, &variant.condition].concat();
        }
        variant
    };
    found.into_iter().map(label).collect()
}

fn variant(dialect: &dyn Dialect, file: &Values, edmm: bool, condition: &str) -> Variant {
    let mut limits = dialect.defaults();
    let (mut unknown, mut sources) = (Vec::new(), Vec::new());
    for quantity in Quantity::ALL {
        let Some(key) = dialect.deciding_key(quantity, edmm, file) else { continue };
        sources.push(Source { quantity, key: key.name, line: file.line(key) });
        match file.number(key) {
            Some(number) => limits.set(quantity, number.saturating_mul(key.unit)),
            None => unknown.push(quantity),
        }
    }
    limits.edmm = edmm;
    if edmm {
        dialect.impose(&mut limits);
    } else {
        limits.static_memory = limits.memory;
        unknown.extend(unknown.contains(&Quantity::Memory).then_some(Quantity::StaticMemory));
    }
    Variant { condition: condition.into(), limits, unknown, sources }
}
