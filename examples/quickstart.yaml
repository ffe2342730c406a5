# Four servers, a bucket, and a user that may read and write it.
apiVersion: v1
kind: Namespace
metadata:
  name: demo
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
  namespace: demo
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  certConfig:
    issuer: Internal
    dnsNames: [localhost] # for kubectl port-forward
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
  buckets:
    - name: photos
  policies:
    - name: photos-rw
      buckets:
        - {name: photos, access: ReadWrite}
  users:
    - name: app-credentials
      generate: true
      policies: [photos-rw]
