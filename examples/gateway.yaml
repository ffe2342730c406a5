# Routes on a Gateway called public, which ends TLS and verifies the servers against the Tenant's published CA.
# BackendTLSPolicy v1 needs Gateway API 1.4.
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  certConfig:
    issuer: Internal
    dnsNames: [s3.example.com]
  features:
    domains:
      minio: [https://s3.example.com]
      console: https://console.example.com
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
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: acme-s3
spec:
  parentRefs:
    - name: public
  hostnames: [s3.example.com, "*.s3.example.com"]
  rules:
    - backendRefs:
        - {name: minio, port: 443}
      timeouts:
        request: 0s # a large object takes as long as it takes
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: acme-console
spec:
  parentRefs:
    - name: public
  hostnames: [console.example.com]
  rules:
    - backendRefs:
        - {name: acme-console, port: 9443}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  name: acme
spec:
  targetRefs:
    - {group: "", kind: Service, name: minio}
    - {group: "", kind: Service, name: acme-console}
  validation:
    hostname: s3.example.com # both Services serve the same certificate
    caCertificateRefs:
      - {group: "", kind: ConfigMap, name: acme-ca}
