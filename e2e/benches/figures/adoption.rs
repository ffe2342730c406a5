//! How long an adoption keeps one client from writing.

use std::process::Command;

use tenantry_e2e::{
    Cluster,
    release::{Chart, MINIO, NAME},
    run, wait,
};

use crate::{
    gaps::longest_gap_during,
    meter::{Meter, median},
    table::{Row, Table, Unit},
};

/// The gap of an adoption, and its floor: the gap when the release's pods are deleted and come back.
fn measure(chart: Chart) -> (f64, f64) {
    let release = chart.install();
    let (story, client) = (&release.story, release.s3());
    wait("the bucket", || client.put("first", b"").is_ok() || client.put("first/object", b"hello").is_ok());
    let floor = longest_gap_during(&client, || {
        story.delete_and_wait(&format!("pods --selector release={NAME}"));
        release.serves();
    });
    let mut adopt = Command::new(std::env::var("TENANTRY_TEST_PLUGIN").unwrap());
    adopt.arg("--kubeconfig").arg(&Cluster::get().kubeconfig).args(["--namespace", &story.namespace]);
    adopt.args(["adopt", &release.workload(), "--apply"]);
    (longest_gap_during(&client, || drop(run(&mut adopt, b"").unwrap())), floor)
}

pub fn gaps(table: &mut Table) {
    Meter::fresh();
    for (what, servers) in [("one server", 1), ("four servers", 4)] {
        let runs = [(); 3].map(|()| measure(Chart { layout: MINIO, servers, drives: 1, tls: true }));
        let (gaps, floors) = runs.into_iter().unzip();
        let row = Row::new(format!("The longest gap in writes: adopting {what}"), median(gaps), Unit::Seconds);
        table.add(row.target(15.0).floor(median(floors)));
    }
}
