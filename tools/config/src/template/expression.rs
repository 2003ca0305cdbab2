//! Evaluates expressions as far as constants and assumptions allow.

use std::collections::HashMap;
use std::rc::Rc;

use minijinja::machinery::ast::{BinOp, BinOpKind, CallArg, Const, Expr, Spanned, UnaryOpKind};

use super::{Assumptions, Condition, Input, Template};

/// Filters that leave a well-spelt setting as it is.
const TRANSPARENT: [&str; 7] = ["default", "d", "int", "string", "trim", "lower", "tojson"];
/// A longer test is cut to this many characters, and so is known only by its start.
const LONGEST_TEST: usize = 512;

/// The value of an expression.
#[derive(Clone)]
pub enum Value {
    /// `source` is where `text` stands in the template, if changing it there changes nothing else.
    Known { text: Rc<str>, truth: bool, source: Option<usize> },
    /// `jinja` is the expression that it came from.
    Unknown { input: Input, jinja: String },
}

impl Value {
    fn flag(truth: bool) -> Self {
        Self::Known { text: if truth { "True" } else { "False" }.into(), truth, source: None }
    }
}

/// A name and the value that it had before it was bound again.
type Hidden<'a> = (&'a str, Option<Value>);

/// The variables and assumptions that expressions see.
pub struct Scope<'a> {
    template: &'a Template<'a>,
    assumed: &'a Assumptions,
    variables: HashMap<&'a str, Value>,
    /// Each condition that was tested, with the offset of its test.
    pub tested: Vec<(usize, Condition)>,
}

impl<'a> Scope<'a> {
    pub fn new(template: &'a Template<'a>, assumed: &'a Assumptions) -> Self {
        Self { template, assumed, variables: HashMap::new(), tested: Vec::new() }
    }

    /// Binds the names in `target` to `value`, or to something unknown.
    pub fn bind(&mut self, target: &Expr<'a>, value: Option<&Expr<'a>>) -> Vec<Hidden<'a>> {
        match target {
            Expr::Var(name) => {
                let value = match value {
                    Some(value) => self.evaluate(value),
                    None => Value::Unknown { input: Input::Expression, jinja: self.jinja(target) },
                };
                vec![(name.id, self.variables.insert(name.id, value))]
            }
            Expr::List(names) => {
                names.items.iter().flat_map(|name| self.bind(name, None)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Undoes [`bind`](Self::bind).
    pub fn restore(&mut self, hidden: Vec<Hidden<'a>>) {
        for (name, value) in hidden.into_iter().rev() {
            self.variables.remove(name);
            self.variables.extend(value.map(|value| (name, value)));
        }
    }

    pub fn test(&mut self, expression: &Expr<'a>) -> bool {
        let value = self.evaluate(expression);
        self.truth(&value, expression)
    }

    pub fn evaluate(&mut self, expression: &Expr<'a>) -> Value {
        self.reduce(expression).unwrap_or_else(|| Value::Unknown {
            input: environment_variable(expression).map_or(Input::Expression, Input::Environment),
            jinja: self.jinja(expression),
        })
    }

    /// The value of the forms that are understood.
    fn reduce(&mut self, expression: &Expr<'a>) -> Option<Value> {
        Some(match expression {
            Expr::Const(constant) => self.constant(constant),
            Expr::Var(name) => match self.variables.get(name.id).cloned() {
                Some(Value::Known { text, truth, .. })
                    if self.template.uses.get(name.id) > Some(&1) =>
                {
                    Value::Known { text, truth, source: None }
                }
                Some(value) => value,
                None => Value::Unknown {
                    input: Input::Define(name.id.into()),
                    jinja: self.jinja(expression),
                },
            },
            Expr::IfExpr(choice) => match (self.test(&choice.test_expr), &choice.false_expr) {
                (true, _) => self.evaluate(&choice.true_expr),
                (false, Some(otherwise)) => self.evaluate(otherwise),
                (false, None) => Value::Known { text: "".into(), truth: false, source: None },
            },
            Expr::UnaryOp(not) if matches!(not.op, UnaryOpKind::Not) => {
                Value::flag(!self.test(&not.expr))
            }
            Expr::BinOp(operation) => self.binary(operation)?,
            Expr::Test(test) if test.name == "defined" => match &test.expr {
                Expr::Var(name) if self.variables.contains_key(name.id) => Value::flag(true),
                _ => return None,
            },
            Expr::Filter(filter) if TRANSPARENT.contains(&filter.name) => {
                match self.evaluate(filter.expr.as_ref()?) {
                    Value::Unknown { input, .. } => {
                        Value::Unknown { input, jinja: self.jinja(expression) }
                    }
                    Value::Known { text, truth, .. } if matches!(&*text, "True" | "False") => {
                        match filter.name {
                            "lower" | "tojson" => Value::Known {
                                text: text.to_lowercase().into(),
                                truth,
                                source: None,
                            },
                            "int" => return None,
                            _ => Value::Known { text, truth, source: None },
                        }
                    }
                    _ if matches!(filter.name, "int" | "tojson") => return None,
                    known @ Value::Known { .. } => known,
                }
            }
            _ => return None,
        })
    }

    fn constant(&self, constant: &Spanned<Const>) -> Value {
        let truth = constant.value.is_true();
        if constant.value.kind() == minijinja::value::ValueKind::Bool {
            return Value::flag(truth);
        }
        let text = constant.value.to_string();
        let quotes = usize::from(constant.value.as_str().is_some());
        let start = constant.span().start_offset as usize + quotes;
        let written = self.template.source.get(start..constant.span().end_offset as usize - quotes);
        Value::Known { source: (written == Some(&text)).then_some(start), text: text.into(), truth }
    }

    fn binary(&mut self, operation: &BinOp<'a>) -> Option<Value> {
        let BinOp { op, left, right } = operation;
        Some(match (op, right) {
            (BinOpKind::ScAnd | BinOpKind::ScOr, _) => {
                let first = self.evaluate(left);
                let decides = self.truth(&first, left) == matches!(op, BinOpKind::ScOr);
                if decides { first } else { self.evaluate(right) }
            }
            (BinOpKind::Eq | BinOpKind::Ne, _) => {
                let subject = self.evaluate(left);
                Value::flag(self.equal(&subject, left, right) == matches!(op, BinOpKind::Eq))
            }
            (BinOpKind::In, Expr::List(list)) => {
                let subject = self.evaluate(left);
                Value::flag(list.items.iter().any(|item| self.equal(&subject, left, item)))
            }
            // `a >= b` must be the opposite of `a < b`, and not a condition of its own.
            (BinOpKind::Lt | BinOpKind::Gte | BinOpKind::Gt | BinOpKind::Lte, _) => {
                let sign = if matches!(op, BinOpKind::Lt | BinOpKind::Gte) { '<' } else { '>' };
                let jinja = format!("{} {sign} {}", self.jinja(left), self.jinja(right));
                let holds = self.assume(right, &Input::Expression, &jinja, None);
                Value::flag(holds == matches!(op, BinOpKind::Lt | BinOpKind::Gt))
            }
            _ => return None,
        })
    }

    fn truth(&mut self, value: &Value, site: &Expr) -> bool {
        match value {
            Value::Known { truth, .. } => *truth,
            Value::Unknown { input, jinja } => self.assume(site, input, jinja, None),
        }
    }

    /// Whether `subject`, the value of `left`, equals the value of `right`.
    fn equal(&mut self, subject: &Value, left: &Expr<'a>, right: &Expr<'a>) -> bool {
        match ((subject, left), (&self.evaluate(right), right)) {
            ((Value::Known { text: a, .. }, _), (Value::Known { text: b, .. }, _)) => a == b,
            ((Value::Unknown { input, jinja }, _), (Value::Known { text, .. }, constant))
            | ((Value::Known { text, .. }, constant), (Value::Unknown { input, jinja }, _)) => {
                self.assume(right, input, jinja, Some((text, constant)))
            }
            _ => {
                let jinja = format!("{} == {}", self.jinja(left), self.jinja(right));
                self.assume(right, &Input::Expression, &jinja, None)
            }
        }
    }

    /// Notes a test of an unknown value, for truth or against a constant, and gives its outcome.
    fn assume(
        &mut self,
        site: &Expr,
        input: &Input,
        jinja: &str,
        constant: Option<(&str, &Expr)>,
    ) -> bool {
        let subject = match input {
            Input::Define(name) => name.clone(),
            Input::Environment(name) => format!("env.{name}"),
            _ => jinja.replace('"', "'").replace(char::is_whitespace, ""),
        };
        let (text, negation) = match constant.map(|(_, constant)| self.jinja(constant)) {
            Some(other) => (format!("{jinja} == {other}"), format!("{jinja} != {other}")),
            None => (jinja.to_owned(), format!("not ({jinja})")),
        };
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let portable =
            text.len() < LONGEST_TEST && !words.any(|word| self.template.locals.contains(word));
        let equals = constant.map(|(value, _)| value.chars().take(LONGEST_TEST).collect());
        let condition = Condition { subject, equals, text, negation, portable };
        let holds = self.assumed.holds(&condition);
        self.tested.push((site.span().end_offset as usize, condition));
        holds
    }

    /// An expression as the template spells it.
    fn jinja(&self, expression: &Expr) -> String {
        let span = start(expression)..expression.span().end_offset as usize;
        let text: String =
            self.template.source.get(span).unwrap_or_default().chars().take(LONGEST_TEST).collect();
        // The start of `(a or b) | int` is that of `a`.
        "(".repeat(text.matches(')').count().saturating_sub(text.matches('(').count())) + &text
    }
}

/// Where an expression starts. The span of a suffix, such as a filter, leaves out its operand.
fn start(expression: &Expr) -> usize {
    let operand = match expression {
        Expr::Call(call) => Some(&call.expr),
        Expr::GetAttr(attribute) => Some(&attribute.expr),
        Expr::GetItem(item) => Some(&item.expr),
        Expr::Slice(slice) => Some(&slice.expr),
        Expr::Test(test) => Some(&test.expr),
        Expr::Filter(filter) => filter.expr.as_ref(),
        Expr::BinOp(operation) => Some(&operation.left),
        _ => None,
    };
    operand.map_or(expression.span().start_offset as usize, start)
}

/// The `NAME` in `env.NAME`, `env['NAME']` or `env.get('NAME', default)`.
fn environment_variable(expression: &Expr) -> Option<String> {
    let is_env = |object: &Expr| matches!(object, Expr::Var(name) if name.id == "env");
    let name = match expression {
        Expr::GetAttr(attribute) if is_env(&attribute.expr) => return Some(attribute.name.into()),
        Expr::GetItem(item) if is_env(&item.expr) => &item.subscript_expr,
        Expr::Call(call) => match (&call.expr, call.args.first()?) {
            (Expr::GetAttr(get), CallArg::Pos(name)) if get.name == "get" && is_env(&get.expr) => {
                name
            }
            _ => return None,
        },
        _ => return None,
    };
    match name {
        Expr::Const(name) => name.value.as_str().map(str::to_owned),
        _ => None,
    }
}
