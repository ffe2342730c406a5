# Lets the operator in tenantry-system manage the Tenants of one namespace, which an overlay names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - generated.yaml
