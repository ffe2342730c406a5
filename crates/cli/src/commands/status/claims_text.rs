//! BucketClaims and BucketAccesses, a line for each.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tenantry_api::self_service::{CredentialsStatus, TenantRef};
use tenantry_runtime::text::some_of;

use super::claims::{AccessSummary, ClaimSummary, ObjectSummary};
use crate::{consent::TenantPlace, output::table};

/// If there are more of a kind than this, only those that are not ready get a line.
const LISTED: usize = 30;

pub fn claims(all: &[ClaimSummary]) -> Option<String> {
    let heads = ["CLAIM", "READY", "TENANT", "BUCKET", "USED", "QUOTA", "CREDENTIALS"];
    section("BucketClaims", all, heads, |it| {
        let status = &it.status;
        let used = status.usage.as_ref().map(|usage| match status.quota.as_ref().filter(|quota| quota.bytes > 0) {
            Some(quota) => format!("{} ({:.0}%)", usage.size, usage.bytes as f64 * 100.0 / quota.bytes as f64),
            None => usage.size.clone(),
        });
        let [name, ready, tenant] = start(it, status.tenant_ref.as_ref());
        let quota = status.quota.as_ref().map(|quota| quota.size.clone());
        [
            name,
            ready,
            tenant,
            status.bucket_name.clone(),
            used,
            quota,
            status.credentials.as_ref().and_then(credentials),
        ]
    })
}

pub fn accesses(all: &[AccessSummary]) -> Option<String> {
    section("BucketAccesses", all, ["ACCESS", "READY", "TENANT", "BUCKETS", "CREDENTIALS"], |it| {
        let [name, ready, tenant] = start(it, it.status.tenant_ref.as_ref());
        let buckets = it.status.bucket_names.as_ref().map(|names| some_of(names, 2));
        [name, ready, tenant, buckets, it.status.credentials.as_ref().and_then(credentials)]
    })
}

fn section<Status, const N: usize>(
    title: &str,
    all: &[ObjectSummary<Status>],
    heads: [&str; N],
    row: impl Fn(&ObjectSummary<Status>) -> [Option<String>; N],
) -> Option<String> {
    all.first()?;
    let mut text = format!("{title}: {} of {} ready\n", all.iter().filter(|it| it.ready).count(), all.len());
    let listed = all.iter().filter(|it| !it.ready || all.len() <= LISTED);
    let mut rows = vec![heads.map(String::from)];
    rows.extend(listed.map(|it| row(it).map(|cell| cell.filter(|it| !it.is_empty()).unwrap_or("-".into()))));
    if rows.len() > 1 {
        text += &format!("\n{}", table("  ", &rows));
    }
    if all.iter().any(|it| !it.ready) {
        text += "\nProblems\n";
    }
    for ObjectSummary { namespace, name, problems, .. } in all {
        text.extend(problems.iter().map(|it| format!("  {namespace}/{name}: {}: {}\n", it.reason, it.message)));
    }
    Some(text)
}

fn start<Status>(it: &ObjectSummary<Status>, tenant: Option<&TenantRef>) -> [Option<String>; 3] {
    let tenant = tenant.map(|tenant| TenantPlace::named(tenant, &it.namespace));
    let tenant = tenant.map(|it| format!("{}{}", it.place, if it.is_external { " (external)" } else { "" }));
    [Some(format!("{}/{}", it.namespace, it.name)), Some(if it.ready { "yes" } else { "no" }.into()), tenant]
}

fn credentials(status: &CredentialsStatus) -> Option<String> {
    let secret = status.secret_name.as_ref().map(|name| format!("Secret {name}"));
    let holder = secret.or_else(|| Some(format!("ServiceAccount {}", status.service_account_name.as_ref()?)))?;
    let at = |what: &str, time: &Option<Time>| Some(format!(", {what} {}", time.as_ref()?.0.strftime("%F %R UTC")));
    let times = [at("next key", &status.next_rotation), at("old key ends", &status.overlap_ends)];
    Some([holder].into_iter().chain(times.into_iter().flatten()).collect())
}
