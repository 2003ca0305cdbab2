//! Renders statements.

use minijinja::machinery::ast::{Expr, Stmt};

use super::expression::{Scope, Value};
use super::{Assumptions, Origin, Rendering, Template};
use crate::Error;
use crate::text::{MOST_BYTES, range_of};

pub fn render(template: &Template, assumed: &Assumptions) -> Result<Rendering, Error> {
    let scope = Scope::new(template, assumed);
    let output = Rendering::default();
    let mut renderer =
        Renderer { source: template.source, scope, output, loops: 0, placeholders: 0 };
    renderer.statement(&template.root)?;
    renderer.output.tested = renderer.scope.tested;
    Ok(renderer.output)
}

struct Renderer<'a> {
    source: &'a str,
    scope: Scope<'a>,
    output: Rendering,
    /// The loops around the current statement.
    loops: usize,
    placeholders: usize,
}

impl<'a> Renderer<'a> {
    fn body(&mut self, body: &[Stmt<'a>]) -> Result<(), Error> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt<'a>) -> Result<(), Error> {
        if self.output.text.len() > 2 * MOST_BYTES {
            return Err(Error::TooLarge("8 MiB of output from a template"));
        }
        match statement {
            Stmt::Template(root) => self.root(&root.children)?,
            Stmt::Block(block) => self.body(&block.body)?,
            Stmt::AutoEscape(block) => self.body(&block.body)?,
            Stmt::EmitRaw(text) if text.raw.is_empty() => {}
            Stmt::EmitRaw(text) => {
                let origin = if self.loops == 0 { Origin::Text } else { Origin::Constant };
                self.output.push(text.raw, range_of(self.source, text.raw).start, origin);
            }
            Stmt::EmitExpr(emit) => self.emit(&emit.expr),
            Stmt::IfCond(branch) => {
                let holds = self.scope.test(&branch.expr);
                self.body(if holds { &branch.true_body } else { &branch.false_body })?;
            }
            // One turn shows what the loop writes, and cannot repeat a key.
            Stmt::ForLoop(each) => {
                let hidden = self.scope.bind(&each.target, None);
                self.loops += 1;
                self.body(&each.body)?;
                self.loops -= 1;
                self.scope.restore(hidden);
            }
            Stmt::WithBlock(with) => {
                let bind = |(name, value): &(Expr<'a>, _)| self.scope.bind(name, Some(value));
                let hidden: Vec<_> = with.assignments.iter().flat_map(bind).collect();
                self.body(&with.body)?;
                self.scope.restore(hidden);
            }
            Stmt::Set(set) => drop(self.scope.bind(&set.target, Some(&set.expr))),
            Stmt::SetBlock(set) => drop(self.scope.bind(&set.target, None)),
            Stmt::Include(_) | Stmt::Extends(_) | Stmt::CallBlock(_) | Stmt::FilterBlock(_) => {
                self.output.gaps.push(self.output.text.len());
            }
            _ => {}
        }
        Ok(())
    }

    /// A template that extends another writes nothing outside its blocks.
    fn root(&mut self, body: &[Stmt<'a>]) -> Result<(), Error> {
        let extends = body.iter().any(|statement| matches!(statement, Stmt::Extends(_)));
        for statement in body {
            if !extends || !matches!(statement, Stmt::EmitRaw(_) | Stmt::EmitExpr(_)) {
                self.statement(statement)?;
            } else if !self.output.text.ends_with('\n') {
                self.output.push("\n", 0, Origin::Computed);
            }
        }
        Ok(())
    }

    fn emit(&mut self, expression: &Expr<'a>) {
        let span = expression.span();
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        match self.scope.evaluate(expression) {
            Value::Known { text, source: Some(source), .. } => {
                self.output.push(&text, source, Origin::Constant);
            }
            Value::Known { text, .. } => self.output.push(&text, start, Origin::Computed),
            Value::Unknown { .. } if self.fills_a_line(end) => {
                self.output.gaps.push(self.output.text.len());
            }
            // Digits are valid TOML as a value, in a string and in a key. Each placeholder
            // differs from the others, so that two keys never clash.
            Value::Unknown { input, .. } => {
                self.placeholders += 1;
                self.output.push(&self.placeholders.to_string(), start, Origin::Input(input));
            }
        }
    }

    /// Whether the tag whose expression stops at `end` is all that its line of output has.
    fn fills_a_line(&self, end: usize) -> bool {
        let before = self.output.text.trim_end_matches([' ', '\t']);
        let after = self.source[end..].split_once("}}").unwrap_or_default().1;
        let after = after.trim_start_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n'))
            && (after.is_empty()
                || ["\n", "\r", "#", "{%", "{#"].iter().any(|next| after.starts_with(next)))
    }
}
