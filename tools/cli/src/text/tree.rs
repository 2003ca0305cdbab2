//! The screen of `ringfort tree compare`.

use ringfort_tree_model::{Cycles, Scheme, Setting, Slowdown, Translation};

use super::Page;
use crate::comparison::{Comparison, spread};

pub fn comparison(comparison: &Comparison) -> String {
    let (counts, mut page) = (comparison.counts(), Page::default());
    page.paragraph(&format!("{}: {}", comparison.title(), comparison.summary()));
    for setting in Setting::ALL {
        page.heading(setting.title());
        let headings = ["Predicted", "Slowdown"].into_iter().chain(Cycles::PARTS.map(|it| it.1));
        let times = comparison.slowdowns(setting).map(|(scheme, Slowdown { factor, cycles })| {
            let parts = cycles.parts().map(|part| format!("{:.2}", part / cycles.unprotected()));
            (scheme.title(), [spread(factor, 2)].into_iter().chain(parts).collect())
        });
        table(&mut page, headings, times);

        let events = Scheme::ALL.map(|scheme| {
            let it = counts.tally(setting, scheme);
            let events = [it.nodes.reads, it.nodes.writes, it.overflows, it.mounts, it.swaps];
            (scheme.title(), events.map(|count| count.to_string()).into())
        });
        let headings = ["Counted", "Nodes read", "Nodes written", "Overflows", "Mounts", "Swaps"];
        table(&mut page, headings, events);
    }

    page.heading(Comparison::WALKS);
    let walks = Translation::ALL.map(|translation| {
        let slowdown = spread(comparison.prices.walk_slowdown(counts, translation), 3);
        let tally = counts.walk_tally(translation);
        (translation.title(), vec![slowdown, tally.entries.to_string(), tally.reads.to_string()])
    });
    let headings = ["Translation", "Slowdown, predicted", "Entries read, counted", "Not cached"];
    table(&mut page, headings, walks);
    page.paragraph(&comparison.method());
    page.findings(&comparison.findings(), "");
    page.finish()
}

fn table(
    page: &mut Page,
    headings: impl IntoIterator<Item = &'static str>,
    rows: [(&str, Vec<String>); 3],
) {
    let rows = rows.map(|(name, cells)| [name.into()].into_iter().chain(cells).collect());
    let headings = headings.into_iter().map(String::from).collect();
    page.table([headings].into_iter().chain(rows).collect(), 1..usize::MAX);
}
