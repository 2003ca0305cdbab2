//! What each of the report's charts shows. The colours are classes of `report.css`.

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_record::{Recording, Slice};
use ringfort_tune::stock::Sizing;
use ringfort_tune::{Estimate, Tally, human};
use serde_json::{Value, json};

use super::bars::{Bar, scaled};
use super::plot::{Axis, Plot};
use crate::report::Report;
use crate::text::{Offer, milliseconds};

/// The points across a chart of time.
const POINTS: usize = 300;
/// The most sizes of EPC to compare, each half of the one before, and the smallest.
const EPC_SIZES: usize = 5;
const LEAST_EPC: Pages = Pages::mib(1);

fn bytes(size: Pages) -> f64 {
    size.bytes() as f64
}

/// The run that the charts of time show: the one that touched most.
fn largest_run(report: &Report) -> Option<&Recording> {
    report.recordings.iter().max_by_key(|run| run.peaks().touched)
}

fn over_time(run: &Recording, most: Pages) -> Plot {
    let length = run.wall_time.as_secs_f64();
    Plot::new(Axis::seconds(length).until(length), Axis::bytes(bytes(most)))
}

pub fn memory(report: &Report) -> Option<Plot> {
    let run = largest_run(report).filter(|run| !run.wall_time.is_zero())?;
    let slices = run.over_time(POINTS);
    let series = |of: fn(&Slice) -> Pages| {
        let ends = slices.iter().skip(1).map(|slice| slice.time).chain([run.wall_time]);
        let steps = slices.iter().zip(ends).flat_map(|(slice, end)| {
            [slice.time, end].map(|time| (time.as_secs_f64(), bytes(of(slice))))
        });
        steps.collect::<Vec<_>>()
    };
    let mut plot = over_time(run, slices.iter().map(|slice| slice.largest.mapped).max()?)
        .area("Mapped", "grey", &series(|slice| slice.largest.mapped))
        .area("Touched", "teal", &series(|slice| slice.largest.touched));
    let warm_up = report.question.production.warm_up;
    if !warm_up.is_zero() {
        plot = plot.post("end of warm-up".into(), warm_up.as_secs_f64());
    }
    Some(plot)
}

/// The parts of the size without EDMM.
pub fn size(report: &Report) -> Value {
    let (sizing, size) = (report.advice.plans.sizing, report.advice.fixed.limits.memory);
    let Sizing { reserved, holes, aslr, runtime, margin } = sizing;
    let parts = [
        ("Reserved", "teal", reserved),
        ("Holes", "amber", holes),
        ("ASLR", "violet", aslr),
        ("Runtime", "blue", runtime),
        ("Margin", "rose", margin),
        ("Rounding", "grey", size.saturating_sub(sizing.needed())),
    ];
    let widths = parts.map(|(_, colour, part)| (colour, bytes(part)));
    json!({
        "bars": scaled(vec![Bar::new("Without EDMM".into(), human(size), widths)]),
        "keys": parts.map(|(name, colour, part)| (format!("{name} {}", human(part)), colour)),
    })
}

pub fn static_curve(report: &Report) -> Result<Value> {
    let (question, goal) = (&report.question, &report.question.goal);
    let curve = report.advice.static_curve(question.driver)?;
    let series = |cost: &dyn Fn(&Tally) -> Estimate| {
        let point = |(size, tally): &(Pages, Tally)| (bytes(*size), cost(tally).middle / 1e3);
        curve.points.iter().map(point).collect::<Vec<_>>()
    };
    let total = series(&|tally| goal.total_ms(tally));
    let (widest, tallest) = total.iter().fold((0.0, 0.0), |(x, y), it| (it.0.max(x), it.1.max(y)));
    let plot = Plot::new(Axis::bytes(widest).until(widest), Axis::seconds(tallest))
        .line("Load", "blue", &series(&|tally| goal.load_ms(tally)))
        .line("Run", "amber", &series(&|tally| goal.run_ms(tally)))
        .line("Total", "teal", &total)
        .post(format!("chosen: {}", human(curve.best)), bytes(curve.best));
    let subject = match curve.policy {
        Some(policy) => format!("the page manager's {policy} policy"),
        None => format!("{} with EDMM", question.runtime.title()),
    };
    Ok(json!({ "plot": plot, "subject": subject }))
}

/// Every answer's choices, on one scale.
pub fn choices(report: &Report, offer: Option<&Offer>) -> Value {
    let goal = &report.question.goal;
    let bar = |name: String, tally: Tally, chosen| {
        let figure =
            format!("{} ms, {}", milliseconds(goal.total_ms(&tally)), human(tally.peak_committed));
        let parts = [("blue", goal.load_ms(&tally).middle), ("amber", goal.run_ms(&tally).middle)];
        Bar::new(name, figure, parts).chosen(chosen)
    };
    let (plans, policies) = (report.plans(), report.policies().into_iter());
    let count = plans.len();
    let plans = plans.into_iter().map(|(name, plan, chosen)| bar(name, plan.tally, chosen));
    let policies = policies.map(|(it, chosen)| bar(it.policy.to_string(), it.tally, chosen));
    let end = count + policies.len();
    // The library's first choice is the runtime without it, which is among the plans.
    let library = offer.into_iter().flat_map(|offer| &offer.choices[1..]);
    let library = library.map(|(name, tally, chosen)| bar(name.clone(), *tally, *chosen));
    let bars = scaled(plans.chain(policies).chain(library).collect());
    json!({ "stock": bars[..count], "ours": bars[count..end], "library": bars[end..] })
}

/// The working set over time, and its misses in EPCs of several sizes.
pub fn working_set(report: &Report) -> Option<Value> {
    let run = largest_run(report)?;
    let (all, share) = (run.working_set(), report.question.goal.epc);
    let set = Some(all.since(report.question.production.warm_up)).filter(|set| !set.is_empty())?;
    let mut start = 0.0;
    let steps = all.over_time().into_iter().flat_map(|(end, used)| {
        let times = [std::mem::replace(&mut start, end.as_secs_f64()), end.as_secs_f64()];
        times.map(|time| (time, bytes(used)))
    });
    let mut plot =
        over_time(run, all.peak()).area("Working set", "violet", &steps.collect::<Vec<_>>());
    if let Some(share) = share {
        plot = plot.level(format!("your EPC: {}", human(share)), bytes(share));
    }

    let roomy = Pages(set.peak().0.next_power_of_two()).max(LEAST_EPC);
    let halves = (0..EPC_SIZES).map(|times| Pages(roomy.0 >> times));
    let mut sizes: Vec<_> = halves.filter(|&size| size >= LEAST_EPC).chain(share).collect();
    sizes.sort_unstable();
    sizes.dedup();
    let bars = sizes.into_iter().map(|epc| {
        let rate = set.misses_per_second(epc);
        let figure = if rate > 0.0 { format!("{rate:.0} a second") } else { "fits".into() };
        Bar::new(format!("EPC of {}", human(epc)), figure, [("rose", rate)])
            .chosen(Some(epc) == share)
    });
    Some(json!({ "plot": plot, "misses": scaled(bars.collect()), "peak": human(set.peak()) }))
}
