//! What people read on the screen.

mod library;
mod page;
mod replay;
mod tree;
mod tune;

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use ringfort_tune::{Estimate, Finding, Severity};

pub use self::library::Offer;
pub use self::page::Page;
pub use self::replay::{Replayed, method, replay};
pub use self::tree::comparison;
pub use self::tune::{runs, tune};

const BOLD: Style = Style::new().bold();

fn style(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

pub fn say(message: impl Display) {
    // With standard error gone, there is nowhere to complain.
    _ = writeln!(anstream::stderr(), "{message}");
}

pub fn say_error(message: impl Display) {
    let style = style(Severity::Error);
    say(format_args!("{style}error:{style:#} {message}"));
}

pub fn say_warning(message: impl Display) {
    let style = style(Severity::Warning);
    say(format_args!("{style}warning:{style:#} {message}"));
}

/// A user's text with its control characters escaped, so that it cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}

/// A predicted time in milliseconds: the middle, and then the range.
pub fn milliseconds(Estimate { low, middle, high }: Estimate) -> String {
    let digits = usize::from(middle < 10.0);
    if high > 0.0 {
        format!("{middle:.digits$} ({low:.digits$}-{high:.digits$})")
    } else {
        "0".into()
    }
}

/// Findings alone, and then one sentence. `file` is what their lines refer to.
pub fn findings(findings: &[Finding], file: &str, conclusion: &str) -> String {
    let mut page = Page::default();
    page.findings(findings, file);
    page.paragraph(conclusion);
    page.finish()
}
