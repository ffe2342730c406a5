//! How soon work goes on without the leader.

use tenantry_e2e::{Process, Story, json, manifests::spec, operator};

use crate::{
    meter::{Meter, median, time, wait_for_quiet},
    table::{Row, Table, Unit},
};

pub fn leader(table: &mut Table) {
    Meter::fresh();
    let story = Story::running(spec(1, 1, json!({})));
    let remove = |pod: &str, options: &str| drop(operator::kubectl(&format!("delete pod {pod} {options}")));
    // From the fault until a bucket that was declared after it is in sync.
    let resumes = |fault: &dyn Fn(&str, &Process)| {
        operator::all_ready();
        wait_for_quiet();
        let (pod, bucket) = (operator::leader(), format!("bucket-{}", fastrand::u32(..)));
        let process = Process::of(operator::NAMESPACE, &pod);
        let act = || {
            fault(&pod, &process);
            story.edit(|spec| spec["buckets"] = json!([{"name": bucket}]));
        };
        // The leader that is on its way out may still make the bucket.
        let has_successor = || operator::holder().is_some_and(|holder| holder != pod);
        let seconds = time(act, 50, || has_successor() && story.is("IAMSynced"));
        remove(&pod, "--grace-period=1 --ignore-not-found");
        seconds
    };
    let hung = median([(); 3].map(|()| resumes(&|_, process| process.signal("STOP"))).into());
    let replaced = median([(); 3].map(|()| resumes(&|pod, _| remove(pod, "--wait=false"))).into());
    let lease = operator::lease()["leaseDurationSeconds"].as_f64();
    table.add(Row::new("Work resumes after the leader hangs", hung, Unit::Seconds).target(20.0).floor(lease));
    table.add(Row::new("Work resumes after the leader is replaced", replaced, Unit::Seconds).target(5.0));
}
