# A Tenant that runs unattended: single sign-on, an audit log, a notification target, encryption at rest, volumes that
# grow, a maintenance window and a NetworkPolicy. docs/settings.md explains the first three.
#
# It waits for the Secrets sso (key clientSecret), audit (key token) and redis (key password).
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
          resources: {requests: {storage: 100Gi}}
      autoGrow: {threshold: 80, step: 25%, max: 1Ti}
  certConfig: {issuer: Internal}
  features:
    domains: {console: "https://console.example.com"}
  identity:
    openID:
      - name: sso
        configURL: https://login.example.com/realms/staff/.well-known/openid-configuration
        clientID: minio
        clientSecret: {name: sso, key: clientSecret}
        rolePolicies: [readonly]
  audit:
    webhook:
      endpoint: https://audit.example.com/minio
      authTokenSecret: {name: audit, key: token}
  notificationTargets:
    - name: index
      redis:
        address: redis.apps.svc:6379
        key: uploads
        passwordSecret: {name: redis, key: password}
  kms:
    builtIn: {}
  buckets:
    - name: uploads
      notifications:
        - {target: index, events: ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]}
  maintenanceWindows:
    - {days: [Sunday], start: "02:00", duration: 3h, timeZone: Europe/Berlin}
  networkPolicy:
    clients:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: ingress}
