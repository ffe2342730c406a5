# What STS and certConfig.issuer Kubernetes need. Optional beside own-namespace or namespace-list.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - generated.yaml
