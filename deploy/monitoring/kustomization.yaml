# Needs the Prometheus Operator's CRDs. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tenantry-system
resources:
  - operator.yaml
  - alerts.yaml
configMapGenerator:
  - name: tenantry-dashboard
    files: [tenantry.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: tenantry
        grafana_dashboard: "1"
