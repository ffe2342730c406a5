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
mod rolling;
mod running;
mod start;
mod table;
mod throughput;

use std::thread;

use table::Table;

type Case = fn(&mut Table);

/// Each case's name, the case, and the same with MinIO's operator.
const CASES: &[(&str, Case, Option<Case>)] = &[
    ("start", start::first_write, Some(peer::first_write)),
    ("secret", iam::late_secret, None),
    ("requests-new", requests::new_tenant, Some(peer::new_tenant)),
    ("requests-settled", requests::settled_tenant, Some(peer::settled_tenant)),
    ("memory", rest::memory, Some(peer::memory)),
    ("users", iam::many_users, None),
    ("edit", edit::one_user, None),
    ("tenants", fleet::many_tenants, Some(peer::many_tenants)),
    ("running", running::fifty_tenants, None),
    ("gaps", gaps::upgrades, None),
    ("rolling", rolling::changes, Some(peer::rolling_change)),
    ("throughput", throughput::puts_and_gets, None),
    ("adoption", adoption::gaps, None),
    ("backup", backup::copies, None),
    ("failover", failover::leader, None),
    ("image", rest::image, None),
    ("limit-largest", iam::largest, None),
    ("limit-fleet", fleet::thousand_tenants, None),
    ("claims", claims::many_claims, None),
];

fn main() {
    let filters: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if filters == [bare::ARGUMENT] {
        return bare::run();
    }
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let mut cases = Vec::new();
    for (name, case, theirs) in CASES.iter().filter(|(name, ..)| is_chosen(name)) {
        cases.push(((*name).to_owned(), *case));
        // The machine's speed changes over hours, so both operators are measured one right after the other.
        cases.extend(theirs.filter(|_| peer::is_wanted()).map(|case| (format!("peer-{name}"), case)));
    }
    assert!(!cases.is_empty(), "no such case; there are {:?}", Vec::from_iter(CASES.iter().map(|(name, ..)| name)));

    let (mut table, mut failed) = (Table::default(), Vec::new());
    for (name, case) in cases {
        eprintln!("measuring {name}");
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
