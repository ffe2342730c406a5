//! A Tenant is deleted and applied again while a write for the first is in flight. The write then arrives.

use tenantry_e2e::{Story, Value, images, json, wait};

use crate::{
    gate::{Disruption, HeldRequest},
    run::{Run, spec},
    scenarios::{Scenario, scenarios},
};

scenarios!(during_a_change);

/// The lines that differ after a recreation: which objects survived it, and how often the servers restarted.
const HISTORY: &str = "^(Tenant|StatefulSet|Service|ServiceAccount|Secret/acme-(env[^/]*|spec-record))/(.*/)?survived |/(epoch|revision) ";

fn with(image: String, user: &str, bucket: &str) -> Value {
    let more = json!({
        "image": image,
        "users": [{"name": user, "generate": true, "policies": ["readwrite"]}],
        "buckets": [{"name": "always"}, {"name": bucket}],
    });
    spec(&[("pool-0", 1, 1)], more)
}

fn changed() -> Value {
    with(images::minio(), "second", "later")
}

fn recreate(run: &Run) -> Disruption {
    let story = run.story.clone();
    Box::new(move || {
        story.kubectl("delete tenant acme --wait=false");
        wait("the Tenant to go", || story.find("Tenant", "acme").is_none());
        story.declare(changed());
        HeldRequest::Delivered
    })
}

fn during_a_change() -> Scenario {
    Scenario {
        prepare: |run| run.populate(with(images::old_minio(), "first", "earlier")),
        change: |story: &Story| story.declare(changed()),
        is_made: |_| true,
        disruption: recreate,
        ignored: Some(HISTORY),
    }
}
