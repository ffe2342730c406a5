# The Tenant's name. Default: the release's.
name: ""
labels: {}
annotations: {}
# As {name: my-scheduler}.
scheduler: {}

# The Tenant's spec, passed on as it is: see `kubectl explain tenant.spec`. Your own list of pools replaces this one.
spec:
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

# The values of MinIO's own `tenant` chart work too: tenant, secrets, ingress and extraResources. With them, the pools are
# those of tenant.pools, and the other fields of spec are laid over what they make.
