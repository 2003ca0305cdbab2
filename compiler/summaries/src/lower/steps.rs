//! The recipe that a signature implies.

use ringfort_edge::recipe::{Action, Factor, Length, NOTES, Step, Unit};

use super::Scope;
use crate::kinds::Direction::{In, InOut, Out, Shared};
use crate::kinds::Kind;
use crate::syntax::{self, Dialect, Parameter, Result};

impl Scope<'_> {
    /// `None` if no argument needs a step.
    pub(super) fn recipe(&self) -> Result<Option<Vec<u8>>> {
        let mut steps = Vec::new();
        for (index, parameter) in self.parameters() {
            let step = self.step(index, parameter);
            steps.extend(step.map_err(|problem| format!("parameter {}: {problem}", index + 1))?);
        }
        // Such a step needs the address at which its length was lent.
        steps.sort_by_key(|step| step.action == Action::FillToLength);
        for (index, parameter) in self.parameters() {
            let Some(target) = parameter.points_into else { continue };
            let (Some(Kind::Bytes), Some(Out | InOut), Some(length)) =
                (parameter.kind, parameter.direction, &parameter.length)
            else {
                return Err("only an `out[..]` or `inout[..]` buffer can hold pointers".into());
            };
            if let Some(other) = self.note(&mut steps, target)? {
                let length = self.length(length)?;
                steps.push(Step { other, length, ..Step::new(Action::Points, index) });
            }
        }
        if let Some(target) = self.function.result
            && let Some(other) = self.note(&mut steps, target)?
        {
            steps.push(Step { other, ..Step::new(Action::Returns, 0) });
        }
        let bytes = [steps.len() as u8].into_iter().chain(steps.iter().flat_map(|s| s.encode()));
        Ok((!steps.is_empty()).then(|| bytes.collect()))
    }

    /// The number by which steps know the buffer called `name`, unless it is never lent.
    fn note(&self, steps: &mut [Step], name: &str) -> Result<Option<u8>> {
        let Ok((index, parameter)) = self.named(name) else { return Ok(None) };
        let next = steps.iter().filter(|step| step.note.is_some()).count() as u8;
        let Some(step) = steps.iter_mut().find(|step| step.argument == index) else {
            return Ok(None);
        };
        if self.dialect == Dialect::Public
            && !matches!(parameter.kind, Some(Kind::Bytes | Kind::String(_)))
        {
            return Err(format!("`->` must name a buffer or a string, which `{name}` is not"));
        }
        match *step.note.get_or_insert(next) {
            NOTES.. => Err(format!("`->` may name at most {NOTES} different parameters")),
            note => Ok(Some(note)),
        }
    }

    fn step(&self, index: u8, parameter: &Parameter) -> Result<Option<Step>> {
        let Some(kind) = parameter.kind else { return Ok(None) };
        let length = parameter.length.as_ref().map(|length| self.length(length)).transpose()?;
        let to_result = parameter.length.as_ref().is_some_and(|length| length.to_result);
        let first = length.map(|length| length.factors[0]);
        let is_behind = matches!(first, Some(Factor::Behind32(_) | Factor::Behind64(_)));
        let last = self.function.parameters.len() as u8 - 1;
        let ending = &self.function.parameters[usize::from(last)];
        let takes_list = ending.kind == Some(Kind::List);
        let action = match (kind, parameter.direction, length) {
            (Kind::Ignored | Kind::Cookie | Kind::Retained | Kind::Plain, None, None) => {
                return Ok(None);
            }
            (Kind::Ioctl, ..) => Action::Ioctl,
            (Kind::Fcntl, ..) => Action::Fcntl,
            (Kind::Prctl, ..) => Action::Prctl,
            (Kind::String(Unit::Byte), None, None) if parameter.is_rest => Action::StringArguments,
            _ if parameter.is_rest => {
                return Err(
                    "`...` may only follow `string`, `cookie`, `retained` or `plain`".into()
                );
            }
            (Kind::List, None, None) if index == last => return Ok(None),
            (Kind::List, None, None) => return Err("a `va_list` must come last".into()),
            (Kind::Bytes | Kind::Data, Some(Out), _) if to_result => Action::FillToResult,
            _ if to_result => return Err("only an `out[..]` buffer can have `result of`".into()),
            (Kind::Bytes | Kind::Data, Some(direction), Some(_)) => match direction {
                In => Action::Read,
                Out if is_behind => Action::FillToLength,
                Out | InOut => Action::Write,
                Shared => Action::Share,
            },
            (Kind::String(_), None | Some(In), _) => Action::ReadString,
            (Kind::String(_), Some(InOut), None) => Action::WriteString,
            (Kind::String(_), Some(Out), Some(_)) => Action::FillString,
            (Kind::Strings, None | Some(In), None) => Action::Strings,
            (Kind::Vector, Some(In), Some(_)) => Action::ReadVector,
            (Kind::Vector, Some(Out), Some(_)) => Action::WriteVector,
            (Kind::Message, Some(In), None) => Action::Send,
            (Kind::Message, Some(Out), None) => Action::Receive,
            (Kind::Messages, Some(In), Some(_)) => Action::SendMany,
            (Kind::Messages, Some(Out), Some(_)) => Action::ReceiveMany,
            (Kind::Print(_), None, None) if takes_list => Action::PrintList,
            (Kind::Scan(_), None, None) if takes_list => Action::ScanList,
            (Kind::Print(_), None, None) if ending.is_rest => Action::Print,
            (Kind::Scan(_), None, None) if ending.is_rest => Action::Scan,
            (Kind::Bits, _, Some(_)) => Action::Bits,
            (Kind::Character, _, Some(_)) => Action::Character,
            (Kind::Integer(_), ..) => Action::Integer,
            (Kind::Real(_), ..) => Action::Real,
            (Kind::Options, _, Some(_)) => Action::Options,
            (Kind::SocketOption, _, Some(_)) => Action::SocketOption,
            _ => return Err(usage(kind).into()),
        };
        let unit = match kind {
            Kind::String(unit)
            | Kind::Integer(unit)
            | Kind::Real(unit)
            | Kind::Print(unit)
            | Kind::Scan(unit) => unit,
            _ => Unit::Byte,
        };
        let (indirect, length) = (parameter.indirect, length.unwrap_or(Length::UNBOUNDED));
        Ok(Some(Step { unit, indirect, length, other: last, ..Step::new(action, index) }))
    }

    fn length(&self, length: &syntax::Length) -> Result<Length> {
        let (mut scale, mut factors) = (1_u32, Vec::new());
        for &factor in &length.factors {
            let number = match factor {
                syntax::Factor::Number(number) => number,
                syntax::Factor::Behind(name) => {
                    factors.push(self.behind(name)?);
                    continue;
                }
                syntax::Factor::Name(name) => match (self.named(name), self.sizes.get(name)) {
                    (Ok((index, Parameter { kind: None | Some(Kind::Ignored), .. })), _) => {
                        factors.push(Factor::Argument(index));
                        continue;
                    }
                    (_, Some(&size)) => size,
                    (Ok(_), _) => return Err(format!("`{name}` is a pointer: write `*{name}`")),
                    _ => return Err(format!("`{name}` is neither a parameter nor a size")),
                },
            };
            scale = scale.checked_mul(number).ok_or("a constant length must be below 4 GiB")?;
        }
        Ok(match factors[..] {
            [] => Length::constant(scale),
            [only] => Length { factors: [only, Factor::One], scale },
            [first, second] => Length { factors: [first, second], scale },
            _ => return Err("a length may use at most two parameters".into()),
        })
    }

    fn behind(&self, name: &str) -> Result<Factor> {
        let (index, parameter) = self.named(name)?;
        let size = match (parameter.kind, parameter.length.as_ref().map(|it| &it.factors[..])) {
            (Some(Kind::Bytes), Some([syntax::Factor::Number(size)])) => Some(size),
            (Some(Kind::Bytes), Some([syntax::Factor::Name(name)])) => self.sizes.get(*name),
            _ => None,
        };
        match size {
            Some(4) => Ok(Factor::Behind32(index)),
            Some(8) => Ok(Factor::Behind64(index)),
            _ => Err(format!("`{name}` holds a length, so it must be a buffer of 4 or 8 bytes")),
        }
    }
}

/// The ways to write a kind.
const fn usage(kind: Kind) -> &'static str {
    match kind {
        Kind::Bytes | Kind::Data => "a buffer needs its length, as in `in[16]` or `out[n]`",
        Kind::String(_) => "a string is `string`, `string[n]`, `inout string` or `out string[n]`",
        Kind::Vector => "a vector is `in iovec[n]` or `out iovec[n]`",
        Kind::Message => "a message is `in msghdr` or `out msghdr`",
        Kind::Messages => "messages are `in mmsghdr[n]` or `out mmsghdr[n]`",
        Kind::Print(_) | Kind::Scan(_) => {
            "a format has no direction or length, and needs `...` or `va_list` at the end"
        }
        _ => "this kind takes neither a direction nor a length",
    }
}
