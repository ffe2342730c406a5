# The user's certificates, authorities and configuration.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  requestAutoCert: false
  externalCertSecret: [{name: inside, type: kubernetes.io/tls}, {name: outside}]
  externalCaCertSecret: [{name: company-ca}]
  externalClientCertSecrets: [{name: webhook-client}]
  configuration: {name: acme-configuration}
  env: [{name: MINIO_STORAGE_CLASS_STANDARD, value: "EC:1"}, {name: TZ, value: UTC}]
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
