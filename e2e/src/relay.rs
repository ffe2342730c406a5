//! A port on loopback that leads to a pod.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::{Cluster, Story, patience};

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
        let (lines, (sender, notices)) = (BufReader::new(process.stdout.take().unwrap()).lines(), mpsc::channel());
        // The pipe stays open, as kubectl writes a line for each connection.
        thread::spawn(move || lines.map_while(Result::ok).for_each(|line| drop(sender.send(line))));
        let mut relay = Relay { address: String::new(), process };
        let notice = notices.recv_timeout(Duration::from_secs(patience())).expect("kubectl port-forward failed");
        relay.address = notice.split(' ').nth(2).unwrap().into();
        relay
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
