//! One edit of one user, among few users and among many.

use std::{thread, time::Duration};

use kube::api::{Patch, PatchParams};
use tenantry_api::iam::MAX_ITEMS;
use tenantry_e2e::{Cluster, Value, json};
use tenantry_minio::iam::Holder;

use crate::{
    audit::api_calls,
    iam::{put_secret, server, sync, trace, user},
    meter::{Meter, count, median, medians, time_calls, wait_for_quiet},
    table::{Row, Table, Unit},
};

const FEW: usize = 10;
/// Each edit gives the first user the next of these. It has the last one to begin with.
const POLICIES: [&str; 3] = ["readonly", "writeonly", "readwrite"];
/// Calls that follow `IAMSynced` within this time count too.
const AFTERMATH: Duration = Duration::from_millis(1500);

struct Edit {
    seconds: f64,
    direct_seconds: f64,
    to_minio: f64,
    to_api: f64,
}

fn among(users: usize) -> Edit {
    Meter::fresh();
    let (story, root) = server();
    let names: Vec<_> = (0..users).map(|number| format!("app-{number}")).collect();
    let lists = |policy: &str| {
        let mut users: Value = names.iter().map(|name| user(name)).collect();
        users[0]["policies"] = json!([policy]);
        json!({"iam": {"syncInterval": "9000h"}, "users": users})
    };
    time_calls(names.iter().map(|name| put_secret(&story, name.clone())));
    sync(&story, &lists("readwrite"));
    wait_for_quiet();

    let secret = story.credentials("acme-root").unwrap();
    let runs = POLICIES.map(|policy| {
        let (lists, mut seconds) = (lists(policy), 0.0);
        let edit = || {
            seconds = sync(&story, &lists);
            thread::sleep(AFTERMATH);
        };
        let (to_api, to_minio) = trace(&root, &secret, || api_calls(edit));
        assert!(to_api > 0 && !to_minio.is_empty(), "the audit log or the trace does not show the edit");
        [seconds, count(to_minio.len()), count(to_api)]
    });
    let [seconds, to_minio, to_api] = medians(&runs);

    // The API server validates and stores the whole Tenant, which takes longer for a long list whoever serves it.
    story.kubectl("annotate tenant acme tenantry.dev/paused=true");
    let (tenants, root) = (Cluster::get().api(&story.namespace, "Tenant"), root.admin());
    let direct = POLICIES.map(|policy| {
        let patch = Patch::Merge(json!({"spec": lists(policy)}));
        wait_for_quiet();
        time_calls([async {
            tenants.patch_metadata(&story.name, &PatchParams::default(), &patch).await.unwrap();
            root.set_policies(Holder::User, &names[0], &[policy.into()].into()).await.unwrap();
        }])
    });
    Edit { seconds, direct_seconds: median(direct.into()), to_minio, to_api }
}

fn add_rows(table: &mut Table, users: usize, edit: &Edit, target: Option<&Edit>) {
    let row = |what: &str, unit, of: fn(&Edit) -> f64| {
        Row::new(format!("One edit among {users} users: {what}"), of(edit), unit).target(target.map(of))
    };
    table.add(row("until it is in sync", Unit::Seconds, |it| it.seconds).floor(edit.direct_seconds));
    table.add(row("calls to MinIO", Unit::Count, |it| it.to_minio));
    table.add(row("calls to the API server", Unit::Count, |it| it.to_api));
}

pub fn one_user(table: &mut Table) {
    let (few, most) = (among(FEW), MAX_ITEMS as usize);
    add_rows(table, FEW, &few, None);
    add_rows(table, most, &among(most), Some(&few));
}
