//! `make bench`: measures the operator that runs in the local cluster, prints a table and draws a chart.
//! See docs/performance.md.
//!
//! An argument selects the cases whose names contain it.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "a benchmark")]

mod adoption;
mod audit;
mod backup;
mod bare;
mod chart;
mod claims;
mod edit;
#[path = "../../tests/cluster/external/server.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod external;
mod failover;
mod fleet;
mod gaps;
mod iam;
mod meter;
#[path = "../../tests/peer/operators.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod operators;
mod peer;
mod requests;
mod rest;
mod running;
mod start;
mod table;
mod throughput;

use std::thread;

use table::Table;

type Case = fn(&mut Table);

const CASES: &[(&str, Case)] = &[
    ("start", start::first_write),
    ("secret", iam::late_secret),
    ("requests-new", requests::new_tenant),
    ("requests-settled", requests::settled_tenant),
    ("memory", rest::memory),
    ("users", iam::many_users),
    ("edit", edit::one_user),
    ("tenants", fleet::many_tenants),
    ("running", running::fifty_tenants),
    ("gaps", gaps::changes),
    ("throughput", throughput::puts_and_gets),
    ("adoption", adoption::gaps),
    ("backup", backup::copies),
    ("failover", failover::leader),
    ("image", rest::image),
    ("limit-largest", iam::largest),
    ("limit-fleet", fleet::thousand_tenants),
    ("claims", claims::many_claims),
];

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if filters == [bare::ARGUMENT] {
        return bare::run();
    }
    let chosen = |cases: &[(&str, Case)], prefix: &str| {
        let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
        let cases = cases.iter().filter(|(name, _)| is_chosen(name));
        Vec::from_iter(cases.map(|(name, case)| (format!("{prefix}{name}"), *case)))
    };
    let mut cases = chosen(CASES, "");
    if peer::is_wanted() {
        cases.extend(chosen(peer::CASES, "peer-"));
    }
    assert!(!cases.is_empty(), "no such case; there are {:?}", Vec::from_iter(CASES.iter().map(|(name, _)| name)));

    let (mut table, mut failed) = (Table::default(), Vec::new());
    for (name, case) in cases {
        // A story's namespace is named after its thread.
        let named = thread::Builder::new().name(name.clone());
        if thread::scope(|scope| named.spawn_scoped(scope, || case(&mut table)).unwrap().join()).is_err() {
            failed.push(name);
        }
    }
    println!("\n{table}");
    let chart = std::env::var("TENANTRY_TEST_CHART").unwrap();
    std::fs::write(&chart, table.chart().to_string()).unwrap();
    eprintln!("the chart is in {chart}");
    assert_eq!(failed, [""; 0], "these cases could not be measured");
}
