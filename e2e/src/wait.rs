use std::{
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(250);

/// What a check can return: `true` or `Some` ends the wait.
pub trait Check {
    type Found;

    fn found(self) -> Option<Self::Found>;
}

impl Check for bool {
    type Found = ();

    fn found(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Check for Option<T> {
    type Found = T;

    fn found(self) -> Self {
        self
    }
}

/// The seconds for which a test waits. The limit only ends a test that has failed, so it is generous.
pub fn patience() -> u64 {
    std::env::var("PATIENCE").map_or(420, |seconds| seconds.parse().unwrap())
}

/// Waits until `check` succeeds.
#[track_caller]
pub fn wait<C: Check>(what: &str, check: impl FnMut() -> C) -> C::Found {
    wait_up_to(patience(), what, check)
}

#[track_caller]
pub fn wait_up_to<C: Check>(seconds: u64, what: &str, mut check: impl FnMut() -> C) -> C::Found {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        let is_late = Instant::now() > deadline;
        if let Some(found) = check().found() {
            return found;
        }
        assert!(!is_late, "waited {seconds} s for {what}");
        thread::sleep(POLL);
    }
}

/// Asserts that `check` stays true for a period. Use it only where no condition shows that nothing will happen.
#[track_caller]
pub fn holds_for(seconds: u64, what: &str, mut check: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < end {
        assert!(check(), "no longer true: {what}");
        thread::sleep(POLL);
    }
}
