# Further containers and volumes, probes and hooks.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  requestAutoCert: false
  imagePullPolicy: Always
  imagePullSecret: {name: registry}
  serviceAccountName: storage
  podManagementPolicy: OrderedReady
  initContainers: [{name: prepare, image: "example.com/tools:1", command: [prepare]}]
  sideCars:
    containers: [{name: shipper, image: "example.com/tools:1", volumeMounts: [{name: spool, mountPath: /spool}]}]
    volumes: [{name: settings, configMap: {name: shipper}}]
    volumeClaimTemplates:
      - metadata: {name: spool}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  additionalVolumes: [{name: cache, emptyDir: {sizeLimit: 1Gi}}]
  additionalVolumeMounts: [{name: cache, mountPath: /cache}]
  liveness: {httpGet: {path: /minio/health/live, port: 9000}, periodSeconds: 30}
  readiness: {tcpSocket: {port: 9000}}
  startup: {tcpSocket: {port: 9000}, failureThreshold: 60}
  lifecycle: {postStart: {exec: {command: [announce]}}}
  pools:
    - name: pool-0
      servers: 2
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
