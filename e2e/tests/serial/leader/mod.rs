//! One replica leads, and another takes over when it is replaced, dies, hangs or is cut off.

mod replica;

use replica::{Replica, time};
use tenantry_e2e::{Story, json, manifests::spec, operator, wait};

/// How long a standby waits for a silent leader.
const LEASE_SECONDS: f64 = 15.0;

/// The seconds from `old`'s last write of the Lease to its successor's first.
fn seconds_without_leader(old: &Replica) -> f64 {
    let last = old.writes().into_iter().filter(|(_, write)| write.contains("/leases/")).map(|(at, _)| at).max();
    time(&operator::lease()["acquireTime"]).duration_since(last.unwrap()).as_secs_f64()
}

#[test]
fn work_goes_on_whatever_happens_to_the_leader_and_two_never_act_at_once() {
    let story = Story::running(spec(1, 1, json!({})));
    let servers = story.processes();

    let old = Replica::leader();
    for pod in operator::pods() {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let (metrics, leads) = (operator::fetch_from(name, "/metrics"), name == old.name);
        assert!(metrics.contains(&format!("\ntenantry_leader {}\n", u8::from(leads))));
        assert_eq!(metrics.contains(&story.namespace), leads);
    }
    operator::kubectl(&format!("delete pod {} --wait=false", old.name));
    story.sync_bucket("replaced");
    wait("a successor", || operator::leader() != old.name);
    assert!(
        seconds_without_leader(&old) < LEASE_SECONDS - 3.0,
        "it hands over, and the standby does not wait out the Lease"
    );
    drop(old);

    // Either its own container comes back first, or the standby takes over.
    let old = Replica::leader();
    old.signal("KILL");
    story.sync_bucket("killed");
    assert_eq!(old.exit_code(), 137);
    drop(old);

    let old = Replica::leader();
    old.signal("STOP");
    story.sync_bucket("frozen");
    assert!(seconds_without_leader(&old) >= LEASE_SECONDS);
    let succession = time(&operator::lease()["acquireTime"]);
    // When the old leader continues, it has an unhandled edit and all its timers are due. It must write nothing.
    old.signal("CONT");
    assert_eq!(old.exit_code(), 1);
    // The pod's next container is a standby, which applies the CRDs as every replica does when it starts.
    let is_late = |(at, write): &(_, String)| succession < *at && !write.contains("/customresourcedefinitions/");
    assert_eq!(old.writes().into_iter().filter(is_late).collect::<Vec<_>>(), []);
    drop(old);

    let old = Replica::leader();
    old.cut_off();
    story.sync_bucket("cut-off");
    assert!(seconds_without_leader(&old) >= LEASE_SECONDS);
    assert_eq!(old.exit_code(), 1);
    let last_log_line = old.last_log_line();
    assert!(last_log_line["message"].as_str().unwrap().contains("was not renewed"), "{last_log_line}");
    assert!(time(&last_log_line["timestamp"]) < time(&operator::lease()["acquireTime"]));
    drop(old);

    let leader = Replica::leader();
    operator::kubectl("delete lease tenantry");
    story.sync_bucket("without-its-lease");
    assert_eq!((operator::leader(), story.processes()), (leader.name.clone(), servers));
    drop(leader);
    operator::all_ready();
}
