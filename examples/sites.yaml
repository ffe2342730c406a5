# Two Tenants that keep bucket `shared` in step, in both directions. `acme` also moves old logs to `dr`.
# They share a namespace here, so each can read the Secret that the other generates. Across clusters, copy that Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: sites
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
  namespace: sites
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 10Gi
  tiers:
    - {name: COLD, type: MinIO, endpoint: "https://dr.sites.svc", bucket: cold, prefix: acme, credentials: {name: to-dr}}
  buckets:
    - name: logs
      lifecycle:
        - {id: cold, transition: {days: 30, tier: COLD}}
    - name: shared
      versioning: Enabled
      replication:
        - id: dr
          endpoint: https://dr.sites.svc
          bucket: shared
          credentials: {name: to-dr}
          deletes: true
          versionDeletes: true
  policies:
    - name: replica
      document:
        Statement:
          - Effect: Allow
            Action: [s3:GetBucketLocation, s3:ListBucket, s3:GetBucketVersioning, s3:GetBucketObjectLockConfiguration,
              s3:GetObject, s3:GetObjectVersion, s3:GetObjectVersionTagging, s3:PutObject, s3:PutObjectRetention,
              s3:PutObjectLegalHold, s3:AbortMultipartUpload, s3:DeleteObject, s3:ReplicateObject, s3:ReplicateDelete]
            Resource: ["arn:aws:s3:::shared", "arn:aws:s3:::shared/*"]
  users:
    - {name: to-acme, generate: true, policies: [replica]}
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: dr
  namespace: sites
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  serviceName: dr
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 100Gi
  buckets:
    - name: cold
    - name: shared
      versioning: Enabled
      replication:
        - id: acme
          endpoint: https://minio.sites.svc
          bucket: shared
          credentials: {name: to-acme}
          deletes: true
          versionDeletes: true
  policies:
    - name: cold
      buckets: [{name: cold, access: ReadWrite}]
    - name: replica
      document:
        Statement:
          - Effect: Allow
            Action: [s3:GetBucketLocation, s3:ListBucket, s3:GetBucketVersioning, s3:GetBucketObjectLockConfiguration,
              s3:GetObject, s3:GetObjectVersion, s3:GetObjectVersionTagging, s3:PutObject, s3:PutObjectRetention,
              s3:PutObjectLegalHold, s3:AbortMultipartUpload, s3:DeleteObject, s3:ReplicateObject, s3:ReplicateDelete]
            Resource: ["arn:aws:s3:::shared", "arn:aws:s3:::shared/*"]
  users:
    - {name: to-dr, generate: true, policies: [cold, replica]}
