//! A line chart. Every position is a percentage, so the page can stretch the chart to any width
//! while its labels stay text of the usual size.

use std::fmt::Write;

use serde::Serialize;

/// The most steps between the labels of an axis.
const MOST_STEPS: f64 = 4.0;

pub struct Axis {
    unit: &'static str,
    /// The quantities in one unit.
    scale: f64,
    step: f64,
    end: f64,
}

impl Axis {
    /// From zero to a round number of `unit` that reaches `most`.
    fn new(most: f64, unit: &'static str, scale: f64, round: fn(f64) -> f64) -> Self {
        let most = if most > 0.0 { most / scale } else { 1.0 };
        let step = round(most / MOST_STEPS);
        Self { unit, scale, step, end: (most / step).ceil() * step }
    }

    pub fn bytes(most: f64) -> Self {
        let (unit, scale) = if most > 2048.0 * MIB { ("GiB", 1024.0 * MIB) } else { ("MiB", MIB) };
        Self::new(most, unit, scale, |least| least.log2().ceil().exp2())
    }

    pub fn seconds(most: f64) -> Self {
        let (unit, scale) = if most < 1.0 { ("ms", 1e-3) } else { ("s", 1.0) };
        Self::new(most, unit, scale, |least| {
            let power = 10_f64.powf(least.log10().floor());
            [1.0, 2.0, 5.0]
                .map(|it| it * power)
                .into_iter()
                .find(|&it| it >= least)
                .unwrap_or(10.0 * power)
        })
    }

    /// Ends at `most` itself, where the data does.
    pub fn until(self, most: f64) -> Self {
        Self { end: if most > 0.0 { most / self.scale } else { self.end }, ..self }
    }

    fn percent(&self, value: f64) -> f64 {
        (1e4 * value / self.scale / self.end).round() / 100.0
    }

    fn ticks(&self) -> Vec<Mark> {
        let values = (0..).map(|step| f64::from(step) * self.step);
        let values = values.take_while(|&value| value <= self.end * 1.0001);
        let mark = |value: f64| Mark {
            at: self.percent(value * self.scale),
            label: match (value * 1e3).round() / 1e3 {
                0.0 => "0".into(),
                value => format!("{value} {}", self.unit),
            },
        };
        values.map(mark).collect()
    }
}

const MIB: f64 = 1_048_576.0;

#[derive(Serialize)]
struct Mark {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Line {
    name: &'static str,
    colour: &'static str,
    points: String,
    /// The points that close the area under the line, if it is filled.
    floor: Option<String>,
}

#[derive(Serialize)]
pub struct Plot {
    #[serde(skip)]
    axes: (Axis, Axis),
    x_ticks: Vec<Mark>,
    y_ticks: Vec<Mark>,
    lines: Vec<Line>,
    /// Labelled rules across the chart, and down it.
    levels: Vec<Mark>,
    posts: Vec<Mark>,
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        let (x_ticks, y_ticks) = (x.ticks(), y.ticks());
        Self { axes: (x, y), x_ticks, y_ticks, lines: vec![], levels: vec![], posts: vec![] }
    }

    pub fn line(mut self, name: &'static str, colour: &'static str, data: &[(f64, f64)]) -> Self {
        let mut points = String::new();
        for &(x, y) in data {
            _ = write!(points, "{},{:.2} ", self.axes.0.percent(x), 100.0 - self.axes.1.percent(y));
        }
        self.lines.push(Line { name, colour, points, floor: None });
        self
    }

    /// A line with the area under it filled.
    pub fn area(self, name: &'static str, colour: &'static str, data: &[(f64, f64)]) -> Self {
        let x = |point: Option<&(f64, f64)>| point.map_or(0.0, |&(x, _)| self.axes.0.percent(x));
        let floor = format!("{},100 {},100", x(data.last()), x(data.first()));
        let mut plot = self.line(name, colour, data);
        if let Some(line) = plot.lines.last_mut() {
            line.floor = Some(floor);
        }
        plot
    }

    /// A rule at `y`, if that is on the chart.
    pub fn level(mut self, label: String, y: f64) -> Self {
        let at = self.axes.1.percent(y);
        self.levels.extend((at <= 100.0).then_some(Mark { at, label }));
        self
    }

    /// A rule at `x`.
    pub fn post(mut self, label: String, x: f64) -> Self {
        self.posts.push(Mark { at: self.axes.0.percent(x).min(100.0), label });
        self
    }
}
