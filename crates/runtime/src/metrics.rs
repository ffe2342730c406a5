//! The operator's own metrics. Their names are released, and `docs/monitoring.md` lists them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};
use tenantry_api::{
    Tenant,
    backup::{BACKED_UP, RESTORED},
    conditions,
};

use crate::Owner;

const OWNERS: [Owner; 2] = [Owner::Tenant, Owner::Iam];
const SUCCESS: &str = "success";
const ERROR: &str = "error";
const RULE: &[&str] = &["bucket", "rule"];

/// A Tenant's namespace and qualified name.
type Key = (String, String);

/// Counts passes, and describes each Tenant. Clones share their counts.
#[derive(Clone)]
pub struct Metrics {
    registry: Registry,
    passes: IntCounterVec,
    durations: HistogramVec,
    leader: IntGauge,
    tenants: Arc<Mutex<BTreeMap<Key, Watched>>>,
    more: Arc<Mutex<Vec<Describe>>>,
}

type Describe = Box<dyn Fn(&Registry) -> prometheus::Result<()> + Send>;

#[derive(Default)]
struct Watched {
    tenant: Arc<Tenant>,
    /// How many repairs each controller has made.
    repairs: BTreeMap<&'static str, u64>,
    is_pruned: bool,
}

impl Metrics {
    /// Metrics that all stand at zero.
    pub fn new() -> prometheus::Result<Self> {
        let passes = IntCounterVec::new(
            Opts::new("tenantry_reconciles_total", "Passes over a Tenant, by how they ended."),
            &["controller", "result"],
        )?;
        let durations = HistogramVec::new(
            HistogramOpts::new("tenantry_reconcile_duration_seconds", "How long a pass over a Tenant took.")
                .buckets(vec![0.01, 0.05, 0.25, 1.0, 5.0, 30.0]),
            &["controller"],
        )?;
        // `increase` misses the first step of a series that does not start at zero.
        for owner in OWNERS.into_iter().chain([Owner::Backup]) {
            durations.with_label_values(&[owner.name()]);
            for result in [SUCCESS, ERROR] {
                passes.with_label_values(&[owner.name(), result]);
            }
        }
        let build = Opts::new("tenantry_build_info", "Always 1, with the operator's version.");
        let build = IntGauge::with_opts(build.const_label("version", env!("CARGO_PKG_VERSION")))?;
        build.set(1);
        let leader = IntGauge::new("tenantry_leader", "1 on the replica that runs the controllers, 0 on a standby.")?;

        let registry = Registry::new();
        registry.register(Box::new(passes.clone()))?;
        registry.register(Box::new(durations.clone()))?;
        registry.register(Box::new(build))?;
        registry.register(Box::new(leader.clone()))?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(Self { registry, passes, durations, leader, tenants: Arc::default(), more: Arc::default() })
    }

    /// Says whether this replica runs the controllers.
    pub fn set_leader(&self, leads: bool) {
        self.leader.set(leads.into());
    }

    /// Adds series that `describe` registers anew for each scrape.
    pub fn add(&self, describe: impl Fn(&Registry) -> prometheus::Result<()> + Send + 'static) {
        self.more.lock().push(Box::new(describe));
    }

    /// Everything, in Prometheus' text format.
    pub fn render(&self) -> prometheus::Result<String> {
        // The Tenants' series are built for each scrape, so that a deleted Tenant leaves none behind.
        let registry = Registry::new();
        describe(&registry, self.tenants.lock().values())?;
        self.more.lock().iter().try_for_each(|describe| describe(&registry))?;
        TextEncoder::new().encode_to_string(&[self.registry.gather(), registry.gather()].concat())
    }

    pub(crate) fn count_pass(&self, owner: Owner, failed: bool, took: Duration) {
        self.passes.with_label_values(&[owner.name(), if failed { ERROR } else { SUCCESS }]).inc();
        self.durations.with_label_values(&[owner.name()]).observe(took.as_secs_f64());
    }

    pub(crate) fn update(&self, tenant: Arc<Tenant>) {
        let key = key(&tenant);
        self.tenants.lock().entry(key).or_default().tenant = tenant;
    }

    pub(crate) fn retain(&self, exists: impl Fn(&Key) -> bool) {
        self.tenants.lock().retain(|key, _| exists(key));
    }

    pub(crate) fn set_pruned(&self, tenant: &Tenant, is_pruned: bool) {
        if let Some(watched) = self.tenants.lock().get_mut(&key(tenant)) {
            watched.is_pruned = is_pruned;
        }
    }

    pub(crate) fn count_repairs(&self, tenant: &Tenant, owner: Owner, count: u64) {
        if let Some(watched) = self.tenants.lock().get_mut(&key(tenant)) {
            *watched.repairs.entry(owner.name()).or_default() += count;
        }
    }
}

fn key(tenant: &Tenant) -> Key {
    (tenant.namespace().into(), tenant.qualified_name())
}

/// Registers the series of each Tenant. A value that is missing from status has no series. Every label comes from a
/// fixed list, or names an entry of the Tenant.
fn describe<'a>(registry: &Registry, tenants: impl Iterator<Item = &'a Watched>) -> prometheus::Result<()> {
    let gauge = |name: &str, help: &str, more: &[&str]| -> prometheus::Result<_> {
        let gauge = IntGaugeVec::new(Opts::new(name, help), &[&["namespace", "tenant"], more].concat())?;
        registry.register(Box::new(gauge.clone()))?;
        Ok(gauge)
    };
    let repaired = IntCounterVec::new(
        Opts::new("tenantry_drift_repaired_total", "Items and objects restored after a change outside the Tenant."),
        &["namespace", "tenant", "controller"],
    )?;
    registry.register(Box::new(repaired.clone()))?;

    let condition = gauge("tenantry_tenant_condition", "1 if the condition is true.", &["condition"])?;
    let health_status = gauge("tenantry_tenant_health", "1 for the Tenant's healthStatus.", &["health"])?;
    let drive_count = gauge("tenantry_tenant_drives", "Drives that are online, offline or healing.", &["state"])?;
    let paused = gauge("tenantry_tenant_paused", "1 if the Tenant is paused, and its status with it.", &[])?;
    let hibernated = gauge("tenantry_tenant_hibernated", "1 if the Tenant asks for no servers.", &[])?;
    let pending = gauge("tenantry_tenant_pending_items", "Users, policies and buckets not as declared.", &[])?;
    let pruned =
        gauge("tenantry_tenant_spec_pruned", "1 if another CRD hides or has dropped fields of the spec.", &[])?;
    let deletions = gauge(
        "tenantry_bucket_deletion_timestamp_seconds",
        "When a bucket whose entry was removed is deleted with its objects.",
        &["bucket"],
    )?;
    let expiry = gauge(
        "tenantry_tenant_certificate_expiration_timestamp_seconds",
        "When the first of the serving certificates expires.",
        &[],
    )?;
    let target_online = gauge(
        "tenantry_target_online",
        "1 if the servers reach the identity provider, audit target or notification target.",
        &["purpose", "type", "name"],
    )?;
    let days_left =
        gauge("tenantry_pool_days_left", "Days until a drive of a pool with autoGrow is full.", &["statefulset"])?;
    let window = gauge(
        "tenantry_tenant_restart_scheduled_timestamp_seconds",
        "When the maintenance window opens for which a restart waits, or 0.",
        &[],
    )?;
    let tier_bytes = gauge("tenantry_tier_bytes", "Bytes in a remote tier.", &["tier"])?;
    let tier_reachable = gauge("tenantry_tier_reachable", "1 if MinIO can write and read the tier.", &["tier"])?;
    let rule_reachable = gauge("tenantry_replication_reachable", "1 if the rule's target answers.", RULE)?;
    let rule_backlog = gauge("tenantry_replication_backlog_versions", "Versions that failed or are late.", RULE)?;
    let rule_failures = gauge("tenantry_replication_failed_versions", "Versions that failed in the last hour.", RULE)?;
    let backed_up = gauge("tenantry_backup_last_success_timestamp_seconds", "When the last backup completed.", &[])?;
    let backup_failed = gauge("tenantry_backup_failed", "1 if the last backup that ended has failed.", &[])?;
    let backup_late = gauge("tenantry_backup_late_timestamp_seconds", "When scheduled backups count as late.", &[])?;
    let backup_objects = gauge("tenantry_backup_objects", "Objects in the last complete backup.", &[])?;
    let backup_bytes = gauge("tenantry_backup_bytes", "Bytes in the last complete backup.", &[])?;

    for Watched { tenant, repairs, is_pruned } in tenants {
        let name = tenant.qualified_name();
        let identity = [tenant.namespace(), &name];
        let set = |gauge: &IntGaugeVec, more: &[&str], value: Option<i64>| {
            value.into_iter().for_each(|value| gauge.with_label_values(&[&identity, more].concat()).set(value));
        };
        set(&paused, &[], Some(tenant.is_paused().into()));
        set(&hibernated, &[], Some(tenant.spec.hibernates().into()));
        set(&pruned, &[], Some((*is_pruned).into()));
        for controller in OWNERS.map(Owner::name) {
            let count = repairs.get(controller).copied().unwrap_or_default();
            repaired.with_label_values(&[tenant.namespace(), &name, controller]).inc_by(count);
        }

        let Some(status) = &tenant.status else { continue };
        // An ExternalTenant's Ready only repeats IAMSynced, and must not raise the alert for servers that are down.
        for kind in conditions::OF_SERVERS.into_iter().filter(|_| !tenant.is_external()).chain([
            conditions::IAM_SYNCED,
            conditions::TARGETS_ONLINE,
            conditions::SPACE_AVAILABLE,
            BACKED_UP,
            RESTORED,
        ]) {
            set(&condition, &[kind], status.condition(kind).map(|it| (it.status == "True").into()));
        }
        for health in ["green", "yellow", "red"] {
            set(&health_status, &[health], status.health_status.as_ref().map(|it| (it == health).into()));
        }
        let drives =
            [("online", status.drives_online), ("offline", status.drives_offline), ("healing", status.drives_healing)];
        for (state, count) in drives {
            set(&drive_count, &[state], count.map(Into::into));
        }
        set(&pending, &[], status.iam.as_ref().and_then(|iam| iam.pending_count).map(Into::into));
        set(&expiry, &[], status.certificates.as_ref().and_then(|it| Some(it.not_after.as_ref()?.0.as_second())));
        let opening = status.pending_restart.as_ref().and_then(|it| it.waits_until.as_ref());
        set(&window, &[], Some(opening.map_or(0, |it| it.0.as_second())).filter(|_| !tenant.is_external()));
        for target in status.targets.iter().flatten() {
            let purpose = format!("{:?}", target.purpose);
            set(&target_online, &[&purpose, &target.kind, &target.name], target.online.map(Into::into));
        }
        for pool in status.pools.iter().flatten() {
            set(&days_left, &[pool.ss_name.as_deref().unwrap_or_default()], pool.days_left.map(Into::into));
        }

        if let Some(backup) = status.backup.as_ref().filter(|_| tenant.spec.backup.is_some()) {
            let success = backup.last_success.as_ref();
            set(&backed_up, &[], success.and_then(|it| Some(it.time.as_ref()?.0.as_second())));
            set(&backup_failed, &[], Some(backup.last_failure.is_some().into()));
            set(&backup_late, &[], backup.late_time.as_ref().map(|it| it.0.as_second()));
            set(&backup_objects, &[], success.map(|it| it.objects));
            set(&backup_bytes, &[], success.map(|it| it.bytes));
        }

        let Some(iam) = &status.iam else { continue };
        for deletion in iam.bucket_deletions.iter().flatten() {
            set(&deletions, &[&deletion.bucket], deletion.delete_at.as_ref().map(|it| it.0.as_second()));
        }
        for tier in iam.tier_usage.iter().flatten() {
            set(&tier_bytes, &[&tier.name], Some(tier.bytes));
            set(&tier_reachable, &[&tier.name], tier.reachable.map(Into::into));
        }
        for rule in iam.replication_rules.iter().flatten() {
            let labels = [rule.bucket.as_str(), &rule.id];
            set(&rule_reachable, &labels, rule.reachable.map(Into::into));
            set(&rule_backlog, &labels, Some(rule.backlog));
            set(&rule_failures, &labels, Some(rule.failures));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn tenant(status: Value) -> Arc<Tenant> {
        let tenant = json!({"metadata": {"namespace": "ns", "name": "acme"}, "spec": {}, "status": status});
        Arc::new(serde_json::from_value(tenant).unwrap())
    }

    fn about_acme(metrics: &Metrics) -> Vec<String> {
        let text = metrics.render().unwrap();
        let lines = text.lines().filter(|line| line.contains("acme"));
        lines.map(|line| line.replace(r#"namespace="ns","#, "").replace(r#"tenant="acme""#, "")).collect()
    }

    #[test]
    fn a_tenants_series_follow_its_status_and_go_with_it() {
        let metrics = Metrics::new().unwrap();
        let condition =
            |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let acme = tenant(json!({
            "conditions": [condition("Ready", "True"), condition("IAMSynced", "False"), condition("Foreign", "True")],
            "healthStatus": "yellow",
            "drivesOffline": 1,
            "iam": {
                "pendingCount": 3,
                "bucketDeletions": [{"bucket": "old", "deleteAt": "1970-01-01T00:01:00Z"}],
                "tierUsage": [{"name": "COLD", "bytes": 9, "reachable": true}],
                "replicationRules": [{"bucket": "logs", "id": "dr", "reachable": false, "backlog": 4, "failures": 5}],
            },
            "certificates": {"notAfter": "1970-01-02T00:00:00Z"},
            "targets": [{"purpose": "Audit", "type": "kafka", "name": "log", "online": false}],
            "pools": [{"ssName": "a", "daysLeft": 6}, {"ssName": "b"}],
            "pendingRestart": {"waitsUntil": "1970-01-01T00:02:00Z"},
        }));
        metrics.update(acme.clone());
        metrics.count_repairs(&acme, Owner::Iam, 2);
        metrics.update(acme.clone());
        metrics.set_pruned(&acme, true);
        let expected = [
            r#"tenantry_bucket_deletion_timestamp_seconds{bucket="old",} 60"#,
            r#"tenantry_drift_repaired_total{controller="iam",} 2"#,
            r#"tenantry_drift_repaired_total{controller="tenant",} 0"#,
            r#"tenantry_pool_days_left{statefulset="a",} 6"#,
            r#"tenantry_replication_backlog_versions{bucket="logs",rule="dr",} 4"#,
            r#"tenantry_replication_failed_versions{bucket="logs",rule="dr",} 5"#,
            r#"tenantry_replication_reachable{bucket="logs",rule="dr",} 0"#,
            r#"tenantry_target_online{name="log",purpose="Audit",,type="kafka"} 0"#,
            "tenantry_tenant_certificate_expiration_timestamp_seconds{} 86400",
            r#"tenantry_tenant_condition{condition="IAMSynced",} 0"#,
            r#"tenantry_tenant_condition{condition="Ready",} 1"#,
            r#"tenantry_tenant_drives{state="offline",} 1"#,
            r#"tenantry_tenant_health{health="green",} 0"#,
            r#"tenantry_tenant_health{health="red",} 0"#,
            r#"tenantry_tenant_health{health="yellow",} 1"#,
            "tenantry_tenant_hibernated{} 0",
            "tenantry_tenant_paused{} 0",
            "tenantry_tenant_pending_items{} 3",
            "tenantry_tenant_restart_scheduled_timestamp_seconds{} 120",
            "tenantry_tenant_spec_pruned{} 1",
            r#"tenantry_tier_bytes{,tier="COLD"} 9"#,
            r#"tenantry_tier_reachable{,tier="COLD"} 1"#,
        ];
        assert_eq!(about_acme(&metrics), expected);

        metrics.update(tenant(Value::Null));
        assert!(!about_acme(&metrics).iter().any(|line| line.contains("health") || line.contains("certificate")));
        metrics.retain(|it| *it != key(&acme));
        metrics.count_repairs(&acme, Owner::Iam, 1);
        assert_eq!(about_acme(&metrics), [""; 0]);
    }

    #[test]
    fn an_external_tenant_of_the_same_name_has_series_of_its_own() {
        let (metrics, at) = (Metrics::new().unwrap(), "2026-01-01T00:00:00Z");
        let conditions =
            ["Ready", "IAMSynced"].map(|it| json!({"type": it, "status": "True", "lastTransitionTime": at}));
        let acme = tenant(json!({"conditions": conditions}));
        metrics.update(Arc::new(Tenant { kind: Some("ExternalTenant".into()), ..(*acme).clone() }));
        metrics.update(acme.clone());
        metrics.retain(|it| *it != key(&acme));
        let mut lines = about_acme(&metrics);
        lines.retain(|line| line.contains("condition"));
        assert_eq!(lines, [r#"tenantry_tenant_condition{condition="IAMSynced",tenant="acme.external"} 1"#]);
    }

    #[test]
    fn a_replica_is_a_standby_until_it_leads() {
        let metrics = Metrics::new().unwrap();
        assert!(metrics.render().unwrap().contains("tenantry_leader 0"));
        metrics.set_leader(true);
        assert!(metrics.render().unwrap().contains("tenantry_leader 1"));
    }

    #[test]
    fn errors_are_counted_from_zero() {
        let metrics = Metrics::new().unwrap();
        metrics.count_pass(Owner::Iam, true, Duration::ZERO);
        let text = metrics.render().unwrap();
        assert!(text.contains(r#"tenantry_reconciles_total{controller="iam",result="error"} 1"#));
        assert!(text.contains(r#"tenantry_reconciles_total{controller="tenant",result="error"} 0"#));
    }
}
