apiVersion: v1
kind: Service
metadata:
  name: tenantry-metrics
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: tenantry
  ports:
    - {name: http-metrics, appProtocol: http, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tenantry
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: tenantry
  endpoints:
    - port: http-metrics
      path: /metrics
      # A Tenant's series keep the Tenant's namespace, and do not get the operator's.
      honorLabels: true
