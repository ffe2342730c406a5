# The users and buckets of a MinIO that runs elsewhere, and a team's claim on it. The operator's --external-endpoints must
# list nas.example.com:9000, and docs/external-tenants.md shows how to make the Secrets nas-account and nas-ca.
apiVersion: v1
kind: Namespace
metadata:
  name: storage
---
apiVersion: tenantry.dev/v1
kind: ExternalTenant
metadata:
  name: nas
  namespace: storage
spec:
  endpoint: https://nas.example.com:9000
  credentialsSecret:
    name: nas-account
  caSecret:
    name: nas-ca
  buckets:
    - name: backups
      versioning: Enabled
      lifecycle:
        - {id: old-versions, noncurrentExpireDays: 30}
  policies:
    - name: backups-rw
      buckets: [{name: backups, access: ReadWrite}]
  users:
    - name: backup-credentials
      generate: true
      policies: [backups-rw]
  selfService:
    namespaceSelector:
      matchLabels: {storage: nas}
    defaults: {quota: 10Gi}
---
apiVersion: v1
kind: Namespace
metadata:
  name: photos
  labels: {storage: nas}
---
apiVersion: tenantry.dev/v1
kind: BucketClaim
metadata:
  name: uploads
  namespace: photos
spec:
  tenantRef: {kind: ExternalTenant, namespace: storage, name: nas}
  secretName: uploads-s3
