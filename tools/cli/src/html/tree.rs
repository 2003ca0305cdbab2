//! The page of `ringfort tree compare`.

use anyhow::Result;
use ringfort_tree_model::{Cycles, Setting, Slowdown, Translation};
use serde_json::{Value, json};

use super::bars::{Bar, scaled};
use crate::comparison::{Comparison, spread};

/// For [`Cycles::PARTS`].
const COLOURS: [&str; 7] = ["grey", "blue", "teal", "green", "violet", "amber", "rose"];

pub fn comparison(comparison: &Comparison) -> Result<String> {
    let keys = Cycles::PARTS.iter().zip(COLOURS).map(|((_, name), colour)| json!([name, colour]));
    let context = json!({
        "title": comparison.title(),
        "summary": comparison.summary(),
        "settings": Setting::ALL.map(|each| setting(comparison, each)),
        "parts": keys.collect::<Value>(),
        "walks": { "title": Comparison::WALKS, "bars": walks(comparison) },
        "findings": comparison.findings(),
        "method": comparison.method(),
    });
    super::page("tree.html", include_str!("tree.html"), &context)
}

/// Paging can be a hundred times all the rest, so that is drawn again without it.
fn setting(comparison: &Comparison, setting: Setting) -> Value {
    let slowdowns = comparison.slowdowns(setting);
    let bars = |draw: fn(Slowdown) -> (String, Cycles)| {
        let bars = slowdowns.map(|(scheme, slowdown)| {
            let (figure, cycles) = draw(slowdown);
            let parts: Vec<_> = COLOURS.into_iter().zip(cycles.parts()).collect();
            Bar::new(scheme.title().into(), figure, parts)
        });
        scaled(bars.into())
    };
    let without_paging = slowdowns.iter().any(|(_, it)| it.cycles.paging > 0.0).then(|| {
        bars(|slowdown| {
            let cycles = Cycles { paging: 0.0, ..slowdown.cycles };
            (format!("{:.2}", cycles.total() / cycles.unprotected()), cycles)
        })
    });
    json!({
        "title": setting.title(),
        "bars": bars(|it| (spread(it.factor, 2), it.cycles)),
        "without_paging": without_paging,
    })
}

fn walks(comparison: &Comparison) -> Vec<Bar> {
    let (counts, prices) = (comparison.counts(), comparison.prices);
    let [(_, Slowdown { cycles, .. }), ..] = comparison.slowdowns(Setting::Paper);
    let bars = Translation::ALL.map(|translation| {
        let walking = prices.walk_cycles(counts, translation);
        let parts = [("grey", cycles.instructions), ("blue", cycles.data), ("amber", walking)];
        let figure = spread(prices.walk_slowdown(counts, translation), 3);
        Bar::new(translation.title().into(), figure, parts)
    });
    scaled(bars.into())
}
