//! Runs a change undisturbed, and then again with a mishap at one of its writes, or at each in turn.

use std::{io::Write as _, sync::Mutex, thread};

use regex::Regex;
use tenantry_e2e::{Story, wait};

use crate::{
    gate::{Mishap, Moment, Point},
    run::Run,
    snapshot::Snapshot,
};

#[derive(Clone, Copy)]
pub enum Extent {
    /// One case, which `SEED` chooses.
    Seeded,
    All,
}

pub struct Trial {
    /// Brings about what there is before the change.
    pub prepare: fn(&mut Run),
    pub change: fn(&Story),
    /// Whether the change has gone as far as conditions cannot show.
    pub is_made: fn(&Story) -> bool,
    pub mishap: fn(&Run) -> Mishap,
    /// Lines of a [`Snapshot`] that the mishap may change.
    pub apart: Option<&'static str>,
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

/// The test harness would swallow `println!`.
pub fn say(text: &str) {
    let line = format!("{}: {text}\n", thread::current().name().unwrap());
    std::io::stdout().write_all(line.as_bytes()).unwrap();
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

impl Trial {
    pub fn hold(&self, extent: Extent) {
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
        let (run, apart) = (self.make(Some(point)), self.apart.map(|lines| Regex::new(lines).unwrap()));
        println!("{}: {point}", run.story.namespace);
        run.comes_to(expected, apart.as_ref());
        !run.operator.gate().disarm()
    }

    fn make(&self, point: Option<&Point>) -> Run {
        let mut run = Run::begin();
        (self.prepare)(&mut run);
        run.operator.gate().begin(point.map(|point| (point.clone(), (self.mishap)(&run))));
        (self.change)(&run.story);
        wait("the change to be made", || (self.is_made)(&run.story));
        run
    }
}

/// For each trial a module, with a test of one case, and a test of all for `make soak`.
macro_rules! trials {
    ($($name:ident)*) => {$(
        mod $name {
            use crate::trials::Extent;

            #[test]
            fn at_one_write() {
                super::$name().hold(Extent::Seeded);
            }

            #[test]
            #[ignore = "long"]
            fn at_every_write() {
                super::$name().hold(Extent::All);
            }
        }
    )*};
}
pub(crate) use trials;
