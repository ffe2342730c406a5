# One pool with IDs of its own, and one that leaves them to the platform.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  requestAutoCert: false
  disruptionBudget: {enabled: false}
  services: {console: {enabled: false}}
  pools:
    - name: chosen
      servers: 2
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
      securityContext: {runAsUser: 2000, runAsGroup: 2001, fsGroup: 2002, supplementalGroups: [2003]}
      containerSecurityContext: {runAsUser: 2000, readOnlyRootFilesystem: false}
    - name: assigned
      servers: 2
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
      securityContext: {}
      containerSecurityContext: {}
