//! Horizontal bars, each made of coloured parts, on one scale.

use serde::Serialize;

#[derive(Serialize)]
pub struct Bar {
    label: String,
    figure: String,
    chosen: bool,
    /// Each part's colour and width, which [`scaled`] makes a percentage.
    parts: Vec<(&'static str, f64)>,
}

impl Bar {
    pub fn new(label: String, figure: String, parts: impl Into<Vec<(&'static str, f64)>>) -> Self {
        Self { label, figure, chosen: false, parts: parts.into() }
    }

    pub fn chosen(self, chosen: bool) -> Self {
        Self { chosen, ..self }
    }
}

/// Makes the longest bar fill the width.
pub fn scaled(mut bars: Vec<Bar>) -> Vec<Bar> {
    let lengths = bars.iter().map(|bar| bar.parts.iter().map(|part| part.1).sum());
    let longest = lengths.fold(f64::MIN_POSITIVE, f64::max);
    for (_, width) in bars.iter_mut().flat_map(|bar| &mut bar.parts) {
        *width = (1e4 * *width / longest).round() / 100.0;
    }
    bars
}
