//! Measures time, memory and processor time, once the machine is idle.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use tenantry_e2e::{Cluster, Process, operator, patience, wait, wait_up_to};

/// `USER_HZ`, which is the same on every Linux.
const TICKS_A_SECOND: f64 = 100.0;
/// As many as the operator has in flight, to either server.
const CALLS_AT_ONCE: usize = 16;

/// A process, as `/proc` shows it.
pub struct Meter(pub u32);

impl Meter {
    /// Starts the operator anew, in a cluster with no Tenant and no other work, and returns its leader.
    pub fn fresh() -> Self {
        wait_for_empty();
        Self::restarted()
    }

    pub fn restarted() -> Self {
        operator::restart();
        operator::all_ready();
        wait_for_quiet();
        Self::of(&operator::leader())
    }

    pub fn of(pod: &str) -> Self {
        Self(Process::of(operator::NAMESPACE, pod).id)
    }

    fn mebibytes(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }

    /// The resident set, with the pages of the program itself.
    pub fn resident(&self) -> f64 {
        self.mebibytes("VmRSS:")
    }

    /// The resident set's anonymous pages, and those that files back, which are mostly the program.
    pub fn resident_parts(&self) -> [f64; 2] {
        ["RssAnon:", "RssFile:"].map(|field| self.mebibytes(field))
    }

    /// The largest resident set since it started.
    pub fn peak(&self) -> f64 {
        self.mebibytes("VmHWM:")
    }

    fn processor_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
    }

    /// The result of `work`, and the processor seconds that this process used meanwhile.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> (T, f64) {
        let before = self.processor_seconds();
        (work(), self.processor_seconds() - before)
    }

    /// Watches it for a while, and returns the percentage of a core that it used.
    pub fn load_over(&self, seconds: u32) -> f64 {
        self.during(|| thread::sleep(Duration::from_secs(seconds.into()))).1 / f64::from(seconds) * 100.0
    }
}

/// Waits until the namespaces of earlier measurements are gone.
pub fn wait_for_empty() {
    let is_left = |namespace: &serde_json::Value| namespace["metadata"]["name"].as_str().unwrap().starts_with("e2e-");
    wait_up_to(3600, "earlier namespaces to go", || !Cluster::get().list("", "Namespace", "").iter().any(is_left));
}

/// Waits until the machine is mostly idle, or has had a minute to become so.
pub fn wait_for_quiet() {
    let idle = || fs::read_to_string("/proc/uptime").unwrap().trim().split_once(' ').unwrap().1.parse::<f64>().unwrap();
    let cores = f64::from(u32::try_from(thread::available_parallelism().unwrap().get()).unwrap());
    for _ in 0..30 {
        let before = idle();
        thread::sleep(Duration::from_secs(2));
        if (idle() - before) / 2.0 > cores - 0.5 {
            return;
        }
    }
    eprintln!("the machine has other work, which the next figure includes");
}

/// The seconds from before `act` until `is_done`, which is asked every `millis`.
#[track_caller]
pub fn time(act: impl FnOnce(), millis: u64, mut is_done: impl FnMut() -> bool) -> f64 {
    let began = Instant::now();
    act();
    while !is_done() {
        assert!(began.elapsed().as_secs() < patience(), "it did not finish");
        thread::sleep(Duration::from_millis(millis));
    }
    began.elapsed().as_secs_f64()
}

/// Makes all `calls`, several at a time, and returns the seconds that they took.
pub fn time_calls(calls: impl IntoIterator<Item = impl Future<Output = ()>>) -> f64 {
    let all = stream::iter(calls).buffer_unordered(CALLS_AT_ONCE).collect::<()>();
    time(|| Cluster::get().runtime.block_on(all), 0, || true)
}

/// A number of things, as a figure.
pub fn count(things: usize) -> f64 {
    u32::try_from(things).unwrap().into()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    eprintln!("the median of {values:.2?}");
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median of each figure, over runs that give several.
pub fn medians<const FIGURES: usize>(runs: &[[f64; FIGURES]]) -> [f64; FIGURES] {
    std::array::from_fn(|figure| median(runs.iter().map(|run| run[figure]).collect()))
}

/// Waits for a check, and polls slowly so that the polling does not disturb a measurement.
pub fn idly(what: &str, mut check: impl FnMut() -> bool) {
    wait(what, || {
        thread::sleep(Duration::from_secs(1));
        check()
    });
}
