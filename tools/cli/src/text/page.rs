//! Blocks of text, a blank line apart. Prose is wrapped only for a terminal.

use comfy_table::{CellAlignment, Table, presets};
use ringfort_tune::Finding;
use textwrap::{Options, WordSplitter};

use super::{BOLD, printable, style};

const WIDEST: usize = 100;

#[derive(Default)]
pub struct Page(Vec<String>);

impl Page {
    pub fn heading(&mut self, title: &str) {
        self.0.push(format!("{BOLD}== {title} =={BOLD:#}"));
    }

    pub fn paragraph(&mut self, text: &str) {
        self.0.push(wrapped(text, ""));
    }

    /// Lines that are meant to be copied, and so are never wrapped.
    pub fn verbatim(&mut self, text: &str, indent: &str) {
        let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
        let lines = text.lines().map(|each| format!("{indent}{}", line(each)));
        self.0.push(lines.collect::<Vec<_>>().join("\n"));
    }

    /// A table in which the columns numbered in `figures` are aligned to the right.
    pub fn table(&mut self, rows: Vec<Vec<String>>, figures: std::ops::Range<usize>) {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).add_rows(rows);
        for column in table.column_iter_mut().filter(|column| figures.contains(&column.index)) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        self.0.push(table.trim_fmt());
    }

    /// `file` is what the findings' lines refer to.
    pub fn findings(&mut self, findings: &[Finding], file: &str) {
        for Finding { id, severity, line, message } in findings {
            let place = line.map_or_else(String::new, |line| format!("{file}:{line}: "));
            let (style, message) = (style(*severity), printable(message));
            self.0.push(wrapped(
                &format!("{place}{style}{severity}{style:#} [{id}] {message}"),
                "  ",
            ));
        }
    }

    pub fn finish(self) -> String {
        self.0.join("\n\n") + "\n"
    }
}

fn wrapped(text: &str, hanging: &str) -> String {
    let columns = terminal_size::terminal_size_of(std::io::stdout());
    let width = columns.map_or(usize::MAX, |(columns, _)| usize::from(columns.0).min(WIDEST));
    let options = Options::new(width).subsequent_indent(hanging).break_words(false);
    textwrap::fill(text, options.word_splitter(WordSplitter::NoHyphenation))
}
