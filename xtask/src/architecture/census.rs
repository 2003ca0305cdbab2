//! Counts what a crate ships: its modules without their tests, comments and blank lines.
//!
//! The source is parsed rather than searched, so a word in a comment or a string counts for
//! nothing, and one in a macro's body counts in full.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Item};

/// The facts about one crate's code.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub lines: usize,
    /// Each `unsafe` keyword: blocks, functions, traits and implementations alike.
    pub unsafe_uses: usize,
    /// Whether the crate is `no_std` in every configuration but that of its tests.
    pub no_std: bool,
    /// Whether it brings back `alloc` or `std` with `extern crate`.
    pub links_heap: bool,
}

impl Census {
    /// Follows the `mod` declarations from the root files of a library and its programs.
    pub fn of_package<'a>(roots: impl IntoIterator<Item = &'a Path>) -> Result<Self> {
        let mut census = Self { no_std: true, ..Self::default() };
        let mut seen = BTreeSet::new();
        for root in roots {
            let attributes = census.add_file(root, &root.with_file_name(""), &mut seen)?;
            census.no_std &= (attributes.iter())
                .any(|found| says(found, "no_std") || says(found, "cfg_attr(not(test),no_std)"));
        }
        Ok(census)
    }

    /// Adds a file and those of its modules, which lie in `folder`, that have not been `seen`.
    /// Returns the file's own attributes.
    fn add_file(
        &mut self,
        path: &Path,
        folder: &Path,
        seen: &mut BTreeSet<PathBuf>,
    ) -> Result<Vec<Attribute>> {
        let unreadable = || format!("cannot read {}", path.display());
        let text = fs::read_to_string(path).with_context(unreadable)?;
        let mut file = syn::parse_file(&text).with_context(unreadable)?;
        let modules = strip_tests(&mut file.items, folder);

        let mut with_tokens = BTreeSet::new();
        self.add_tokens(file.to_token_stream(), &mut with_tokens);
        // Doc comments reach the parser as attributes, so their lines hold tokens too.
        let is_code = |&(number, line): &(usize, &str)| {
            let line = line.trim_start();
            with_tokens.contains(&number) && !line.is_empty() && !line.starts_with("//")
        };
        self.lines += (1..).zip(text.lines()).filter(is_code).count();

        for module in modules {
            let beside = module.with_extension("rs");
            let path = if beside.exists() { beside } else { module.join("mod.rs") };
            if seen.insert(path.clone()) {
                self.add_file(&path, &module, seen)?;
            }
        }
        Ok(file.attrs)
    }

    fn add_tokens(&mut self, tokens: TokenStream, lines: &mut BTreeSet<usize>) {
        let mut after_crate = false;
        for token in tokens {
            let (first, last) = (token.span().start().line, token.span().end().line);
            // A string may be a page of assembly.
            if matches!(token, TokenTree::Literal(_)) {
                lines.extend(first..=last);
            }
            lines.extend([first, last]);
            let is = |word| matches!(&token, TokenTree::Ident(found) if found == word);
            self.unsafe_uses += usize::from(is("unsafe"));
            self.links_heap |= after_crate && (is("alloc") || is("std"));
            after_crate = is("crate");
            if let TokenTree::Group(group) = token {
                self.add_tokens(group.stream(), lines);
            }
        }
    }
}

/// Drops the items that only tests see. Returns the paths, less any extension, of the remaining
/// modules that have files of their own.
fn strip_tests(items: &mut Vec<Item>, folder: &Path) -> Vec<PathBuf> {
    items.retain(|item| !is_for_tests(item));
    let mut modules = Vec::new();
    for item in items {
        match item {
            Item::Impl(block) => block.items.retain(|item| !is_for_tests(item)),
            Item::Mod(module) => {
                let path = folder.join(module.ident.to_string());
                match &mut module.content {
                    Some((_, items)) => modules.extend(strip_tests(items, &path)),
                    None => modules.push(path),
                }
            }
            _ => {}
        }
    }
    modules
}

fn is_for_tests(item: &impl ToTokens) -> bool {
    let leading_attributes = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_rest| attributes)
    };
    let attributes = leading_attributes.parse2(item.to_token_stream());
    attributes.is_ok_and(|all| all.iter().any(|attribute| says(attribute, "cfg(test)")))
}

fn says(attribute: &Attribute, without_spaces: &str) -> bool {
    attribute.meta.to_token_stream().to_string().replace(' ', "") == without_spaces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn census(files: &[(&str, &str)]) -> Census {
        let (sh, src) = (xshell::Shell::new().unwrap(), tempfile::tempdir().unwrap());
        for (name, text) in files {
            sh.write_file(src.path().join(name), text).unwrap();
        }
        let roots = ["lib.rs", "main.rs"].map(|name| src.path().join(name));
        Census::of_package(roots.iter().map(PathBuf::as_path).filter(|root| root.exists())).unwrap()
    }

    #[test]
    fn comments_strings_and_tests_count_for_nothing() {
        let text = r#"//! Not unsafe.
            #![no_std]

            /// Does not say `extern crate alloc`.
            impl Word {
                // Nor is this unsafe.
                const TEXT: &str = "unsafe";
                #[cfg(test)]
                unsafe fn probe() {}
            }

            #[cfg(test)]
            mod tests {
                extern crate std;
            }"#;
        let expected = Census { lines: 4, unsafe_uses: 0, no_std: true, links_heap: false };
        assert_eq!(census(&[("lib.rs", text)]), expected);
    }

    #[test]
    fn nested_modules_macros_and_code_after_the_tests_all_count() {
        let found = census(&[
            ("lib.rs", "#[cfg(test)]\nmod tests;\nmod outer;"),
            ("tests.rs", "unsafe fn probe() {}"),
            ("outer.rs", "mod inline { mod inner; }\nunsafe impl Send for Pool {}"),
            ("outer/inline/inner/mod.rs", "extern crate alloc as heap;\nwrap!(unsafe {});"),
        ]);
        assert_eq!(found, Census { lines: 5, unsafe_uses: 2, no_std: false, links_heap: true });
    }

    #[test]
    fn a_program_counts_with_its_library_and_a_module_of_both_counts_once() {
        let found = census(&[
            ("lib.rs", "#![no_std] mod both;"),
            ("main.rs", "mod both;"),
            ("both.rs", "unsafe fn f() {}"),
        ]);
        assert_eq!(found, Census { lines: 3, unsafe_uses: 1, no_std: false, links_heap: false });
    }

    #[test]
    fn only_tests_may_lift_no_std() {
        assert!(census(&[("lib.rs", "#![cfg_attr(not(test), no_std)]")]).no_std);
        assert!(!census(&[("lib.rs", r#"#![cfg_attr(feature = "bare", no_std)]"#)]).no_std);
    }
}
