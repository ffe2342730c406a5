# An administrator consents once. One team then claims a bucket and uses it, and a second team reads part of it.
apiVersion: v1
kind: Namespace
metadata:
  name: storage
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
  namespace: storage
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  certConfig:
    issuer: Internal
  pools:
    - name: pool-0
      servers: 1 # with no redundancy; quickstart.yaml has four
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 10Gi
  selfService:
    namespaceSelector:
      matchLabels: {storage: acme}
    limits: {buckets: 5, quota: 5Gi, accesses: 10} # for each namespace
    defaults: {quota: 1Gi}
---
apiVersion: v1
kind: Namespace
metadata:
  name: logging
  labels: {storage: acme}
---
apiVersion: v1
kind: Namespace
metadata:
  name: analytics
  labels: {storage: acme}
---
# From here on, each team needs only the role edit in its own namespace.
apiVersion: tenantry.dev/v1
kind: BucketClaim
metadata:
  name: chunks
  namespace: logging
spec:
  tenantRef: {namespace: storage, name: acme}
  quota: 2Gi
  lifecycle:
    - {expireDays: 30}
  secretName: chunks-s3
  sharedWith:
    - {namespace: analytics, access: Read}
---
# The pod starts once its Secret exists.
apiVersion: batch/v1
kind: Job
metadata:
  name: writer
  namespace: logging
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: writer
          image: public.ecr.aws/aws-cli/aws-cli
          args: [s3api, put-object, --bucket, $(BUCKET_NAME), --key, audit/hello]
          envFrom:
            - secretRef: {name: chunks-s3}
          env:
            - {name: AWS_CA_BUNDLE, value: /etc/s3/ca.crt}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            - {name: HOME, value: /tmp}
          volumeMounts:
            - {name: s3, mountPath: /etc/s3}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: s3
          secret: {secretName: chunks-s3}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
---
apiVersion: tenantry.dev/v1
kind: BucketAccess
metadata:
  name: reports
  namespace: analytics
spec:
  buckets:
    - {claim: chunks, namespace: logging, access: Read, prefix: audit/}
  secretName: reports-s3
  rotation: {every: 720h, overlap: 1h} # the application must read its Secret again within the overlap
