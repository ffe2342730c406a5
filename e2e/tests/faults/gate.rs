//! Records the operator's writes, and runs a disruption, such as a crash, at a chosen one.

use std::{
    fmt,
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use regex::Regex;

/// A write. Its name leaves out random parts, so it is the same in another run of the same change.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub request: String,
    /// How many earlier writes had the same request.
    pub repeat: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The server has not got the request.
    Before,
    /// The server has answered, and the operator has not got the answer.
    After,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point(pub Moment, pub Write);

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {} #{}", self.0, self.1.request, self.1.repeat + 1)
    }
}

/// What becomes of the request that was held.
#[derive(PartialEq)]
pub enum HeldRequest {
    Lost,
    Delivered,
}

pub type Disruption = Box<dyn FnOnce() -> HeldRequest + Send>;

#[derive(Default)]
pub struct Gate(Mutex<State>);

#[derive(Default)]
struct State {
    writes: Vec<Write>,
    last: Option<Instant>,
    trap: Option<(Point, Disruption)>,
    is_holding: bool,
}

/// Takes out of a name what differs from run to run: digests, and generated access keys.
pub fn generic(text: &str) -> String {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b([0-9a-f]{8,}|[0-9A-Z]{20})\b").unwrap());
    RANDOM.replace_all(text, "*").into()
}

impl Gate {
    /// Forgets the writes so far. With a `trap`, the disruption runs when the operator reaches that point.
    pub fn begin(&self, trap: Option<(Point, Disruption)>) {
        *self.0.lock().unwrap() = State { trap, last: Some(Instant::now()), ..State::default() };
    }

    pub fn writes(&self) -> Vec<Write> {
        self.0.lock().unwrap().writes.clone()
    }

    /// Removes the trap. Returns true if the operator never reached it.
    pub fn disarm(&self) -> bool {
        self.0.lock().unwrap().trap.take().is_some()
    }

    pub fn is_quiet_for(&self, seconds: u64) -> bool {
        let state = self.0.lock().unwrap();
        !state.is_holding && state.last.is_none_or(|last| last.elapsed() > Duration::from_secs(seconds))
    }

    /// Makes a write with `send`. `None` means that the request or its answer was lost.
    pub async fn pass<T>(&self, request: &str, send: impl Future<Output = T>) -> Option<T> {
        let write = self.count(generic(request));
        self.reach(Point(Moment::Before, write.clone())).await?;
        let answer = send.await;
        self.reach(Point(Moment::After, write)).await.map(|()| answer)
    }

    fn count(&self, request: String) -> Write {
        let mut state = self.0.lock().unwrap();
        let write = Write { repeat: state.writes.iter().filter(|it| it.request == request).count(), request };
        state.writes.push(write.clone());
        state.last = Some(Instant::now());
        write
    }

    async fn reach(&self, point: Point) -> Option<()> {
        let disruption = {
            let mut state = self.0.lock().unwrap();
            let Some((_, disruption)) = state.trap.take_if(|(at, _)| *at == point) else { return Some(()) };
            state.is_holding = true;
            disruption
        };
        let held = tokio::task::spawn_blocking(disruption).await.unwrap();
        let mut state = self.0.lock().unwrap();
        (state.is_holding, state.last) = (false, Some(Instant::now()));
        (held == HeldRequest::Delivered).then_some(())
    }
}
