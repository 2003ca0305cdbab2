//! The goal for one environment variable.

use super::outside::Request;
use super::step::Step;
use crate::environment::{Spelling, Variable, quote, spell, variables};
use crate::side::{Site, is_identifier};
use crate::sides::Sides;
use crate::template::Input;
use crate::{Error, Problem};

pub fn step(sides: &Sides, name: &str, value: &str) -> Result<Step, Error> {
    if !is_identifier(name) || value.contains('\0') {
        let cause = format!("{name:?} with the value {value:?} is not an environment variable");
        return Err(Error::Unsafe { line: None, cause });
    }
    let runtime = sides.runtime;
    let mut step = Step::default();
    let Some(Spelling { text, key, literal }) = spell(runtime, &sides.all[0], name, value) else {
        let message = format!("this runtime's config has no place to set `{name}`");
        step.notes.push(Problem::note("no-environment", None, message));
        return Ok(step);
    };
    let request = |input, line| Request::text(input, &key, line, value, &literal);
    let quoted = quote(runtime, &text);
    let escaped = &quoted[1..quoted.len() - 1];

    let mut lacking = Vec::new();
    for (index, side) in sides.all.iter().enumerate() {
        let found = variables(runtime, side).into_iter().rfind(|found| found.name == name);
        let Some(Variable { value: old, entry, .. }) = found else {
            lacking.push(index);
            continue;
        };
        let line = Some(side.line(entry));
        match (old, side.site(entry)) {
            (None, _) => step.requests.push(request(Input::Host(name.into()), line)),
            // The template puts an input between quotes as it is, so it must come escaped.
            (_, Site::Outside(input)) => {
                step.requests.push(Request { bare: escaped.into(), ..request(input, line) });
            }
            (Some(old), _) if old == value => {}
            _ => {
                let keeps_quotes = side.written(entry).starts_with('\'')
                    && escaped == text
                    && !text.contains('\'');
                let whole = if keeps_quotes { format!("'{text}'") } else { quoted.clone() };
                step.replace(side, entry, whole, escaped.into())?;
            }
        }
    }
    if lacking.iter().any(|&side| sides.all[side].values.partial) {
        step.requests.push(request(Input::Expression, None));
    } else if !lacking.is_empty() {
        step.add(sides, &lacking, &key, &literal)?;
    }
    Ok(step)
}
