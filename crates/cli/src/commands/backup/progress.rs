//! Shows a run's progress on standard error while a command waits for it.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use tenantry_api::backup::Progress;

use crate::{
    exit::Failure,
    output::{self, bytes},
};

const POLL: Duration = Duration::from_millis(500);
const WIDTH: usize = 30;

pub struct Bar {
    began: Instant,
    timeout: Duration,
    shown: String,
}

impl Bar {
    /// A `timeout` of zero means none.
    pub fn new(timeout: Duration) -> Self {
        Self { began: Instant::now(), timeout, shown: String::new() }
    }

    /// Shows `obstacle`, or else the progress, and pauses. `if_late` is the error once the time is up.
    pub async fn tick(
        &mut self,
        progress: Option<&Progress>,
        obstacle: Option<&str>,
        if_late: &str,
    ) -> Result<(), Failure> {
        let text = obstacle.map(String::from).or(progress.map(line)).unwrap_or_else(|| "Starting".into());
        if text != self.shown {
            match io::stderr().is_terminal() && obstacle.is_none() {
                true => drop(write!(io::stderr(), "\r\x1b[K{text}")),
                false => {
                    self.clear();
                    output::tell(&text);
                }
            }
            self.shown = text;
        }
        if !self.timeout.is_zero() && self.began.elapsed() > self.timeout {
            return Err(Failure::TimedOut(if_late.into()));
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }

    fn clear(&self) {
        if io::stderr().is_terminal() {
            drop(write!(io::stderr(), "\r\x1b[K"));
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}

fn line(progress: &Progress) -> String {
    let Progress { step, objects_to_copy, bytes_to_copy, objects_copied, bytes_copied } = progress;
    let share = (*bytes_copied as f64 / (*bytes_to_copy).max(1) as f64).clamp(0.0, 1.0);
    let filled = "#".repeat((share * WIDTH as f64) as usize);
    let (done, all) = (bytes(*bytes_copied), bytes(*bytes_to_copy));
    format!("{step:9} [{filled:.<WIDTH$}] {objects_copied} of {objects_to_copy} objects, {done} of {all}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_follows_the_bytes() {
        let half = Progress {
            step: "Copying".into(),
            objects_to_copy: 9,
            bytes_to_copy: 2048,
            objects_copied: 1,
            bytes_copied: 1024,
        };
        assert_eq!(line(&half), "Copying   [###############...............] 1 of 9 objects, 1.0 KiB of 2.0 KiB");
        assert!(line(&Progress::default()).contains(&".".repeat(WIDTH)));
    }
}
