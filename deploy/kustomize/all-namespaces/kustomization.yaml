# The operator for the whole cluster, with its Namespace: install.yaml without the CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - generated.yaml
  - ../operator
  - ../cluster-rights
