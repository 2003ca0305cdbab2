//! Finds what will fail later. The rules of each runtime are in its dialect.

mod names;
mod own_memory;
mod preload;

use std::collections::{HashMap, HashSet};

use crate::dialect::{Absent, State};
use crate::side::Side;
use crate::{Config, Problem, Runtime};

pub fn run(config: &Config) -> Vec<Problem> {
    let (runtime, sides) = (config.runtime(), &config.sides);
    let mut found: HashMap<Problem, Vec<usize>> = HashMap::new();
    let mut misnamed = HashSet::new();
    for (index, side) in sides.all.iter().enumerate() {
        misnamed.extend(names::check(runtime, side));
        let mut broken = runtime.dialect().check(&side.values);
        if runtime == Runtime::Gramine {
            broken.extend(own_memory::check(side).chain(preload::check(side)));
        }
        for problem in broken.into_iter().chain(values(runtime, side)).chain(partial(side)) {
            found.entry(problem).or_default().push(index);
        }
    }
    let conditional = |(mut problem, members): (Problem, Vec<usize>)| {
        if members.len() < sides.all.len() {
            problem.message = format!("when {}: {}", sides.describe(&members), problem.message);
        }
        problem
    };
    let mut problems: Vec<_> = found.into_iter().map(conditional).chain(misnamed).collect();
    problems.extend(preload::unused_policy(sides));
    problems.extend(byte_order_mark(config));
    problems.extend(required_table(runtime, &sides.all[0]));
    problems
        .sort_by(|a, b| (a.severity, a.line, &a.message).cmp(&(b.severity, b.line, &b.message)));
    problems
}

/// Values that the runtime cannot read, and keys that it cannot do without.
fn values(runtime: Runtime, side: &Side) -> impl Iterator<Item = Problem> {
    runtime.dialect().keys().iter().filter_map(|&key| match side.values.find(key) {
        Some((State::Refused, line)) => {
            let message = format!("`{}` must be {}", key.name, key.notation.expects());
            Some(Problem::error("bad-value", Some(line), message))
        }
        None if key.absent == Absent::Refused => {
            Some(Problem::error("missing-key", None, format!("`{}` is required", key.name)))
        }
        _ => None,
    })
}

fn partial(side: &Side) -> Option<Problem> {
    let message = "values may come from a parent template, or from other text that this one \
                   brings in; only this file is checked and edited";
    side.values.partial.then(|| Problem::note("partial-template", None, message))
}

/// Cargo, Fortanix's runner and the SDK's XML parser skip the mark. The other parsers do not.
fn byte_order_mark(config: &Config) -> Option<Problem> {
    let runtime = config.runtime();
    (!config.mark.is_empty() && !matches!(runtime, Runtime::SgxSdk | Runtime::Fortanix)).then(
        || {
            let message =
                format!("{} refuses a byte-order mark; save the file without one", runtime.title());
            Problem::error("byte-order-mark", Some(1), message)
        },
    )
}

fn required_table(runtime: Runtime, side: &Side) -> Option<Problem> {
    match runtime {
        Runtime::Occlum if side.find("feature").is_none() => {
            let message = "current Occlum requires a `feature` object, though it may be empty";
            Some(Problem::warning("missing-key", None, message))
        }
        Runtime::Fortanix if side.find("package").is_none() => {
            let message = "there is no `[package]`; use the Cargo.toml of the enclave's own crate";
            Some(Problem::error("missing-key", None, message))
        }
        _ => None,
    }
}
