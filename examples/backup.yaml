# A Tenant that is backed up every night. Create the Secrets `vault` and `seal` first: see docs/backup.md.
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
spec:
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 10Gi}}
  backup:
    schedule: "0 2 * * *"
    timeZone: Europe/Berlin
    target:
      endpoint: https://s3.example.com
      bucket: vault
      prefix: acme/
      credentialsSecret: {name: vault}
    encryptionSecret: {name: seal}
    retention: {count: 14}
---
# One more backup, made now.
apiVersion: tenantry.dev/v1
kind: Backup
metadata:
  name: before-upgrade
spec:
  tenantRef: {name: acme}
