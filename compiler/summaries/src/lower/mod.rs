//! Turns a line into what the pass reads: how each argument is used, the recipe or the replacement,
//! and how pointers flow.

mod flows;
mod steps;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::kinds::Kind;
use crate::syntax::{Clause, Dialect, Factor, Function, Parameter, Result};

/// A recipe counts its steps in a byte, and a parameter may take two.
const MOST_PARAMETERS: usize = 100;

/// What the callee does through an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    Ignored,
    Shallow,
    Deep,
    Retained,
    Plain,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub arguments: Vec<Reach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rest: Option<Reach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recipe: Option<Vec<u8>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    always: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<Vec<u8>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub va: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flows: Vec<[String; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Vec<String>>,
    #[serde(skip)]
    pub takes_list: bool,
}

/// A function, with the names that its line may use.
struct Scope<'a> {
    function: &'a Function<'a>,
    sizes: &'a BTreeMap<String, u32>,
    dialect: Dialect,
}

pub fn lower(
    function: &Function,
    sizes: &BTreeMap<String, u32>,
    dialect: Dialect,
) -> Result<Summary> {
    let scope = Scope { function, sizes, dialect };
    scope.check()?;
    let mut summary = Summary { flows: scope.flows()?, ..Summary::default() };
    for parameter in &function.parameters {
        if parameter.is_rest {
            summary.rest = Some(scope.reach(parameter));
        } else {
            summary.arguments.push(scope.reach(parameter));
        }
        summary.takes_list |= parameter.kind == Some(Kind::List);
    }
    for clause in &function.clauses {
        match clause {
            Clause::Via(name) => {
                let name = name.unwrap_or(function.names[0].trim_start_matches('_'));
                summary.replace = Some(format!("__ringfort_{name}"));
            }
            Clause::Always => summary.always = true,
            Clause::Size(names) => {
                let indices = names.iter().map(|name| Ok(scope.named(name)?.0));
                summary.size = Some(indices.collect::<Result<_>>()?);
            }
            Clause::Calls(terms) => {
                summary
                    .calls
                    .push(terms.iter().map(|&term| scope.term(term)).collect::<Result<_>>()?);
            }
            Clause::Flow(to, from) => summary.flows.push([scope.term(*to)?, scope.term(*from)?]),
        }
    }
    if summary.replace.is_none() {
        summary.recipe = scope.recipe()?;
    }
    Ok(summary)
}

impl<'a> Scope<'a> {
    fn parameters(&self) -> impl Iterator<Item = (u8, &'a Parameter<'a>)> + use<'a> {
        (0..u8::MAX).zip(&self.function.parameters)
    }

    fn named(&self, name: &str) -> Result<(u8, &'a Parameter<'a>)> {
        let found = self.parameters().find(|(_, parameter)| parameter.name == Some(name));
        found.ok_or_else(|| format!("no parameter is called `{name}`"))
    }

    /// The format among the parameters, if there is one.
    fn format(&self) -> Option<Kind> {
        let mut kinds = self.parameters().filter_map(|(_, parameter)| parameter.kind);
        kinds.find(|kind| matches!(kind, Kind::Print(_) | Kind::Scan(_)))
    }

    /// The rules that concern more than one parameter.
    fn check(&self) -> Result<()> {
        let parameters = &self.function.parameters;
        if parameters.len() > MOST_PARAMETERS {
            return Err(format!("a function may have at most {MOST_PARAMETERS} parameters"));
        }
        let is_length = |name| {
            let mut lengths = parameters.iter().filter_map(|other| other.length.as_ref());
            lengths.any(|length| length.factors.contains(&Factor::Name(name)))
        };
        for (index, parameter) in self.parameters() {
            if parameter.is_rest && usize::from(index) + 1 != parameters.len() {
                return Err("`...` must come last".into());
            }
            if parameter.kind == Some(Kind::List) && self.format().is_none() {
                return Err("a `va_list` needs a `printf` or `scanf` format".into());
            }
            let Some(name) = parameter.name else { continue };
            if self.named(name)?.0 != index {
                return Err(format!("two parameters are called `{name}`"));
            }
            // Otherwise a misspelt kind would pass for the name of a number.
            if parameter.kind.is_none() && !is_length(name) && self.function.clauses.is_empty() {
                return Err(format!(
                    "`{name}` is not a kind of parameter, and no length uses it; \
                     write `_` for a parameter that is not read through"
                ));
            }
        }
        Ok(())
    }

    fn reach(&self, parameter: &Parameter) -> Reach {
        match parameter.kind {
            None if parameter.is_rest && self.format().is_some() => Reach::Shallow,
            None | Some(Kind::Ignored | Kind::Cookie) => Reach::Ignored,
            Some(Kind::Retained) => Reach::Retained,
            Some(Kind::Plain) => Reach::Plain,
            _ if parameter.indirect || parameter.is_rest => Reach::Deep,
            Some(
                Kind::Strings
                | Kind::Options
                | Kind::Vector
                | Kind::Message
                | Kind::Messages
                | Kind::List
                | Kind::SocketOption,
            ) => Reach::Deep,
            Some(_) => Reach::Shallow,
        }
    }
}
