# Bucket DNS, SFTP, domains, logging, and both ways of being scraped.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  certConfig: {issuer: Internal}
  features:
    bucketDNS: true
    enableSFTP: true
    domains: {minio: [https://s3.example.com], console: https://console.example.com}
  logging: {json: true, anonymous: true, quiet: true}
  monitoring:
    annotations: true
    serviceMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
  rootCredentials: {name: acme-administrator}
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
