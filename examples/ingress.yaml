# An Ingress that ends TLS, with the certificate in Secret public-tls, and speaks plain HTTP to the servers.
# Lift your controller's limit on the size of a request, and let it pass the Host header on unchanged.
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  requestAutoCert: false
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: acme
spec:
  tls:
    - hosts: [s3.example.com, "*.s3.example.com", console.example.com]
      secretName: public-tls
  rules:
    - host: s3.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: minio, port: {name: http-minio}}}}
    - host: "*.s3.example.com" # <bucket>.s3.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: minio, port: {name: http-minio}}}}
    - host: console.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: acme-console, port: {name: http-console}}}}
