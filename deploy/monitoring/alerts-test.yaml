# Run by ./test-alerts. Each case lists every alert that fires, so one that fires by mistake fails it too.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: an operator that fails and then goes
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x60}
      - {series: 'tenantry_leader{pod="standby"}', values: 0x90}
      - {series: 'tenantry_reconciles_total{controller="iam", result="error"}', values: 0+2x60}
      - {series: 'tenantry_reconciles_total{controller="iam", result="success"}', values: 0+2x60}
      - {series: 'tenantry_reconciles_total{controller="tenant", result="error"}', values: 0+1x60}
      - {series: 'tenantry_reconciles_total{controller="tenant", result="success"}', values: 0+9x60}
    promql_expr_test:
      - expr: &firing count by (alertname, controller, tenant, bucket) (ALERTS{alertstate="firing"})
        eval_time: 20m
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantryReconcileErrors", controller="iam"}'}
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantryDown"}'}

  - name: Tenants in trouble, beside those that are well, hibernated or paused
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x90}
      - {series: 'tenantry_tenant_health{namespace="n", tenant="down", health="red"}', values: 1x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="down", condition="Ready"}', values: 0x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="down", condition="Stalled"}', values: 1x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="down", condition="CertificatesReady"}', values: 0x90}
      - {series: 'tenantry_tenant_hibernated{namespace="n", tenant="down"}', values: 0x90}
      - {series: 'tenantry_tenant_paused{namespace="n", tenant="down"}', values: 0x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="limping", condition="Degraded"}', values: 1x90}
      - {series: 'tenantry_tenant_pending_items{namespace="n", tenant="limping"}', values: 2x90}
      - {series: 'tenantry_drift_repaired_total{namespace="n", tenant="limping"}', values: 0+1x90}
      - {series: 'tenantry_tenant_health{namespace="n", tenant="well", health="red"}', values: 1x2 0x87}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="well", condition="Ready"}', values: 0x2 1x87}
      - {series: 'tenantry_tenant_pending_items{namespace="n", tenant="well"}', values: 0x90}
      - {series: 'tenantry_drift_repaired_total{namespace="n", tenant="well"}', values: 0x9 50x80}
      - {series: 'tenantry_tenant_health{namespace="n", tenant="asleep", health="red"}', values: 1x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="asleep", condition="Ready"}', values: 0x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="asleep", condition="CertificatesReady"}', values: 0x90}
      - {series: 'tenantry_tenant_hibernated{namespace="n", tenant="asleep"}', values: 1x90}
      - {series: 'tenantry_tenant_paused{namespace="n", tenant="asleep"}', values: 0x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="paused", condition="Stalled"}', values: 1x90}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="paused", condition="Degraded"}', values: 1x90}
      - {series: 'tenantry_tenant_pending_items{namespace="n", tenant="paused"}', values: 2x90}
      - {series: 'tenantry_tenant_hibernated{namespace="n", tenant="paused"}', values: 0x90}
      - {series: 'tenantry_tenant_paused{namespace="n", tenant="paused"}', values: 1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantUnwritable", tenant="down"}'}
          - {value: 1, labels: '{alertname="TenantNotReady", tenant="down"}'}
          - {value: 1, labels: '{alertname="TenantStalled", tenant="down"}'}
          - {value: 1, labels: '{alertname="TenantCertificatesNotReady", tenant="down"}'}
          - {value: 1, labels: '{alertname="TenantDegraded", tenant="limping"}'}
          - {value: 1, labels: '{alertname="TenantItemsPending", tenant="limping"}'}
          - {value: 1, labels: '{alertname="TenantDriftRecurring", tenant="limping"}'}
    alert_rule_test:
      - alertname: TenantUnwritable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: "n", tenant: down}
            exp_annotations: {summary: n/down takes no writes. Read its Ready condition.}

  - name: a certificate near its end, beside a short-lived one that is renewed and one with 30 days left
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x90}
      - {series: 'tenantry_tenant_certificate_expiration_timestamp_seconds{tenant="old"}', values: 432000x90}
      - {series: 'tenantry_tenant_certificate_expiration_timestamp_seconds{tenant="short"}', values: 3600x29 7200x60}
      - {series: 'tenantry_tenant_certificate_expiration_timestamp_seconds{tenant="new"}', values: 2592000x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantCertificateExpiring", tenant="old"}'}

  - name: servers in trouble, beside a single drive, which never has one to spare
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x40}
      - {series: 'up{tenant="four", metrics_path="/minio/v2/metrics/node", pod="a"}', values: 0x40}
      - {series: 'up{tenant="four", metrics_path="/minio/v2/metrics/node", pod="b"}', values: 1x40}
      - {series: 'up{tenant="unrelated", metrics_path="/metrics"}', values: 0x40}
      # The server that answers for the cluster changes midway.
      - {series: 'minio_cluster_health_erasure_set_online_drives{tenant="four", server="b"}', values: 3x24 stale}
      - {series: 'minio_cluster_health_erasure_set_write_quorum{tenant="four", server="b"}', values: 3x24 stale}
      - {series: 'minio_cluster_health_erasure_set_online_drives{tenant="four", server="c"}', values: _x25 3x15}
      - {series: 'minio_cluster_health_erasure_set_write_quorum{tenant="four", server="c"}', values: _x25 3x15}
      - {series: 'minio_cluster_drive_offline_total{tenant="four"}', values: 1x40}
      - {series: 'minio_cluster_capacity_usable_free_bytes{tenant="four"}', values: 10x40}
      - {series: 'minio_cluster_capacity_usable_total_bytes{tenant="four"}', values: 100x40}
      - {series: 'minio_bucket_usage_total_bytes{tenant="four", bucket="full"}', values: 95x40}
      - {series: 'minio_bucket_quota_total_bytes{tenant="four", bucket="full"}', values: 100x40}
      - {series: 'minio_bucket_usage_total_bytes{tenant="four", bucket="unlimited"}', values: 95x40}
      - {series: 'minio_bucket_quota_total_bytes{tenant="four", bucket="unlimited"}', values: 0x40}
      - {series: 'minio_cluster_health_erasure_set_online_drives{tenant="one"}', values: 1x40}
      - {series: 'minio_cluster_health_erasure_set_write_quorum{tenant="one"}', values: 1x40}
      - {series: 'minio_cluster_drive_offline_total{tenant="one"}', values: 0x40}
      - {series: 'minio_cluster_capacity_usable_free_bytes{tenant="one"}', values: 50x40}
      - {series: 'minio_cluster_capacity_usable_total_bytes{tenant="one"}', values: 100x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantScrapeFailing", tenant="four"}'}
          - {value: 1, labels: '{alertname="TenantQuorumAtRisk", tenant="four"}'}
          - {value: 1, labels: '{alertname="TenantFillingUp", tenant="four"}'}
          - {value: 1, labels: '{alertname="TenantBucketNearQuota", tenant="four", bucket="full"}'}

  - name: a site that is lost, beside one that was away for minutes and a Tenant that is paused
    interval: 1m
    input_series:
      - {series: 'tenantry_build_info', values: 1x130}
      - {series: 'tenantry_leader', values: 1x130}
      - {series: 'tenantry_tier_reachable{tenant="lost", tier="COLD"}', values: 0x130}
      - {series: 'tenantry_replication_reachable{tenant="lost", bucket="logs", rule="dr"}', values: 0x130}
      - {series: 'tenantry_replication_backlog_versions{tenant="lost", bucket="logs", rule="dr"}', values: 1+1x130}
      - {series: 'tenantry_replication_failed_versions{tenant="lost", bucket="logs", rule="dr"}', values: 60x130}
      - {series: 'tenantry_tier_reachable{tenant="brief", tier="COLD"}', values: 0x3 1x126}
      - {series: 'tenantry_replication_reachable{tenant="brief", bucket="logs", rule="dr"}', values: 0x9 1x120}
      - {series: 'tenantry_replication_backlog_versions{tenant="brief", bucket="logs", rule="dr"}', values: 9x29 0x100}
      - {series: 'tenantry_replication_failed_versions{tenant="brief", bucket="logs", rule="dr"}', values: 9x69 0x60}
      - {series: 'tenantry_tier_reachable{tenant="paused", tier="COLD"}', values: 0x130}
      - {series: 'tenantry_replication_backlog_versions{tenant="paused", bucket="logs", rule="dr"}', values: 9x130}
      - {series: 'tenantry_tenant_hibernated{tenant="paused"}', values: 0x130}
      - {series: 'tenantry_tenant_paused{tenant="paused"}', values: 1x130}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantTierUnreachable", tenant="lost"}'}
          - {value: 1, labels: '{alertname="TenantReplicationUnreachable", tenant="lost", bucket="logs"}'}
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantTierUnreachable", tenant="lost"}'}
          - {value: 1, labels: '{alertname="TenantReplicationUnreachable", tenant="lost", bucket="logs"}'}
          - {value: 1, labels: '{alertname="TenantReplicationBehind", tenant="lost", bucket="logs"}'}
      - expr: *firing
        eval_time: 125m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantTierUnreachable", tenant="lost"}'}
          - {value: 1, labels: '{alertname="TenantReplicationUnreachable", tenant="lost", bucket="logs"}'}
          - {value: 1, labels: '{alertname="TenantReplicationBehind", tenant="lost", bucket="logs"}'}
          - {value: 1, labels: '{alertname="TenantReplicationFailing", tenant="lost", bucket="logs"}'}

  - name: a pruned spec, and a bucket whose deletion is cancelled
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x30}
      - {series: 'tenantry_tenant_spec_pruned{tenant="pruned"}', values: 1x30}
      - {series: 'tenantry_tenant_spec_pruned{tenant="whole"}', values: 1x2 0x27}
      - {series: 'tenantry_bucket_deletion_timestamp_seconds{tenant="whole", bucket="logs"}', values: 86400x3 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantBucketDeletionScheduled", tenant="whole", bucket="logs"}'}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantSpecPruned", tenant="pruned"}'}

  - name: claims near their quota, beside those with room, with no quota, or that were given more
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x40}
      - {series: 'tenantry_bucket_claim_used_bytes{namespace="a", claim="full", tenant_namespace="s", tenant="acme"}', values: 95x40}
      - {series: 'tenantry_bucket_claim_quota_bytes{namespace="a", claim="full", tenant_namespace="s", tenant="acme"}', values: 100x40}
      - {series: 'tenantry_bucket_claim_used_bytes{namespace="b", claim="full", tenant_namespace="s", tenant="acme"}', values: 90x40}
      - {series: 'tenantry_bucket_claim_quota_bytes{namespace="b", claim="full", tenant_namespace="s", tenant="acme"}', values: 100x40}
      - {series: 'tenantry_bucket_claim_used_bytes{namespace="a", claim="unlimited", tenant_namespace="s", tenant="acme"}', values: 95x40}
      - {series: 'tenantry_bucket_claim_used_bytes{namespace="a", claim="raised", tenant_namespace="s", tenant="acme"}', values: 95x40}
      - {series: 'tenantry_bucket_claim_quota_bytes{namespace="a", claim="raised", tenant_namespace="s", tenant="acme"}', values: 100x20 200x19}
    promql_expr_test:
      - expr: &claims count by (alertname, namespace, claim) (ALERTS{alertstate="firing"})
        eval_time: 25m
      - expr: *claims
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="BucketClaimNearQuota", namespace="a", claim="full"}'}

  - name: claims and accesses that are not ready, on Tenants that are well, down or paused
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="acme", condition="Ready"}', values: 1x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="down", condition="Ready"}', values: 0x40}
      - {series: 'tenantry_tenant_paused{namespace="s", tenant="paused"}', values: 1x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="a", claim="one", tenant_namespace="s", tenant="acme"}', values: 0x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="a", claim="two", tenant_namespace="s", tenant="acme"}', values: 0x40}
      - {series: 'tenantry_bucket_access_ready{namespace="b", access="one", tenant_namespace="s", tenant="acme"}', values: 0x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="c", claim="late", tenant_namespace="s", tenant="acme"}', values: 0x20 1x19}
      - {series: 'tenantry_bucket_claim_ready{namespace="d", claim="one", tenant_namespace="s", tenant="down"}', values: 0x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="e", claim="one", tenant_namespace="s", tenant="paused"}', values: 0x40}
    promql_expr_test:
      - expr: *claims
        eval_time: 25m
      - expr: *claims
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="BucketClaimsNotReady", namespace="a"}'}
          - {value: 1, labels: '{alertname="BucketClaimsNotReady", namespace="b"}'}
          - {value: 1, labels: '{alertname="TenantNotReady", namespace="s"}'}

  - name: an ExternalTenant that is away with its claims, beside one that is paused and a Tenant that is out of sync
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="away.external", condition="IAMSynced"}', values: 0x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="a", claim="one", tenant_namespace="s", tenant="away.external"}', values: 0x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="paused.external", condition="IAMSynced"}', values: 0x40}
      - {series: 'tenantry_tenant_paused{namespace="s", tenant="paused.external"}', values: 1x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="acme", condition="Ready"}', values: 1x40}
      - {series: 'tenantry_tenant_condition{namespace="s", tenant="acme", condition="IAMSynced"}', values: 0x40}
      - {series: 'tenantry_bucket_claim_ready{namespace="b", claim="one", tenant_namespace="s", tenant="acme"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {value: 1, labels: '{alertname="ExternalTenantNotReady", tenant="away.external"}'}
          - {value: 1, labels: '{alertname="BucketClaimsNotReady", tenant="acme"}'}
    alert_rule_test:
      - alertname: ExternalTenantNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: s, tenant: away.external, severity: warning}
            exp_annotations: {summary: ExternalTenant s/away is not in sync. Read its Ready condition.}

  - name: backups that fail or are late, beside those that are on time or hibernate
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x40}
      - {series: 'tenantry_backup_failed{namespace="n", tenant="failing"}', values: 1x40}
      - {series: 'tenantry_backup_failed{namespace="n", tenant="well"}', values: 0x40}
      - {series: 'tenantry_backup_late_timestamp_seconds{namespace="n", tenant="well"}', values: 86400x40}
      - {series: 'tenantry_backup_late_timestamp_seconds{namespace="n", tenant="late"}', values: 900x40}
      - {series: 'tenantry_backup_late_timestamp_seconds{namespace="n", tenant="asleep"}', values: 900x40}
      - {series: 'tenantry_tenant_hibernated{namespace="n", tenant="asleep"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantBackupFailed", tenant="failing"}'}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantBackupFailed", tenant="failing"}'}
          - {value: 1, labels: '{alertname="TenantBackupLate", tenant="late"}'}

  - name: targets that are offline, pools that cannot grow, and a restart that waits for its window
    interval: 1m
    input_series:
      - {series: 'tenantry_leader', values: 1x60}
      - {series: 'tenantry_target_online{namespace="n", tenant="deaf", name="a"}', values: 0x60}
      - {series: 'tenantry_target_online{namespace="n", tenant="well", name="a"}', values: 0x2 1x57}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="full", condition="SpaceAvailable"}', values: 0x60}
      - {series: 'tenantry_pool_days_left{namespace="n", tenant="full"}', values: 6x60}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="idle", condition="SpaceAvailable"}', values: 0x60}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="well", condition="SpaceAvailable"}', values: 1x60}
      - {series: 'tenantry_pool_days_left{namespace="n", tenant="well"}', values: 2x60}
      - {series: 'tenantry_tenant_condition{namespace="n", tenant="waiting", condition="Ready"}', values: 0x60}
      - {series: 'tenantry_tenant_restart_scheduled_timestamp_seconds{namespace="n", tenant="waiting"}', values: 9000x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="TenantTargetOffline", tenant="deaf"}'}
          - {value: 1, labels: '{alertname="TenantCannotGrow", tenant="full"}'}
          - {value: 1, labels: '{alertname="TenantCannotGrow", tenant="idle"}'}
    alert_rule_test:
      - alertname: TenantCannotGrow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {namespace: "n", tenant: full, severity: warning}
            exp_annotations:
              summary: A pool of n/full is filling up and cannot grow, with about 6 days left. Read its SpaceAvailable condition.
          - exp_labels: {namespace: "n", tenant: idle, severity: warning}
            exp_annotations:
              summary: A pool of n/idle is filling up and cannot grow. Read its SpaceAvailable condition.
