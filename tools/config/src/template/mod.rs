//! Jinja templates, rendered without knowing their variables.
//!
//! `minijinja` parses; this module walks the tree. A test on an unknown value is a [`Condition`],
//! which holds only if the caller assumes it. Any other unknown value renders as a placeholder.
//! Every piece of the output remembers its origin, which is what lets an edit change one branch of
//! `{{ '1' if edmm else '8' }}` and keep the rest. Nothing is called, included or repeated, so
//! rendering takes linear time and has no effects.

mod condition;
mod expression;
mod rendering;
mod statement;

use std::collections::{HashMap, HashSet};

use minijinja::machinery::{self, Token, WhitespaceConfig, ast};
use minijinja::syntax::SyntaxConfig;

pub use condition::{Assumptions, Condition};
pub use rendering::{Input, Origin, Rendering};

use crate::Error;
use crate::text::Lines;

/// The parser builds a chain of operators or of `elif`s as a tree of that depth, without a bound.
const MOST_TOKENS_IN_A_TAG: usize = 256;
const MOST_TESTS: usize = 256;

/// Gramine's settings.
const WHITESPACE: WhitespaceConfig =
    WhitespaceConfig { keep_trailing_newline: true, lstrip_blocks: false, trim_blocks: false };

/// A parsed template.
pub struct Template<'a> {
    source: &'a str,
    root: ast::Stmt<'a>,
    /// How often the value of each name is used.
    uses: HashMap<&'a str, usize>,
    /// The names that the template itself binds.
    locals: HashSet<&'a str>,
}

impl<'a> Template<'a> {
    pub fn parse(source: &'a str) -> Result<Self, Error> {
        let malformed = |error: minijinja::Error| Error::Syntax {
            line: error.line().unwrap_or(1),
            cause: format!("bad Jinja: {}", error.detail().unwrap_or("syntax error")),
        };
        let (mut uses, mut locals) = (HashMap::new(), HashSet::new());
        let (mut tag, mut tests) = (Vec::new(), 0);
        for token in machinery::tokenize(source, false, SyntaxConfig, WHITESPACE) {
            let (token, span) = token.map_err(malformed)?;
            tests += usize::from(matches!(token, Token::Ident("if" | "elif")));
            if tests > MOST_TESTS || tag.len() > MOST_TOKENS_IN_A_TAG {
                let line = Lines::of(source).at(span.start_offset as usize);
                let cause = format!(
                    "past the limit of {MOST_TESTS} tests in a template, \
                     or {MOST_TOKENS_IN_A_TAG} tokens in a tag"
                );
                return Err(Error::Syntax { line, cause });
            }
            match (&tag[..], &token) {
                ([.., Token::Ident("set" | "for" | "with"), Token::Ident(name)], _) => {
                    locals.insert(*name);
                }
                ([.., Token::Dot, _], _) | (_, Token::Ident("is")) => {}
                ([.., Token::Ident(name)], _) => *uses.entry(*name).or_default() += 1,
                _ => {}
            }
            match token {
                Token::VariableEnd | Token::BlockEnd => tag.clear(),
                token => tag.push(token),
            }
        }
        let root = machinery::parse(source, "", SyntaxConfig, WHITESPACE).map_err(malformed)?;
        Ok(Self { source, root, uses, locals })
    }

    /// The output when the `assumed` conditions hold and no others do.
    pub fn render(&self, assumed: &Assumptions) -> Result<Rendering, Error> {
        statement::render(self, assumed)
    }
}

/// Turns each `raw` and `endraw` tag into a comment of the same length, so that a template for two
/// passes can be read in one. `None` if there are no such tags.
pub fn without_raw_tags(source: &str) -> Option<String> {
    let mut flat = None;
    for (start, _) in source.match_indices("{%") {
        let inside = source[start + 2..].trim_start_matches([' ', '-', '+']);
        let after = inside.strip_prefix("end").unwrap_or(inside).strip_prefix("raw");
        let close = after.map(|after| after.trim_start_matches([' ', '-', '+']));
        if let Some(close) = close.filter(|close| close.starts_with("%}")) {
            let flat = flat.get_or_insert_with(|| source.to_owned());
            for at in [start + 1, source.len() - close.len()] {
                flat.replace_range(at..=at, "#");
            }
        }
    }
    flat
}
