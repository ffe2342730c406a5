{{- $names := list }}
{{- if .Values.monitoring.serviceMonitor }}
  {{- $names = list "tenantry-metrics.service" "tenantry.servicemonitor" }}
{{- end }}
{{- if .Values.monitoring.alerts }}
  {{- $names = append $names "tenantry.prometheusrule" }}
{{- end }}
{{- $labels := .Values.monitoring.labels | default dict }}
{{- range $names }}
{{- $object := include "tenantry.object" (list $ .) | fromYaml }}
{{- $_ := merge $object.metadata.labels $labels }}
---
{{ toYaml $object }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tenantry-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- $defaults := dict "app.kubernetes.io/name" "tenantry" "grafana_dashboard" "1" }}
    {{- merge (include "tenantry.labels" . | fromYaml) $labels $defaults | toYaml | nindent 4 }}
data:
  tenantry.json: |
    {{- .Files.Get "generated/dashboard.json" | nindent 4 }}
{{- end }}
