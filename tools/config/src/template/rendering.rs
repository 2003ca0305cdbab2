//! A template's output, with the origin of every byte.

use std::ops::Range;

use super::Condition;

/// A value that the build supplies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// The template variable of this name.
    Define(String),
    /// The environment variable of this name.
    Environment(String),
    /// The build system's variable of this name, as in `${NAME}`.
    Build(String),
    /// The variable of this name on the host that starts the enclave.
    Host(String),
    /// Anything else.
    Expression,
}

/// What produced a piece of output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A copy of the text outside tags, made once. Text may be added to it.
    Text,
    /// A copy of a constant in a tag, or of text in a loop. It may only be replaced.
    Constant,
    /// A value that the template works out, or also uses elsewhere.
    Computed,
    /// A placeholder for a value from outside.
    Input(Input),
}

/// A run of output with one origin.
#[derive(Debug)]
pub struct Piece {
    pub output: Range<usize>,
    /// Where the copied text or the tag starts in the template.
    pub source: usize,
    pub origin: Origin,
}

impl Piece {
    /// The text in the template of which `output` is a copy, if it lies in this piece.
    pub fn source_of(&self, output: &Range<usize>) -> Option<Range<usize>> {
        let copied = matches!(self.origin, Origin::Text | Origin::Constant);
        let start = self.source + output.start.checked_sub(self.output.start)?;
        (copied && output.end <= self.output.end).then(|| start..start + output.len())
    }
}

/// The output of a template on one side of its conditions.
#[derive(Debug, Default)]
pub struct Rendering {
    pub text: String,
    /// In order, and never empty ones.
    pieces: Vec<Piece>,
    /// Each condition that was tested, with the offset of its test in the template.
    pub tested: Vec<(usize, Condition)>,
    /// The offsets in `text` at which whole lines come from elsewhere.
    pub gaps: Vec<usize>,
}

impl Rendering {
    /// A file that is not a template.
    pub fn verbatim(text: &str) -> Self {
        let mut rendering = Self::default();
        rendering.push(text, 0, Origin::Text);
        rendering
    }

    pub(super) fn push(&mut self, text: &str, source: usize, origin: Origin) {
        if !text.is_empty() {
            let start = self.text.len();
            self.text.push_str(text);
            self.pieces.push(Piece { output: start..self.text.len(), source, origin });
        }
    }

    /// The pieces that overlap `output`. An empty range gets the piece that follows it.
    pub fn pieces(&self, output: &Range<usize>) -> &[Piece] {
        let first = self.pieces.partition_point(|piece| piece.output.end <= output.start);
        let end = output.end.max(output.start + 1);
        &self.pieces[first..self.pieces.partition_point(|piece| piece.output.start < end)]
    }

    /// The offset in the template that is nearest to `at` in the output.
    pub fn source_near(&self, at: usize) -> usize {
        let at = at.min(self.text.len().saturating_sub(1));
        self.pieces(&(at..at)).first().map_or(0, |piece| {
            piece.source_of(&(at..at)).map_or(piece.source, |source| source.start)
        })
    }
}
