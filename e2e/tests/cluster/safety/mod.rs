//! No typing error, stale record or partial restore loses objects or widens access.

mod limits;
mod restore;
mod settings;

use tenantry_e2e::{Story, wait};

/// Deletes the Tenant, and waits until only what is kept with the volumes is left.
fn delete_tenant(story: &Story) {
    story.kubectl("delete tenant acme");
    let rendered = "v1.min.io/tenant=acme,!tenantry.dev/kept-with-volumes";
    let kinds = ["Pod", "StatefulSet", "Service", "ServiceAccount", "Secret", "ConfigMap"];
    wait("the workload to go", || kinds.iter().all(|kind| story.list(kind, rendered).is_empty()));
}
