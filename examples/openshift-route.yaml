# Routes that pass TLS through to the servers. Clients trust the CA in ConfigMap acme-ca; for a certificate that they
# trust already, add it as externalCertSecret.
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  certConfig:
    issuer: Internal
    dnsNames: [s3.apps.example.com, console.apps.example.com]
  features:
    domains:
      console: https://console.apps.example.com
  pools:
    - name: pool-0
      servers: 4
      volumesPerServer: 1
      securityContext: {} # OpenShift assigns the IDs
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 10Gi
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: acme-s3
spec:
  host: s3.apps.example.com
  to: {kind: Service, name: minio}
  port: {targetPort: https-minio}
  tls: {termination: passthrough}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: acme-console
spec:
  host: console.apps.example.com
  to: {kind: Service, name: acme-console}
  port: {targetPort: https-console}
  tls: {termination: passthrough}
