{{- if not (include "tenant.hasMinioLayout" .) }}
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: {{ .Values.name | default .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- with .Values.scheduler }}
scheduler: {{- toYaml . | nindent 2 }}
{{- end }}
spec: {{- toYaml .Values.spec | nindent 2 }}
{{- end }}
