//! Results as Markdown, aligned so that they read as well in a terminal as in the docs.

use std::fmt;

use ringfort_base::Pages;

/// A table whose first column names the rows and whose other columns hold figures.
#[derive(Clone, Debug)]
pub struct Table {
    /// The headings come first.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these headings and no rows.
    pub fn new(headings: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { rows: vec![headings.into_iter().map(Into::into).collect()] }
    }

    /// Adds a row.
    ///
    /// # Panics
    ///
    /// Unless there is one cell for each heading.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<String>>) {
        let cells: Vec<_> = cells.into_iter().map(Into::into).collect();
        assert_eq!(cells.len(), self.rows[0].len(), "a row needs one cell for each heading");
        self.rows.push(cells);
    }

    fn width(&self, column: usize) -> usize {
        self.rows.iter().map(|row| row[column].chars().count()).fold(1, usize::max)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<_> = (0..self.rows[0].len()).map(|column| self.width(column)).collect();
        for (index, row) in self.rows.iter().enumerate() {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                match column {
                    0 => write!(f, "| {cell:<width$} ")?,
                    _ => write!(f, "| {cell:>width$} ")?,
                }
            }
            writeln!(f, "|")?;
            if index == 0 {
                for (column, width) in widths.iter().enumerate() {
                    write!(f, "|{}{}", "-".repeat(width + 1), if column == 0 { '-' } else { ':' })?;
                }
                writeln!(f, "|")?;
            }
        }
        Ok(())
    }
}

/// A size in MiB, for a table's cell.
pub fn mib(pages: Pages) -> String {
    format!("{:.1}", pages.0 as f64 / Pages::mib(1).0 as f64)
}

/// A figure beside the limit that the project promises for it.
#[derive(Clone, Debug)]
pub struct Target {
    what: String,
    figure: f64,
    relation: &'static str,
    limit: f64,
    met: bool,
}

impl Target {
    /// `figure` should not be above `limit`.
    pub fn at_most(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        Self { what: what.into(), figure, relation: "at most", limit, met: figure <= limit }
    }

    /// `figure` should be less than `limit`.
    pub fn below(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        Self { what: what.into(), figure, relation: "below", limit, met: figure < limit }
    }

    /// `figure` should not be below `limit`.
    pub fn at_least(what: impl Into<String>, figure: f64, limit: f64) -> Self {
        Self { what: what.into(), figure, relation: "at least", limit, met: figure >= limit }
    }

    /// Adds to its name the setting in which the figure was obtained.
    #[must_use]
    pub fn under(self, setting: impl fmt::Display) -> Self {
        Self { what: format!("{}, under {setting}", self.what), ..self }
    }

    /// Whether the promise is kept. It never is by a figure that is not a number.
    pub fn is_met(&self) -> bool {
        self.met
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, figure, relation, limit, met } = self;
        let verdict = if *met { "met" } else { "MISSED" };
        write!(f, "- {what}: {figure:.3} (target: {relation} {limit}): {verdict}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_align_left_and_figures_right() {
        let mut table = Table::new(["Name", "MiB"]);
        table.row(["go".into(), mib(Pages(3200))]);
        assert_eq!(table.to_string(), "| Name |  MiB |\n|------|-----:|\n| go   | 12.5 |\n");
    }

    #[test]
    fn a_target_is_met_up_to_its_limit() {
        let line = |figure| Target::at_most("Cost", figure, 1.2).to_string();
        assert_eq!(line(1.2), "- Cost: 1.200 (target: at most 1.2): met");
        assert_eq!(line(1.25), "- Cost: 1.250 (target: at most 1.2): MISSED");
        assert!(Target::at_least("Gain", 20.0, 20.0).is_met());
        assert!(!Target::at_least("Gain", 19.0, 20.0).is_met());
        assert!(!Target::below("Cost", 1.0, 1.0).is_met());
        assert!(!Target::at_most("Cost", f64::NAN, 1.2).is_met());
    }
}
