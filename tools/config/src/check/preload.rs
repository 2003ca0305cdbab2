//! What keeps the preload library from loading, from being measured or from saving anything.

use crate::preload::{self, HostFile, LD_PRELOAD, MOUNTS, NAME, POLICY, TRUSTED_FILES};
use crate::side::Side;
use crate::sides::Sides;
use crate::{Edmm, Problem, Runtime};

/// What `ld.so` does with a library that it cannot open.
const IGNORED: &str = "so the program will run without it";

pub fn check(side: &Side) -> Vec<Problem> {
    let Some((path, entry)) = preload::loaded(side) else { return Vec::new() };
    let warning = |id, message: String| Problem::warning(id, Some(side.line(entry)), message);
    let file = match preload::host_file(side, path) {
        HostFile::Unmounted if !preload::is_trusted(side, &path[1..]) => {
            let message = format!("nothing in `{MOUNTS}` puts a file at {path}, {IGNORED}");
            Some(warning("preload-not-mounted", message))
        }
        HostFile::Known(file) if !preload::is_trusted(side, &file) => {
            let message = format!(
                "`{TRUSTED_FILES}` does not name file:{file}; unless a variable there covers it, \
                 the library is either refused or not measured"
            );
            Some(warning("preload-not-trusted", message))
        }
        _ => None,
    };
    let is_static = Runtime::Gramine.dialect().edmm(&side.values) == Edmm::Off;
    let useless = is_static.then(|| {
        let message = format!(
            "without EDMM no page is added or removed, so {NAME} saves nothing, and what it keeps \
             takes room in `sgx.enclave_size`"
        );
        warning("preload-without-edmm", message)
    });
    [file, useless, policy(side)].into_iter().flatten().collect()
}

fn policy(side: &Side) -> Option<Problem> {
    let chosen_by_host = |entry| {
        let message = format!(
            "the host chooses `{POLICY}`, so it is not measured; give `{}` a value",
            preload::key(POLICY)
        );
        Problem::warning("policy-unmeasured", Some(side.line(entry)), message)
    };
    let Some(found) = preload::variable(side, POLICY) else {
        let host = preload::other_environment(side).filter(|entry| entry.key.contains("insecure"));
        return host.filter(|_| !side.values.partial).map(chosen_by_host);
    };
    if found.value.is_none() {
        return Some(chosen_by_host(found.entry));
    }
    let refusal = preload::policy(side)?.err()?;
    let message = format!("`{POLICY}` will be refused: {refusal}");
    Some(Problem::error("bad-policy", Some(side.line(found.entry)), message))
}

/// A policy with no library to read it, on any side.
pub fn unused_policy(sides: &Sides) -> Option<Problem> {
    let may_load = |side: &Side| {
        let is_open = preload::variable(side, LD_PRELOAD).map_or_else(
            || preload::other_environment(side).is_some(),
            |found| found.value.is_none() || !side.is_known(&found.entry.value),
        );
        is_open || side.values.partial || preload::loaded(side).is_some()
    };
    let line_of_policy = |side: &Side| Some(side.line(preload::variable(side, POLICY)?.entry));
    let line = sides.all.iter().find_map(line_of_policy)?;
    let message = format!("`{POLICY}` has no effect, because `{LD_PRELOAD}` does not name {NAME}");
    (!sides.all.iter().any(may_load))
        .then(|| Problem::warning("policy-unused", Some(line), message))
}
