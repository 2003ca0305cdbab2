//! The document of `ringfort tree compare`.

use ringfort_base::Pages;
use ringfort_tree_model::{
    Counts, Cycles, Hardware, Setting, Slowdown, Spread, Traffic, Translation,
};
use serde_json::{Value, json};

use super::joined;
use crate::comparison::{Comparison, Subject, bytes};

pub fn comparison(comparison: &Comparison) -> Value {
    let (counts, prices) = (comparison.counts(), comparison.prices);
    let Counts { instructions, reads, writes, walks, .. } = *counts;
    let Hardware { core, metadata } = comparison.hardware;
    let translations = Translation::ALL.map(|translation| {
        let tally = counts.walk_tally(translation);
        let name = json!({ "translation": translation.name() });
        let parts = json!({
            "predicted_cycles": prices.walk_cycles(counts, translation) as u64,
            "counted": { "entries": tally.entries, "reads": tally.reads },
        });
        joined(joined(name, slowdown(prices.walk_slowdown(counts, translation))), parts)
    });
    let rest = json!({
        "counted": {
            "instructions": instructions,
            "cache_misses": reads,
            "write_backs": writes,
            "tlb_misses": walks,
        },
        "results": results(comparison, Setting::Paper),
        "full_size": results(comparison, Setting::FullSize),
        "walks": translations,
        "machine": {
            "cache_bytes": bytes(core.cache),
            "ways": core.cache.ways(),
            "metadata_cache_bytes": bytes(metadata),
            "tlb_entries": core.tlb.entries(),
            "memory_latency_cycles": range(prices.read),
            "paging_cycles": range(prices.swap),
        },
        "findings": comparison.findings(),
    });
    joined(subject(&comparison.subject), rest)
}

fn subject(subject: &Subject) -> Value {
    match subject {
        Subject::Random(random, _) => json!({
            "program": null,
            "random": {
                "size_bytes": Pages(random.pages.get()).bytes(),
                "accesses": random.accesses,
                "write_percent": random.write_percent,
                "seed": random.seed,
            },
        }),
        Subject::Program { name, trace, outcome } => json!({
            "program": {
                "name": name,
                "status": outcome.status(),
                "processes": trace.processes,
                "threads": trace.threads,
                "peak_bytes": Pages(trace.peak_pages).bytes(),
            },
            "random": null,
        }),
    }
}

fn results(comparison: &Comparison, setting: Setting) -> [Value; 3] {
    let traffic = |Traffic { reads, writes, hashes }| json!({ "reads": reads, "writes": writes, "hashes": hashes });
    comparison.slowdowns(setting).map(|(scheme, Slowdown { factor, cycles })| {
        let tally = comparison.counts().tally(setting, scheme);
        let cycles = Cycles::PARTS.iter().zip(cycles.parts());
        let parts = json!({
            "predicted_cycles": cycles.map(|((name, _), part)| (*name, part as u64)).collect::<Value>(),
            "counted": {
                "nodes": traffic(tally.nodes),
                "tags": traffic(tally.tags),
                "resealing": traffic(tally.resealing),
                "mounting": traffic(tally.mounting),
                "overflows": tally.overflows,
                "mounts": tally.mounts,
                "swaps": tally.swaps,
            },
        });
        joined(joined(json!({ "scheme": scheme.name() }), slowdown(factor)), parts)
    })
}

fn slowdown(factor: Spread) -> Value {
    let range = range(factor);
    json!({ "slowdown": range[1], "slowdown_range": range })
}

fn range(Spread { low, middle, high }: Spread) -> [f64; 3] {
    [low, middle, high].map(|figure| (figure * 1e6).round() / 1e6)
}
