//! The figures, beside their targets and floors.

use std::fmt;

use crate::{
    chart::{Bar, Chart},
    meter::medians,
};

const PEER: &str = "minio/operator";

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Mebibytes,
    Megabytes,
    PercentOfCore,
    Count,
    Times,
    ObjectsASecond,
    MebibytesASecond,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value < 1.0 => format!("{value:.2} s"),
            Self::Seconds => format!("{value:.1} s"),
            Self::Mebibytes => format!("{value:.1} MiB"),
            Self::Megabytes => format!("{value:.1} MB"),
            Self::PercentOfCore => format!("{value:.2}% of a core"),
            Self::Count if value.fract() == 0.0 => format!("{value:.0}"),
            Self::Count => format!("{value:.1}"),
            Self::Times => format!("{value:.1} times"),
            Self::ObjectsASecond => format!("{value:.0} objects/s"),
            Self::MebibytesASecond => format!("{value:.0} MiB/s"),
        }
    }
}

/// The most that a figure should be.
#[derive(Clone, Copy)]
enum Target {
    Value(f64),
    Ratio(f64),
}

#[must_use]
pub struct Row {
    case: String,
    unit: Unit,
    value: f64,
    target: Option<Target>,
    floor: Option<f64>,
    /// The figure of MinIO's operator.
    peer: Option<String>,
    is_charted: bool,
}

impl Row {
    pub fn new(case: impl Into<String>, value: f64, unit: Unit) -> Self {
        Self { case: case.into(), unit, value, target: None, floor: None, peer: None, is_charted: true }
    }

    /// The most that it should be.
    pub fn target(self, target: impl Into<Option<f64>>) -> Self {
        Self { target: target.into().map(Target::Value), ..self }
    }

    /// The most that it should be, as a multiple of its floor.
    pub fn target_ratio(self, ratio: impl Into<Option<f64>>) -> Self {
        Self { target: ratio.into().map(Target::Ratio), ..self }
    }

    /// What the same work comes to with no operator.
    pub fn floor(self, floor: impl Into<Option<f64>>) -> Self {
        Self { floor: floor.into(), ..self }
    }

    /// Whether the chart shows its ratio. A row that only explains another is left out.
    pub fn charted(self, is_charted: bool) -> Self {
        Self { is_charted, ..self }
    }

    fn is_missed(&self) -> bool {
        self.target.is_some_and(|target| match target {
            Target::Value(most) => self.value > most,
            Target::Ratio(most) => self.ratio().is_none_or(|ratio| ratio > most),
        })
    }

    /// The cost as a multiple of the floor's, so a rate that is below its floor gives more than 1.
    fn ratio(&self) -> Option<f64> {
        let is_rate = matches!(self.unit, Unit::ObjectsASecond | Unit::MebibytesASecond);
        self.floor
            .filter(|floor| *floor > 0.0)
            .map(|floor| if is_rate { floor / self.value } else { self.value / floor })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case, unit, value, target, floor, .. } = self;
        let verdict = |target| {
            let most = match target {
                Target::Value(most) => unit.show(most),
                Target::Ratio(most) => format!("{most:?} times the floor"),
            };
            format!("{most}, {}", if self.is_missed() { "**missed**" } else { "met" })
        };
        let ratio = self.ratio().map(|ratio| format!("{ratio:.2}"));
        let [target, floor, ratio] =
            [target.map(verdict), floor.map(|it| unit.show(it)), ratio].map(Option::unwrap_or_default);
        write!(f, "| {case} | {} | {target} | {floor} | {ratio} |", unit.show(*value))
    }
}

/// What a case took at one size.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub direct_seconds: f64,
    pub processor_seconds: f64,
    pub peak: f64,
}

impl Cost {
    /// The median of each part.
    pub fn median(runs: &[Self]) -> Self {
        let parts = |run: &Self| [run.seconds, run.direct_seconds, run.processor_seconds, run.peak];
        let [seconds, direct_seconds, processor_seconds, peak] = medians(&Vec::from_iter(runs.iter().map(parts)));
        Self { seconds, direct_seconds, processor_seconds, peak }
    }
}

#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn add(&mut self, row: Row) {
        eprintln!("{row}");
        self.0.push(row);
    }

    /// Puts the figure of MinIO's operator beside ours.
    pub fn add_peer(&mut self, case: &str, value: f64) {
        self.add_peer_text(case, |unit| unit.show(value));
    }

    pub fn add_peer_text(&mut self, case: &str, text: impl FnOnce(Unit) -> String) {
        let row = self.0.iter_mut().find(|row| row.case == case).unwrap_or_else(|| panic!("there is no row {case:?}"));
        eprintln!("{case}, with {PEER}: {}", row.peer.insert(text(row.unit)));
    }

    pub fn chart(&self) -> Chart<'_> {
        let rows = self.0.iter().filter(|row| row.is_charted);
        Chart(
            rows.filter_map(|row| Some(Bar { case: &row.case, ratio: row.ratio()?, is_missed: row.is_missed() }))
                .collect(),
        )
    }

    /// How much more ten times the `work` cost, which should be no more than ten times.
    pub fn add_growth(&mut self, work: &str, tenth: &Cost, whole: &Cost) {
        let times = |of: fn(&Cost) -> f64| of(whole) / of(tenth);
        let row = |what, of| Row::new(format!("Ten times the {work}: {what}"), times(of), Unit::Times).target(10.0);
        self.add(row("time", |it| it.seconds).floor(times(|it| it.direct_seconds)).charted(false));
        self.add(row("the operator's processor time", |it| it.processor_seconds));
        self.add(row("peak memory", |it| it.peak));
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_peer = self.0.iter().any(|row| row.peer.is_some());
        let last = |cell: &str| if has_peer { format!(" {cell} |") } else { String::new() };
        writeln!(f, "| Case | Measured | Target | Floor | Ratio |{}", last(PEER))?;
        writeln!(f, "|{}", "---|".repeat(5 + usize::from(has_peer)))?;
        self.0.iter().try_for_each(|row| writeln!(f, "{row}{}", last(row.peer.as_deref().unwrap_or_default())))
    }
}
