//! The result of `ringfort tree compare`, and the sentences that its text and its page share.

use ringfort_base::Pages;
use ringfort_record::Outcome;
use ringfort_tree_model::{
    Counts, Hardware, LINE_BYTES, Prices, Random, Scheme, Setting, Shape, Slowdown, Spread, Trace,
};
use ringfort_tune::{Finding, Severity, counted, human};

pub enum Subject {
    Random(Random, Counts),
    Program { name: String, trace: Trace, outcome: Outcome },
}

pub struct Comparison {
    pub subject: Subject,
    pub hardware: Hardware,
    pub prices: Prices,
}

impl Comparison {
    pub const WALKS: &str = "Page walks: guarded tables beside two stages";

    pub fn counts(&self) -> &Counts {
        match &self.subject {
            Subject::Random(_, counts) => counts,
            Subject::Program { trace, .. } => &trace.counts,
        }
    }

    pub fn slowdowns(&self, setting: Setting) -> [(Scheme, Slowdown); 3] {
        Scheme::ALL.map(|scheme| (scheme, self.prices.slowdown(self.counts(), setting, scheme)))
    }

    pub fn failed(&self) -> bool {
        matches!(self.subject, Subject::Program { outcome, .. } if outcome.failed())
    }

    pub fn findings(&self) -> Vec<Finding> {
        let Subject::Program { name, trace, outcome } = &self.subject else { return Vec::new() };
        let finding = |id, severity, message| Finding { id, severity, line: None, message };
        let failed = outcome.failed().then(|| {
            let status = outcome.status();
            let message =
                format!("{name} ended with status {status}, so it may have stopped early.");
            finding("failed-run", Severity::Error, message)
        });
        let untraced = trace.untraced.iter().map(|why| {
            finding(
                "not-traced",
                Severity::Warning,
                format!("{why}. It is left out of the figures."),
            )
        });
        let left = (trace.left_running > 0).then(|| {
            let message = format!(
                "{name} left {} running, whose later work is not in the figures. Keep a server in \
                 the foreground.",
                counted(trace.left_running, "process")
            );
            finding("left-running", Severity::Warning, message)
        });
        let stopped = matches!(outcome, Outcome::Stopped(_)).then(|| {
            let message = format!("{name} was stopped, and the figures cover its run until then.");
            finding("stopped-run", Severity::Note, message)
        });
        failed.into_iter().chain(untraced).chain(left).chain(stopped).collect()
    }

    pub fn title(&self) -> String {
        match &self.subject {
            Subject::Random(random, _) => {
                format!("Random accesses to {}", human(Pages(random.pages.get())))
            }
            Subject::Program { name, .. } => name.clone(),
        }
    }

    /// What was counted.
    pub fn summary(&self) -> String {
        let Counts { instructions, reads, writes, walks, .. } = *self.counts();
        let run = match &self.subject {
            Subject::Random(Random { accesses, write_percent, seed, .. }, _) => {
                let accesses = counted(*accesses, "access");
                format!("{accesses} from seed {seed}, {write_percent}% of them stores")
            }
            Subject::Program { trace, .. } => format!(
                "{} and {}, with at most {} in use",
                counted(trace.processes, "process"),
                counted(trace.threads, "thread"),
                human(Pages(trace.peak_pages)),
            ),
        };
        format!(
            "{run}. Counted: {}, {}, {} and {}.",
            counted(instructions, "instruction"),
            counted(reads, "cache miss"),
            counted(writes, "write-back"),
            counted(walks, "TLB miss"),
        )
    }

    /// How the figures were obtained.
    pub fn method(&self) -> String {
        let (Hardware { core, metadata }, Prices { read, swap }) = (self.hardware, self.prices);
        format!(
            "Events are counted on a model: an in-order core for each thread, with {} of cache in \
             {} and {} TLB entries, and {} of metadata cache for each scheme. Slowdowns are \
             predicted, as middle (low-high), from {} cycles for a read of memory and {} for a \
             swap. They are over unprotected memory, and those of walks over plain Sv39. A \
             slowdown's parts are in units of the unprotected time, and add up to it. The paper is \
             Penglai's (Feng et al., OSDI 2021).",
            human(Pages(bytes(core.cache) / Pages(1).bytes())),
            counted(core.cache.ways() as u64, "way"),
            core.tlb.entries(),
            human(Pages(bytes(metadata) / Pages(1).bytes())),
            spread(read, 0),
            spread(swap, 0),
        )
    }
}

/// The size of a cache of lines.
pub fn bytes(cache: Shape) -> u64 {
    cache.entries() as u64 * LINE_BYTES
}

/// The middle, and then the range if there is one.
pub fn spread(Spread { low, middle, high }: Spread, digits: usize) -> String {
    let [low, middle, high] = [low, middle, high].map(|figure| format!("{figure:.digits$}"));
    if low == high { middle } else { format!("{middle} ({low}-{high})") }
}
