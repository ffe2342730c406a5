//! An operator's requests to the API server, from the audit log.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
};

use tenantry_e2e::{Value, inside, operator};

/// The log from some moment on.
pub struct Audit {
    offset: u64,
    /// How the names of the operator's ServiceAccounts begin.
    accounts: String,
}

fn log() -> File {
    File::open(inside::state().join("log/audit")).unwrap()
}

impl Audit {
    /// Begins now, for the operator that runs in `namespace`.
    pub fn of(namespace: &str) -> Self {
        Self { offset: log().metadata().unwrap().len(), accounts: format!("system:serviceaccount:{namespace}:") }
    }

    /// Its requests so far in all namespaces, apart from its watches and its Lease, in the order of their answers.
    pub fn requests(&self) -> Vec<Value> {
        let mut log = log();
        log.seek(SeekFrom::Start(self.offset)).unwrap();
        let entries = BufReader::new(log).split(b'\n').filter_map(|line| serde_json::from_slice(&line.unwrap()).ok());
        let counts = |entry: &Value| {
            entry["user"]["username"].as_str().is_some_and(|name| name.starts_with(&self.accounts))
                && entry["verb"] != "watch"
                && entry["objectRef"]["resource"] != "leases"
        };
        entries.filter(counts).collect()
    }
}

/// The number of the operator's requests while `work` runs.
pub fn api_calls(work: impl FnOnce()) -> usize {
    let audit = Audit::of(operator::NAMESPACE);
    work();
    audit.requests().len()
}
