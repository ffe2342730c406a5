# Encryption with KES.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  certConfig: {issuer: Internal}
  kes:
    image: example.com/kes:2025-03-12T09-35-18Z
    replicas: 2
    kesSecret: {name: kes-configuration}
    keyName: acme-key
    resources: {requests: {memory: 64Mi}}
  pools:
    - name: pool-0
      servers: 1
      volumesPerServer: 2
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
