# What is under `spec` is also a rule file for a Prometheus without the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tenantry
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
spec:
  groups:
    - name: tenantry-operator
      rules:
        - alert: TenantryDown
          expr: absent(tenantry_leader == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No replica of the operator leads or is scraped, so no certificate is renewed and no Tenant's status is current.
        - alert: TenantryReconcileErrors
          expr: |
            sum by (controller) (rate(tenantry_reconciles_total{result="error"}[10m]))
              / sum by (controller) (rate(tenantry_reconciles_total[10m])) > 0.25
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Over a quarter of the {{ $labels.controller }} controller's passes fail. Read the operator's log.

    - name: tenantry-tenants
      rules:
        - alert: TenantUnwritable
          expr: |
            max by (namespace, tenant) (tenantry_tenant_health{health="red"}) == 1
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} takes no writes. Read its Ready condition."
        - alert: TenantNotReady
          expr: |
            max by (namespace, tenant) (tenantry_tenant_condition{condition="Ready"}) == 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
              unless on (namespace, tenant) tenantry_tenant_restart_scheduled_timestamp_seconds > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} is not ready. Read its Ready condition."
        - alert: TenantStalled
          expr: |
            max by (namespace, tenant) (tenantry_tenant_condition{condition="Stalled"}) == 1
              unless on (namespace, tenant) tenantry_tenant_paused == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} needs a person. Read its Stalled condition."
        - alert: TenantSpecPruned
          expr: |
            max by (namespace, tenant) (tenantry_tenant_spec_pruned) == 1
              unless on (namespace, tenant) tenantry_tenant_paused == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Another CRD has pruned {{ $labels.namespace }}/{{ $labels.tenant }}, so nothing is synced or revoked. Read its Events."
        - alert: TenantDegraded
          expr: |
            max by (namespace, tenant) (tenantry_tenant_condition{condition="Degraded"}) == 1
              unless on (namespace, tenant) tenantry_tenant_paused == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} lacks a server or drive. Read its Degraded condition."
        - alert: TenantItemsPending
          expr: |
            max by (namespace, tenant) (tenantry_tenant_pending_items) > 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} has items that are not as declared. Read status.iam.pending."
        - alert: TenantDriftRecurring
          expr: sum by (namespace, tenant) (increase(tenantry_drift_repaired_total[15m])) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "Something keeps changing what {{ $labels.namespace }}/{{ $labels.tenant }} declares. Read its Events."
        - alert: TenantCertificatesNotReady
          expr: |
            max by (namespace, tenant) (tenantry_tenant_condition{condition="CertificatesReady"}) == 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} has a certificate problem. Read its CertificatesReady condition."
        # A certificate that was replaced within the week is a short-lived one, and is always this near its end.
        - alert: TenantCertificateExpiring
          expr: |
            max by (namespace, tenant) (tenantry_tenant_certificate_expiration_timestamp_seconds) - time() < 7 * 86400
              unless changes(
                (max by (namespace, tenant) (tenantry_tenant_certificate_expiration_timestamp_seconds))[7d:10m]
              ) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "A certificate of {{ $labels.namespace }}/{{ $labels.tenant }} expires within a week. Renew it."

    # These need the Tenant's own ServiceMonitor, and work while the operator is down.
    - name: tenantry-servers
      rules:
        - alert: TenantScrapeFailing
          expr: min by (namespace, tenant) (up{tenant!="", metrics_path=~"/minio/.+"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "A server of {{ $labels.namespace }}/{{ $labels.tenant }} cannot be scraped. Read the target's error."
        - alert: TenantQuorumAtRisk
          expr: |
            min by (namespace, tenant) (
              minio_cluster_health_erasure_set_online_drives - minio_cluster_health_erasure_set_write_quorum
            ) <= 0
              and max by (namespace, tenant) (minio_cluster_drive_offline_total) > 0
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: "An erasure set of {{ $labels.namespace }}/{{ $labels.tenant }} has no drive to spare. Bring the offline ones back."
        - alert: TenantFillingUp
          expr: |
            min by (namespace, tenant) (
              minio_cluster_capacity_usable_free_bytes / minio_cluster_capacity_usable_total_bytes
            ) < 0.15
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} has under 15% free. Grow its volumes or add a pool."
        - alert: TenantBucketNearQuota
          expr: |
            max by (namespace, tenant, bucket) (minio_bucket_usage_total_bytes / (minio_bucket_quota_total_bytes > 0)) > 0.9
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.tenant }} is over 90% of its quota."

    # The namespace of these is the team's, so that they can be routed to it.
    - name: tenantry-claims
      rules:
        - alert: BucketClaimNearQuota
          expr: |
            max by (namespace, claim, tenant_namespace, tenant) (
              tenantry_bucket_claim_used_bytes / (tenantry_bucket_claim_quota_bytes > 0)
            ) > 0.9
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "BucketClaim {{ $labels.namespace }}/{{ $labels.claim }} is at {{ $value | humanizePercentage }} of its quota. Raise the quota or delete objects."
        # One alert for a namespace, and none while the Tenant itself is the cause, as it may have thousands of claims.
        # An ExternalTenant has no series for Ready, and IAMSynced stands for it.
        - alert: BucketClaimsNotReady
          expr: |
            count by (namespace, tenant_namespace, tenant) (
              tenantry_bucket_claim_ready == 0 or tenantry_bucket_access_ready == 0
            )
              unless on (tenant_namespace, tenant) label_replace(
                tenantry_tenant_condition{condition="Ready"} == 0 or tenantry_tenant_paused == 1 or (
                  tenantry_tenant_condition{condition="IAMSynced"} == 0
                    unless on (namespace, tenant) tenantry_tenant_condition{condition="Ready"}
                ),
                "tenant_namespace", "$1", "namespace", "(.+)"
              )
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Namespace {{ $labels.namespace }} has BucketClaims or BucketAccesses that are not ready. Run kubectl tenantry status there."

    # Only a Tenant with spec.backup or restoreFrom has these series.
    - name: tenantry-backups
      rules:
        - alert: TenantBackupFailed
          expr: max by (namespace, tenant) (tenantry_backup_failed) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The last backup of Tenant {{ $labels.namespace }}/{{ $labels.tenant }} failed. Read its BackedUp condition."
        - alert: TenantBackupLate
          expr: |
            max by (namespace, tenant) (tenantry_backup_late_timestamp_seconds) < time()
              unless on (namespace, tenant) tenantry_tenant_hibernated == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Tenant {{ $labels.namespace }}/{{ $labels.tenant }} has missed a scheduled backup. Read its BackedUp condition."

    # Only a Tenant with a provider, a target or autoGrow has these series.
    - name: tenantry-settings
      rules:
        - alert: TenantTargetOffline
          expr: |
            max by (namespace, tenant, purpose, type, name) (tenantry_target_online) == 0
              unless on (namespace, tenant) tenantry_tenant_paused == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} cannot reach {{ $labels.name }} ({{ $labels.type }}). Read its TargetsOnline condition."
        # Its value is the days left, or -1 while the drives do not fill.
        - alert: TenantCannotGrow
          expr: |
            (
              min by (namespace, tenant) (tenantry_pool_days_left)
                or max by (namespace, tenant) (tenantry_tenant_condition{condition="SpaceAvailable"}) - 1
            )
              and on (namespace, tenant) tenantry_tenant_condition{condition="SpaceAvailable"} == 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "A pool of {{ $labels.namespace }}/{{ $labels.tenant }} is filling up and cannot grow{{ if ge $value 0.0 }}, with about {{ $value }} days left{{ end }}. Read its SpaceAvailable condition."

    # Only ExternalTenants have these series.
    - name: tenantry-external
      rules:
        - alert: ExternalTenantNotReady
          expr: |
            max by (namespace, tenant) (tenantry_tenant_condition{condition="IAMSynced", tenant=~".+[.]external"}) == 0
              unless on (namespace, tenant) tenantry_tenant_paused == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "ExternalTenant {{ $labels.namespace }}/{{ $labels.tenant | reReplaceAll \"[.]external$\" \"\" }} is not in sync. Read its Ready condition."

    # Only a bucket that waits out its grace period has this series.
    - name: tenantry-deletions
      rules:
        - alert: TenantBucketDeletionScheduled
          expr: max by (namespace, tenant, bucket) (tenantry_bucket_deletion_timestamp_seconds)
          labels: {severity: warning}
          annotations:
            summary: "Bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.tenant }} is deleted with its objects at {{ $value | humanizeTimestamp }}. Declare it again to keep it."

    # Only Tenants with tiers or replication have these series.
    - name: tenantry-sites
      rules:
        - alert: TenantTierUnreachable
          expr: |
            min by (namespace, tenant, tier) (tenantry_tier_reachable) == 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.tenant }} cannot use tier {{ $labels.tier }}. Read status.iam.tierUsage."
        - alert: TenantReplicationUnreachable
          expr: |
            min by (namespace, tenant, bucket, rule) (tenantry_replication_reachable) == 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.tenant }} cannot reach the target of rule {{ $labels.rule }}."
        - alert: TenantReplicationBehind
          expr: |
            max by (namespace, tenant, bucket, rule) (tenantry_replication_backlog_versions) > 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "Bucket {{ $labels.bucket }} of {{ $labels.namespace }}/{{ $labels.tenant }} has a backlog for rule {{ $labels.rule }}. Read MinIO's log."
        # One failure counts for an hour, so a single outage does not fire this.
        - alert: TenantReplicationFailing
          expr: |
            max by (namespace, tenant, bucket, rule) (tenantry_replication_failed_versions) > 0
              unless on (namespace, tenant) (tenantry_tenant_hibernated + tenantry_tenant_paused) > 0
          for: 2h
          labels: {severity: warning}
          annotations:
            summary: "Rule {{ $labels.rule }} of bucket {{ $labels.bucket }} in {{ $labels.namespace }}/{{ $labels.tenant }} keeps failing. Read MinIO's log."
