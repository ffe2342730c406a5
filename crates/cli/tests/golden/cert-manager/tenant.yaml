# A certificate from cert-manager, other domains, and Services that are exposed.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  certConfig:
    issuer: CertManager
    issuerRef: {name: company, kind: ClusterIssuer}
    dnsNames: [s3.example.com]
    duration: 2160h
  clusterDomain: example.internal
  serviceName: s3
  services:
    s3: {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24]}
    console: {type: NodePort, nodePort: 30443}
  serviceMetadata: {minioServiceLabels: {exposed: "yes"}, consoleServiceAnnotations: {example.com/auth: sso}}
  pools:
    - name: pool-0
      servers: 2
      volumesPerServer: 2
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
