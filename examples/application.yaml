# Onboards an application: a bucket, a policy for it, and generated credentials that a pod takes through envFrom.
apiVersion: v1
kind: Namespace
metadata:
  name: reports
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
  namespace: reports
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
  buckets:
    - name: reports
      anonymous: None
      versioning: Enabled
      quota: 5Gi
      lifecycle:
        - {id: old-versions, noncurrentExpireDays: 30}
  policies:
    - name: reports-rw
      buckets:
        - {name: reports, access: ReadWrite}
    - name: reports-published
      buckets:
        - {name: reports, prefix: published/, access: Read}
  users:
    - name: reporter-credentials
      generate: true
      policies: [reports-rw]
      accessKeys:
        # For a dashboard, which may only read what is published.
        - {name: dashboard-credentials, generate: true, policy: reports-published}
---
# The pod starts once its Secret exists. An AWS SDK needs nothing but these variables; mc needs an alias.
apiVersion: batch/v1
kind: Job
metadata:
  name: reporter
  namespace: reports
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: reporter
          image: quay.io/minio/mc
          command:
            - sh
            - -ec
            - |
              mc alias set s3 "$AWS_ENDPOINT_URL" "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"
              echo "all is well" >/tmp/today.txt
              mc cp /tmp/today.txt s3/reports/published/
          envFrom:
            - secretRef: {name: reporter-credentials}
          env:
            - {name: AWS_CA_BUNDLE, value: /etc/s3/ca.crt}
            - {name: SSL_CERT_FILE, value: /etc/s3/ca.crt} # the same, for mc
            - {name: HOME, value: /tmp}
          volumeMounts:
            - {name: ca, mountPath: /etc/s3}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: ca
          configMap: {name: acme-ca}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
