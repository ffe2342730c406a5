# Two pools that are placed differently, with the Tenant's own CA and other paths.
apiVersion: minio.min.io/v2
kind: Tenant
metadata: {name: acme, namespace: storage}
spec:
  image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
  certConfig: {issuer: Internal}
  mountPath: /drives
  subPath: minio
  priorityClassName: storage
  poolsMetadata: {labels: {team: storage}, annotations: {example.com/owner: storage}}
  pools:
    - name: fast
      servers: 4
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, storageClassName: nvme}
      nodeSelector: {example.com/disk: nvme}
      tolerations: [{key: example.com/storage, operator: Exists, effect: NoSchedule}]
      resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 4Gi}}
      selectorLabels: {tier: fast}
    - name: large
      servers: 8
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 4Ti}}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {v1.min.io/pool: large}}}
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
      schedulerName: packer
      runtimeClassName: sandbox
      terminationGracePeriodSeconds: 120
