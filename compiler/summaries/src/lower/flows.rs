//! The flows of pointers that a signature implies. A missing one would let the pass drop a check
//! that is needed, so they err on the side of too many.

use super::Scope;
use crate::kinds::{Direction, Kind};
use crate::syntax::{Dialect, Parameter, Result, Term};

impl Scope<'_> {
    pub(super) fn term(&self, Term(stars, name): Term) -> Result<String> {
        let base = match name {
            "ret" | "new" | "outside" | "wire" | "mapped" | "rest"
                if self.dialect == Dialect::BuiltIn =>
            {
                name.to_owned()
            }
            "cookie" => "outside".to_owned(),
            _ => self.named(name)?.0.to_string(),
        };
        Ok("*".repeat(stars) + &base)
    }

    pub(super) fn flows(&self) -> Result<Vec<[String; 2]>> {
        let mut flows = Vec::new();
        for (index, parameter) in self.parameters() {
            let this = if parameter.is_rest { "rest".to_owned() } else { index.to_string() };
            if matches!(parameter.kind, Some(Kind::Cookie | Kind::Retained)) {
                flows.push(["outside".to_owned(), this.clone()]);
            }
            if let Some(target) = parameter.points_into {
                flows.push([format!("*{this}"), self.term(Term(0, target))?]);
            }
            let (depths, direction) = self.carried(parameter);
            for place in self.destinations() {
                for &depth in depths {
                    let (place, inside) = (place.to_owned(), "*".repeat(depth) + &this);
                    if direction != Direction::Out {
                        flows.push([place.clone(), inside.clone()]);
                    }
                    if direction != Direction::In {
                        flows.push([inside, place]);
                    }
                }
            }
        }
        if let Some(target) = self.function.result {
            flows.push(["ret".to_owned(), self.term(Term(0, target))?]);
        }
        Ok(flows)
    }

    /// How deep behind a parameter lie bytes that may be pointers, and which way they travel.
    fn carried(&self, parameter: &Parameter) -> (&'static [usize], Direction) {
        let direction = parameter.direction.unwrap_or(Direction::In);
        // `%p` prints a pointer or reads one. A `va_list` may hold its arguments, or point to them.
        match (parameter.kind, self.format()) {
            (None, Some(Kind::Print(_))) if parameter.is_rest => (&[0], Direction::In),
            (None, Some(_)) if parameter.is_rest => (&[1], Direction::Out),
            (Some(Kind::List), Some(Kind::Print(_))) => (&[1, 2], Direction::In),
            (Some(Kind::List), _) => (&[2, 3], Direction::Out),
            (Some(Kind::Data), _) => (&[1], direction),
            // Nothing is known of what a user's function does with its bytes.
            (Some(Kind::Bytes), _) if self.dialect == Dialect::Public => (&[1], direction),
            (Some(Kind::Vector), _) => (&[2], direction),
            (Some(Kind::Message | Kind::Messages), _) => (&[3], direction),
            _ => (&[], direction),
        }
    }

    /// Where such bytes may go. A user's library may also show them to a callback.
    fn destinations(&self) -> impl Iterator<Item = &'static str> {
        ["wire"].into_iter().chain((self.dialect == Dialect::Public).then_some("*outside"))
    }
}
