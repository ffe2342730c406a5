# The operator's Deployment and what it needs in its own namespace, with no right to any Tenant.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - generated.yaml
