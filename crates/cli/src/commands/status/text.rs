//! A tenant's state, on one screen.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;
use tenantry_api::{
    CertificatesStatus, TenantStatus, Usage,
    backup::TenantBackupStatus,
    iam::{Count, IamStatus},
    self_service::SelfServiceStatus,
    settings::TargetStatus,
};

use super::{
    Summaries, claims_text,
    external::ExternalSummary,
    summary::{Pool, Server, Summary},
};
use crate::output::{bytes, findings, table};

/// If a Tenant has more servers than this, only those that are not ready get a line.
const SERVERS_LISTED: usize = 8;

impl fmt::Display for Summaries {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = [claims_text::claims(&self.claims), claims_text::accesses(&self.accesses)];
        let externals = self.external_tenants.iter().map(ExternalSummary::to_string);
        let sections = self.tenants.iter().map(Summary::to_string).chain(externals).chain(others.into_iter().flatten());
        f.write_str(&Vec::from_iter(sections).join("\n"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = &self.status;
        let health = status.health_status.as_ref().map(|colour| format!(", health {colour}")).unwrap_or_default();
        let readiness = if self.ready { "ready" } else { "not ready" };
        writeln!(f, "Tenant {}/{}: {readiness}{health}", self.namespace, self.name)?;
        let images: BTreeSet<_> = self.servers.iter().filter_map(|server| server.image.as_deref()).collect();
        let facts = [
            ("Endpoint", status.endpoint.clone()),
            ("Image", Some(Vec::from_iter(images).join(", "))),
            ("Drives", drives(status)),
            ("Space", status.usage.as_ref().and_then(space)),
            ("Certificates", status.certificates.as_ref().and_then(|it| certificates(it, Timestamp::now()))),
            ("In sync", status.iam.as_ref().map(items)),
            ("Self-service", status.iam.as_ref().and_then(|it| it.self_service.as_ref()).map(self_service)),
            ("Heal", status.heal.clone()),
            ("Backup", status.backup.as_ref().and_then(backup)),
        ];
        f.write_str(&known(facts))?;

        let mut pools = vec![["POOL", "READY", "DRIVES", "STATE"].map(String::from)];
        pools.extend(self.pools.iter().map(pool));
        write!(f, "\n{}", table("  ", &pools))?;
        let listed = self.servers.iter().filter(|it| !it.ready || self.servers.len() <= SERVERS_LISTED);
        let mut servers = vec![["SERVER", "STATE", "VOLUMES", "RESTARTS", "NODE"].map(String::from)];
        servers.extend(listed.map(server));
        if servers.len() > 1 {
            write!(f, "\n{}", table("  ", &servers))?;
        }

        let mut targets = vec![["TARGET", "TYPE", "PURPOSE", "STATE", "USE"].map(String::from)];
        targets.extend(status.targets.iter().flatten().map(target));
        if targets.len() > 1 {
            write!(f, "\n{}", table("  ", &targets))?;
        }

        findings(f, "Warnings", &self.warnings)?;
        findings(f, "Problems", &self.problems)
    }
}

impl fmt::Display for ExternalSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (iam, readiness) = (self.status.iam.as_ref(), if self.ready { "ready" } else { "not ready" });
        writeln!(f, "ExternalTenant {}/{}: {readiness}", self.namespace, self.name)?;
        f.write_str(&known([
            ("Endpoint", self.endpoint.clone()),
            ("Deployment", self.status.deployment_id.clone()),
            ("In sync", iam.map(items)),
            ("Self-service", iam.and_then(|it| it.self_service.as_ref()).map(self_service)),
        ]))?;
        findings(f, "Warnings", &self.warnings)?;
        findings(f, "Problems", &self.problems)
    }
}

/// A line for each fact that has a text.
fn known<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    let fact = |(name, text): (&str, Option<String>)| Some([name.into(), text.filter(|it| !it.is_empty())?]);
    table("  ", &Vec::from_iter(facts.into_iter().filter_map(fact)))
}

fn target(it: &TargetStatus) -> [String; 5] {
    let state = it.online.map_or("Unknown", |online| if online { "Online" } else { "Offline" });
    let redirect = it.redirect_url.as_ref().map(|url| format!("redirect to {url}"));
    let uses = Vec::from_iter(it.arn.clone().into_iter().chain(redirect)).join(", ");
    [it.name.clone(), it.kind.clone(), format!("{:?}", it.purpose), state.into(), uses]
}

fn drives(status: &TenantStatus) -> Option<String> {
    let (offline, healing) = (status.drives_offline.unwrap_or_default(), status.drives_healing.unwrap_or_default());
    Some(format!("{} online, {offline} offline, {healing} healing", status.drives_online?))
}

fn backup(status: &TenantBackupStatus) -> Option<String> {
    let at = |time: &Option<Time>| Some(time.as_ref()?.0.strftime("%F %R UTC"));
    let last = status
        .last_success
        .as_ref()
        .and_then(|it| Some(format!("{} at {}, {} objects, {}", it.name, at(&it.time)?, it.objects, bytes(it.bytes))));
    let next = at(&status.next_schedule_time).map(|time| format!("the next at {time}"));
    last.into_iter().chain(next).reduce(|last, next| format!("{last}; {next}"))
}

fn space(usage: &Usage) -> Option<String> {
    let raw = usage.raw_usage.zip(usage.raw_capacity.filter(|all| *all > 0));
    let full = raw.map(|(used, all)| format!("; drives {:.0}% full", used as f64 * 100.0 / all as f64));
    let (used, all) = (bytes(usage.usage.unwrap_or_default()), bytes(usage.capacity?));
    Some(format!("{used} of objects, in {all} after parity{}", full.unwrap_or_default()))
}

fn certificates(status: &CertificatesStatus, now: Timestamp) -> Option<String> {
    let end = status.not_after.as_ref()?.0;
    let who = if status.auto_cert_enabled == Some(true) { "the operator renews its own" } else { "you renew them" };
    let days = end.duration_since(now).as_hours() / 24;
    let left = if end < now { "expired".into() } else { format!("{days} days left") };
    Some(format!("valid until {} ({left}); {who}", end.strftime("%F %R UTC")))
}

/// Every count in `status.iam`, so that a kind that a newer operator adds shows too.
fn items(iam: &IamStatus) -> String {
    let iam = json!(iam);
    let counts = iam.as_object().into_iter().flatten().filter(|(_, value)| value.get("declared").is_some()).filter_map(
        |(kind, value)| {
            let Count { declared, synced } = serde_json::from_value(value.clone()).ok()?;
            Some(format!("{kind} {synced}/{declared}"))
        },
    );
    Vec::from_iter(counts).join(", ")
}

fn self_service(SelfServiceStatus { claims, accesses, retained_buckets, .. }: &SelfServiceStatus) -> String {
    let [claims, accesses] = [claims, accesses].map(|it| format!("{}/{}", it.synced, it.declared));
    format!("claims {claims} ready, accesses {accesses} ready, retained buckets {retained_buckets}")
}

fn pool(pool: &Pool) -> [String; 4] {
    let state = match &pool.decommission {
        Some(drain) => {
            let (state, objects) =
                (drain.state.as_deref().unwrap_or_default(), drain.objects_moved.unwrap_or_default());
            format!("{state}: {objects} objects moved, {}", bytes(drain.bytes_moved.unwrap_or_default()))
        }
        None => pool.state.as_deref().unwrap_or("-").trim_start_matches("Pool").into(),
    };
    let drives = format!("{} x {} each", pool.drives_per_server, pool.drive_size.as_deref().unwrap_or("?"));
    [pool.name.clone(), format!("{}/{}", pool.ready, pool.servers), drives, state]
}

fn server(server: &Server) -> [String; 5] {
    let (volumes, node) = (format!("{}/{}", server.bound, server.claims), server.node.as_deref().unwrap_or("-"));
    [server.name.clone(), server.state.clone(), volumes, server.restarts.to_string(), node.into()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_in_binary_units() {
        assert_eq!([0, 1023, 1536, 5 << 40].map(bytes), ["0 B", "1023 B", "1.5 KiB", "5.0 TiB"]);
    }
}
