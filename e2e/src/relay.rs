//! A port on loopback that leads to a pod.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use crate::{Cluster, Story};

/// It closes when this is dropped.
pub struct Relay {
    /// `127.0.0.1:<port>`.
    pub address: String,
    process: Child,
}

impl Story {
    /// `target` is a pod's name, or `service/<name>`.
    pub fn relay(&self, target: &str, port: u16) -> Relay {
        let mut command =
            Cluster::get().command(&["--namespace", &self.namespace, "port-forward", target, &format!(":{port}")]);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut notice = String::new();
        // The pipe stays open, as kubectl writes a line for each connection.
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut notice).unwrap();
        Relay { address: notice.split(' ').nth(2).expect("kubectl port-forward failed").into(), process }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
