# A Tenant that the Prometheus Operator scrapes. deploy/monitoring has alerts and a dashboard for it.
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  monitoring:
    serviceMonitor:
      enabled: true
      interval: 30s
      labels:
        release: prometheus # what your Prometheus' serviceMonitorSelector asks for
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
    - {name: photos, quota: 5Gi}
