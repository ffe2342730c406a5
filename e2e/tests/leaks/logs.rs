//! The logs of every pod, and of the cluster itself. A pod's log is deleted with it, so each is held open.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use tenantry_e2e::inside;

#[derive(Default)]
pub struct Logs {
    /// By inode, since the kubelet renames a log that has grown.
    open: BTreeMap<u64, (PathBuf, File)>,
    read: Vec<(String, String)>,
}

fn entries(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read((path, mut file): (PathBuf, File)) -> (String, String) {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    (path.display().to_string(), String::from_utf8_lossy(&bytes).into())
}

impl Logs {
    pub fn collect(&mut self) {
        let pods = entries(inside::state().join("private")).flat_map(|node| entries(node.join("log/pods")));
        for path in pods.flat_map(entries).flat_map(entries).chain(entries(inside::state().join("log"))) {
            if let Ok(file) = File::open(&path) {
                self.open.entry(file.metadata().unwrap().ino()).or_insert((path, file));
            }
        }
        let deleted = self.open.extract_if(.., |_, (_, file)| file.metadata().unwrap().nlink() == 0);
        self.read.extend(deleted.map(|(_, log)| read(log)));
    }

    /// Each log's path and text.
    pub fn finish(mut self) -> Vec<(String, String)> {
        self.collect();
        self.read.into_iter().chain(self.open.into_values().map(read)).collect()
    }
}
