//! Reads one line of summaries.
//!
//! ```text
//! line      = [["struct"] NAME "=" NUMBER | NAME+ "(" parameters ")" ["->" NAME] (";" clause)*]
//! parameter = ["*"] [direction] [kind] ["[" length "]"] [NAME ["->" NAME] | "->" NAME | "..."]
//! length    = ["result" "of"] factor ("*" factor)*
//! factor    = NUMBER | NAME | "*" NAME
//! clause    = "via" [NAME] | "always" | "size" NAME* | "calls" term+ | term "<-" term
//! term      = "*"* NAME
//! ```

use crate::kinds::{self, Direction, Kind};

/// Whose text it is. Users have neither clauses nor a leading `*`, and fewer kinds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Public,
    BuiltIn,
}

pub enum Line<'a> {
    Blank,
    Size(&'a str, u32),
    Function(Function<'a>),
}

pub struct Function<'a> {
    pub names: Vec<&'a str>,
    pub parameters: Vec<Parameter<'a>>,
    pub result: Option<&'a str>,
    pub clauses: Vec<Clause<'a>>,
}

pub struct Parameter<'a> {
    pub indirect: bool,
    pub direction: Option<Direction>,
    /// `None` for a bare name or a bare `...`.
    pub kind: Option<Kind>,
    pub length: Option<Length<'a>>,
    pub name: Option<&'a str>,
    pub points_into: Option<&'a str>,
    pub is_rest: bool,
}

pub struct Length<'a> {
    pub to_result: bool,
    pub factors: Vec<Factor<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Factor<'a> {
    Number(u32),
    Name(&'a str),
    Behind(&'a str),
}

pub enum Clause<'a> {
    Via(Option<&'a str>),
    Always,
    Size(Vec<&'a str>),
    Calls(Vec<Term<'a>>),
    Flow(Term<'a>, Term<'a>),
}

/// A name, dereferenced so many times.
#[derive(Clone, Copy)]
pub struct Term<'a>(pub usize, pub &'a str);

pub type Result<T> = std::result::Result<T, String>;

pub fn parse(line: &str, dialect: Dialect) -> Result<Line<'_>> {
    let mut parser = Parser { rest: line.split('#').next().unwrap_or(line), dialect };
    let line = parser.line()?;
    if parser.peek().is_empty() { Ok(line) } else { parser.expected("the end of the line") }
}

/// `$` and `.` are in the names of some symbols.
fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.')
}

struct Parser<'a> {
    rest: &'a str,
    dialect: Dialect,
}

impl<'a> Parser<'a> {
    /// The next token, which is empty at the end.
    fn peek(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        let rest = self.rest;
        let symbol = ["...", "->", "<-"].into_iter().find(|symbol| rest.starts_with(symbol));
        let length = match (symbol, rest.chars().next()) {
            (Some(symbol), _) => symbol.len(),
            (_, Some(c)) if is_word(c) => {
                let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
                word.find("...").unwrap_or(word.len())
            }
            (_, c) => c.map_or(0, char::len_utf8),
        };
        &rest[..length]
    }

    fn take_if<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let token = self.peek();
        let value = read(token)?;
        self.rest = &self.rest[token.len()..];
        Some(value)
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.take_if(|token| (token == wanted).then_some(())).is_some()
    }

    fn one_of<T: Copy>(&mut self, words: &[(&str, T)]) -> Option<T> {
        self.take_if(|token| words.iter().find(|(word, _)| *word == token).map(|&(_, value)| value))
    }

    fn name(&mut self) -> Option<&'a str> {
        let starts = |c: char| c.is_ascii_alphabetic() || c == '_';
        self.take_if(|token| token.starts_with(starts).then_some(token))
    }

    fn names(&mut self) -> Vec<&'a str> {
        std::iter::from_fn(|| self.name()).collect()
    }

    fn expected<T>(&mut self, what: &str) -> Result<T> {
        Err(match self.peek() {
            "" => format!("expected {what}, but the line ends"),
            token => format!("expected {what}, but found `{}`", token.escape_debug()),
        })
    }

    fn need_name(&mut self, what: &str) -> Result<&'a str> {
        self.name().map_or_else(|| self.expected(what), Ok)
    }

    /// Decimal or hexadecimal, and perhaps in units of 1024 or its square.
    fn number(&mut self, what: &str) -> Result<u32> {
        let number = self.take_if(|token| {
            let token = token.to_ascii_lowercase();
            if let Some(digits) = token.strip_prefix("0x") {
                return u32::from_str_radix(digits, 16).ok();
            }
            let (digits, unit) = token.split_at(token.find(['k', 'm']).unwrap_or(token.len()));
            digits.parse::<u32>().ok()?.checked_mul(match unit {
                "" => 1,
                "k" | "kb" | "kib" => 1 << 10,
                "m" | "mb" | "mib" => 1 << 20,
                _ => return None,
            })
        });
        number.map_or_else(|| self.expected(what), Ok)
    }

    fn line(&mut self) -> Result<Line<'a>> {
        if self.peek().is_empty() {
            return Ok(Line::Blank);
        }
        let names = self.names();
        match names[..] {
            [] => return self.expected("the name of a function"),
            [name] | ["struct", name] if self.eat("=") => {
                return Ok(Line::Size(name, self.number("a size in bytes, below 4 GiB")?));
            }
            ["void" | "int" | "char" | "long" | "unsigned" | "const" | "struct" | "size_t", ..] => {
                return Err("a summary has no C types: it starts with the function's name".into());
            }
            _ if !self.eat("(") => return self.expected("`(`"),
            _ => {}
        }
        let mut parameters = Vec::new();
        while !self.eat(")") {
            if !parameters.is_empty() && !self.eat(",") {
                return self.expected("`,` or `)`");
            }
            parameters.push(self.parameter()?);
        }
        let result = self.arrow()?;
        let mut clauses = Vec::new();
        while self.eat(";") && self.dialect == Dialect::BuiltIn {
            clauses.push(self.clause()?);
        }
        Ok(Line::Function(Function { names, parameters, result, clauses }))
    }

    fn arrow(&mut self) -> Result<Option<&'a str>> {
        self.eat("->").then(|| self.need_name("a parameter's name after `->`")).transpose()
    }

    fn parameter(&mut self) -> Result<Parameter<'a>> {
        let built_in = self.dialect == Dialect::BuiltIn;
        let indirect = built_in && self.eat("*");
        let direction = self.one_of(kinds::DIRECTIONS);
        let kind = (self.one_of(kinds::PUBLIC))
            .or_else(|| self.one_of(if built_in { kinds::BUILT_IN } else { &[] }))
            .or(direction.map(|_| Kind::Bytes));
        let length = (kind.is_some() && self.eat("[")).then(|| self.length()).transpose()?;
        let is_rest = self.eat("...");
        let name = if is_rest { None } else { self.name() };
        match (kind, name) {
            (None, None) if !is_rest => return self.expected("a parameter"),
            (None, Some(word)) if !matches!(self.peek(), "," | ")" | "") => {
                let words = kinds::DIRECTIONS.iter().map(|(word, _)| *word);
                let words: Vec<_> =
                    words.chain(kinds::PUBLIC.iter().map(|(word, _)| *word)).collect();
                return Err(format!("`{word}` is none of {}", words.join(", ")));
            }
            _ => {}
        }
        let points_into = self.arrow()?;
        Ok(Parameter { indirect, direction, kind, length, name, points_into, is_rest })
    }

    fn length(&mut self) -> Result<Length<'a>> {
        let to_result = self.eat("result");
        if to_result && !self.eat("of") {
            return self.expected("`of` and the buffer's length");
        }
        let mut factors = Vec::new();
        while factors.is_empty() || self.eat("*") {
            factors.push(if self.eat("*") {
                Factor::Behind(self.need_name("a parameter's name after `*`")?)
            } else if let Some(name) = self.name() {
                Factor::Name(name)
            } else {
                Factor::Number(self.number("a name, or a length below 4 GiB")?)
            });
        }
        if self.eat("]") { Ok(Length { to_result, factors }) } else { self.expected("`*` or `]`") }
    }

    fn term(&mut self) -> Result<Term<'a>> {
        let stars = std::iter::from_fn(|| self.eat("*").then_some(())).count();
        Ok(Term(stars, self.need_name("a term")?))
    }

    fn clause(&mut self) -> Result<Clause<'a>> {
        Ok(if self.eat("via") {
            Clause::Via(self.name())
        } else if self.eat("always") {
            Clause::Always
        } else if self.eat("size") {
            Clause::Size(self.names())
        } else if self.eat("calls") {
            let mut terms = Vec::new();
            while !matches!(self.peek(), ";" | "") {
                terms.push(self.term()?);
            }
            Clause::Calls(terms)
        } else {
            let to = self.term()?;
            if !self.eat("<-") {
                return self.expected("`<-`");
            }
            Clause::Flow(to, self.term()?)
        })
    }
}
