# The operator for the whole cluster, with its Namespace: install.yaml, but with the CRDs left to ../crds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - generated.yaml
  - ../operator
  - ../cluster-rights
