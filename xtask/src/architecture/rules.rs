//! Compares one crate with the table.

use super::census::Census;
use super::survey::{Dependency, Member, Origin};
use super::table::{Budget, CLI, CRATES, PROGRAMS, Row, TRUSTED_LIBRARIES};

/// A broken rule. Its message continues a sentence that starts with the crate's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("is missing from the table")]
    Unlisted,
    #[error("must set `publish = false`")]
    Published,
    #[error("may not depend on {0}")]
    Arrow(String),
    #[error("is trusted, but depends on {0}, which is not")]
    LeavesTrusted(String),
    #[error("is trusted, but depends on {0}, which is not an allowed library")]
    Library(String),
    #[error("is trusted, but links `std` through a feature of {0}")]
    LibraryLinksStd(String),
    #[error("is trusted, but is not `no_std`")]
    NotNoStd,
    #[error("is trusted, but links `alloc` or `std`")]
    LinksHeap,
    #[error("is trusted, but has no budget")]
    NoBudget,
    #[error("has a budget, but is not under trusted/")]
    Misplaced,
    #[error("has {found} lines of code, over its budget of {budget}")]
    Lines { found: usize, budget: usize },
    #[error("has {found} uses of `unsafe`, over its budget of {budget}")]
    Unsafe { found: usize, budget: usize },
}

pub fn violations(member: &Member) -> Vec<Violation> {
    let Some(row) = CRATES.iter().find(|row| row.name == member.name) else {
        return vec![Violation::Unlisted];
    };
    let trusted = member.trusted_code.is_some();
    let mut found: Vec<_> =
        member.dependencies.iter().filter_map(|to| check_arrow(row, trusted, to)).collect();
    if member.published && member.name != CLI {
        found.push(Violation::Published);
    }
    match (&member.trusted_code, row.budget) {
        (Some(code), Some(budget)) => found.extend(check_code(code, budget)),
        (Some(_), None) => found.push(Violation::NoBudget),
        (None, Some(_)) => found.push(Violation::Misplaced),
        (None, None) => {}
    }
    if PROGRAMS.contains(&row.name) {
        found.retain(|broken| !matches!(broken, Violation::NotNoStd | Violation::LinksHeap));
    }
    found
}

fn check_arrow(from: &Row, trusted: bool, to: &Dependency) -> Option<Violation> {
    match to.origin {
        Origin::ThirdParty if trusted => check_library(to),
        Origin::ThirdParty => None,
        // Decided before the table is read, so that no edit to the table can allow it.
        Origin::Untrusted if trusted => Some(Violation::LeavesTrusted(to.name.clone())),
        Origin::Trusted | Origin::Untrusted => {
            (!from.uses.contains(&to.name.as_str())).then(|| Violation::Arrow(to.name.clone()))
        }
    }
}

fn check_library(library: &Dependency) -> Option<Violation> {
    let Some((_, banned)) = TRUSTED_LIBRARIES.iter().find(|(name, _)| *name == library.name) else {
        return Some(Violation::Library(library.name.clone()));
    };
    let links_std = library.features.iter().any(|feature| banned.contains(&feature.as_str()));
    links_std.then(|| Violation::LibraryLinksStd(library.name.clone()))
}

fn check_code(code: &Census, budget: Budget) -> impl Iterator<Item = Violation> {
    [
        (!code.no_std).then_some(Violation::NotNoStd),
        code.links_heap.then_some(Violation::LinksHeap),
        (code.lines > budget.lines)
            .then_some(Violation::Lines { found: code.lines, budget: budget.lines }),
        (code.unsafe_uses > budget.unsafe_uses)
            .then_some(Violation::Unsafe { found: code.unsafe_uses, budget: budget.unsafe_uses }),
    ]
    .into_iter()
    .flatten()
}

#[cfg(test)]
mod tests {
    use super::Origin::{ThirdParty, Trusted, Untrusted};
    use super::*;

    fn tool(name: &str, uses: &[(&str, Origin)]) -> Member {
        let arrow = |&(name, origin): &(&str, _)| Dependency {
            name: name.into(),
            origin,
            features: Vec::new(),
        };
        let dependencies = uses.iter().map(arrow).collect();
        Member { name: name.into(), published: false, dependencies, trusted_code: None }
    }

    fn trusted(name: &str, uses: &[(&str, Origin)]) -> Member {
        Member {
            trusted_code: Some(Census { no_std: true, ..Census::default() }),
            ..tool(name, uses)
        }
    }

    #[test]
    fn crates_that_follow_the_table_pass() {
        let pages = trusted("ringfort-pages", &[("ringfort-base", Trusted), ("spin", ThirdParty)]);
        let tune = tool("ringfort-tune", &[("ringfort-record", Untrusted), ("serde", ThirdParty)]);
        assert_eq!(violations(&pages), []);
        assert_eq!(violations(&tune), []);
    }

    #[test]
    fn an_arrow_that_the_table_lacks_is_refused() {
        let model = tool("ringfort-sgx-model", &[("ringfort-pages", Trusted)]);
        assert_eq!(violations(&model), [Violation::Arrow("ringfort-pages".into())]);
        let base = trusted("ringfort-base", &[("ringfort-sgx", Trusted)]);
        assert_eq!(violations(&base), [Violation::Arrow("ringfort-sgx".into())]);
    }

    #[test]
    fn trusted_code_may_not_leave_its_folder_even_along_an_arrow_of_the_table() {
        let pages = trusted("ringfort-pages", &[("ringfort-base", Untrusted)]);
        assert_eq!(violations(&pages), [Violation::LeavesTrusted("ringfort-base".into())]);
    }

    #[test]
    fn trusted_code_may_use_only_the_listed_libraries_and_only_without_std() {
        let mut base = trusted("ringfort-base", &[("thiserror", ThirdParty), ("rand", ThirdParty)]);
        base.dependencies[0].features.push("default".into());
        assert_eq!(
            violations(&base),
            [Violation::LibraryLinksStd("thiserror".into()), Violation::Library("rand".into())]
        );
    }

    #[test]
    fn a_crate_must_be_in_the_table_and_on_the_side_that_it_gives() {
        assert_eq!(violations(&tool("ringfort-extra", &[])), [Violation::Unlisted]);
        assert_eq!(violations(&tool("ringfort-pages", &[])), [Violation::Misplaced]);
        assert_eq!(violations(&trusted("ringfort-tune", &[])), [Violation::NoBudget]);
    }

    #[test]
    fn of_the_trusted_crates_only_a_listed_program_may_use_std() {
        let with_std = |name| Member { trusted_code: Some(Census::default()), ..tool(name, &[]) };
        assert_eq!(violations(&with_std("ringfort-storage")), []);
        assert_eq!(violations(&with_std("ringfort-vault")), [Violation::NotNoStd]);
    }

    #[test]
    fn only_the_program_may_be_published() {
        let published = |name| violations(&Member { published: true, ..tool(name, &[]) });
        assert_eq!(published("ringfort"), []);
        assert_eq!(published("ringfort-record"), [Violation::Published]);
    }

    #[test]
    fn trusted_code_may_fill_its_budget_but_not_exceed_it_or_use_a_heap() {
        let check =
            |code| check_code(&code, Budget { lines: 9, unsafe_uses: 1 }).collect::<Vec<_>>();
        assert_eq!(check(Census { lines: 9, unsafe_uses: 1, no_std: true, links_heap: false }), []);
        assert_eq!(
            check(Census { lines: 10, unsafe_uses: 2, no_std: false, links_heap: true }),
            [
                Violation::NotNoStd,
                Violation::LinksHeap,
                Violation::Lines { found: 10, budget: 9 },
                Violation::Unsafe { found: 2, budget: 1 },
            ]
        );
    }
}
