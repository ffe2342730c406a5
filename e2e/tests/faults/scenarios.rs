//! Runs a change undisturbed, and then again with a disruption at one of its writes, or at each in turn.

use std::{sync::Mutex, thread};

use regex::Regex;
use tenantry_e2e::{Story, say, wait};

use crate::{
    gate::{Disruption, Moment, Point},
    run::Run,
    snapshot::Snapshot,
};

#[derive(Clone, Copy)]
pub enum Extent {
    /// One case, which `SEED` chooses.
    Seeded,
    All,
}

pub struct Scenario {
    /// Creates the state that the change starts from.
    pub prepare: fn(&mut Run),
    pub change: fn(&Story),
    /// Whether the change is complete, for a change whose end the Tenant's conditions do not show.
    pub is_made: fn(&Story) -> bool,
    pub disruption: fn(&Run) -> Disruption,
    /// Lines of a [`Snapshot`] that the disruption may change.
    pub ignored: Option<&'static str>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

pub fn jobs() -> usize {
    setting("JOBS", 4).try_into().unwrap()
}

pub fn seed() -> u64 {
    setting("SEED", 1)
}

/// Runs every case, `JOBS` at a time, and then fails with those that did.
pub fn each<T: Sync + std::fmt::Display>(cases: &[T], run: impl Fn(&T) + Sync) {
    let (waiting, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let named = || thread::Builder::new().name(thread::current().name().unwrap().into());
    let work = || {
        while let Some(case) = Some(&waiting).and_then(|waiting| waiting.lock().unwrap().next()) {
            if thread::scope(|scope| named().spawn_scoped(scope, || run(case)).unwrap().join()).is_err() {
                say(&format!("FAILED {case}"));
                failed.lock().unwrap().push(case.to_string());
            }
        }
    };
    thread::scope(|scope| (0..jobs()).for_each(|_| drop(named().spawn_scoped(scope, work).unwrap())));
    assert_eq!(*failed.lock().unwrap(), [""; 0]);
}

impl Scenario {
    pub fn check(&self, extent: Extent) {
        let (expected, mut points) = self.undisturbed();
        match extent {
            Extent::Seeded => {
                points
                    .retain(|Point(_, write)| !write.request.contains("/status") && !write.request.contains("events"));
                fastrand::Rng::with_seed(seed()).shuffle(&mut points);
                let reached = points.iter().take(5).find(|point| self.disturbed(point, &expected));
                say(&format!("survived {}", reached.unwrap()));
            }
            Extent::All => {
                let missed = Mutex::new(Vec::new());
                each(&points, |point| {
                    // What status and the record say in between depends on timing, so not every run has every write.
                    if !(0..2).any(|_| self.disturbed(point, &expected)) {
                        missed.lock().unwrap().push(point.to_string());
                    }
                });
                let missed = missed.into_inner().unwrap();
                say(&format!(
                    "survived {} of {} points; not reached: {missed:?}",
                    points.len() - missed.len(),
                    points.len()
                ));
                assert!(missed.len() * 4 <= points.len(), "too few of the writes came again");
            }
        }
    }

    fn undisturbed(&self) -> (Snapshot, Vec<Point>) {
        let run = self.make(None);
        let outcome = run.outcome();
        let writes = run.operator.gate().writes().into_iter();
        (outcome, writes.flat_map(|it| [Point(Moment::Before, it.clone()), Point(Moment::After, it)]).collect())
    }

    /// Returns whether the operator came to `point`.
    fn disturbed(&self, point: &Point, expected: &Snapshot) -> bool {
        let (run, ignored) = (self.make(Some(point)), self.ignored.map(|lines| Regex::new(lines).unwrap()));
        println!("{}: {point}", run.story.namespace);
        run.converges_to(expected, ignored.as_ref());
        !run.operator.gate().disarm()
    }

    fn make(&self, point: Option<&Point>) -> Run {
        let mut run = Run::begin();
        (self.prepare)(&mut run);
        run.operator.gate().begin(point.map(|point| (point.clone(), (self.disruption)(&run))));
        (self.change)(&run.story);
        wait("the change to be made", || (self.is_made)(&run.story));
        run
    }
}

/// For each scenario a module, with a test of one case, and a test of all for `make soak`.
macro_rules! scenarios {
    ($($name:ident)*) => {$(
        mod $name {
            use crate::scenarios::Extent;

            #[test]
            fn at_one_write() {
                super::$name().check(Extent::Seeded);
            }

            #[test]
            #[ignore = "long"]
            fn at_every_write() {
                super::$name().check(Extent::All);
            }
        }
    )*};
}
pub(crate) use scenarios;
