# An overlay to copy: the operator in tenantry-system, for team-a and team-b. It has only Roles.
# Each namespace needs a directory here, and its name in TENANTRY_NAMESPACES.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../operator
  - team-a
  - team-b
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
                  - {name: TENANTRY_NAMESPACES, value: "team-a,team-b"}
