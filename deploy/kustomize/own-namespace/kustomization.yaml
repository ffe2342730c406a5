# The operator for the namespace that it runs in, which an overlay names. It has only Roles.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../operator
  - ../watched-namespace
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: tenantry, namespace: tenantry-system}
      spec:
        template:
          spec:
            containers:
              - name: tenantry
                env:
                  - name: TENANTRY_NAMESPACES
                    valueFrom:
                      fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
