//! A process of the local cluster.

use crate::{Cluster, inside};

pub struct Process {
    /// In the cluster's own PID namespace.
    pub id: u32,
}

impl Process {
    /// The process of a pod that has one container.
    #[track_caller]
    pub fn of(namespace: &str, pod: &str) -> Self {
        let uid = Cluster::get().find(namespace, "Pod", pod).unwrap()["metadata"]["uid"].take();
        Self::found_by(&format!("grep -ls {}/etc-hosts /proc/[0-9]*/mountinfo", uid.as_str().unwrap()))
    }

    #[track_caller]
    pub fn api_server() -> Self {
        Self::found_by("grep -lsx kube-apiserver /proc/[0-9]*/comm")
    }

    #[track_caller]
    pub fn controller_manager() -> Self {
        // The kernel keeps 15 characters of a name.
        Self::found_by("grep -lsx kube-controller /proc/[0-9]*/comm")
    }

    #[track_caller]
    fn found_by(search: &str) -> Self {
        Self { id: inside::sh(&format!("{search} | cut -d/ -f3")).trim().parse().unwrap() }
    }

    #[track_caller]
    pub fn signal(&self, signal: &str) {
        inside::sh(&format!("kill -{signal} {}", self.id));
    }
}
