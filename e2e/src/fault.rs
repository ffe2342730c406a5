//! Faults in the local cluster that end with the test.

use crate::{Process, inside};

/// A fault, which a script ends when this is dropped.
pub struct Fault(String);

impl Fault {
    pub fn begin(script: &str, end: &str) -> Self {
        let fault = Self(end.into());
        inside::sh(script);
        fault
    }

    /// Stops a process, so that it accepts connections and never answers.
    pub fn freeze(Process { id }: &Process) -> Self {
        Self::begin(&format!("kill -STOP {id}"), &format!("kill -CONT {id}"))
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        inside::sh(&self.0);
    }
}
