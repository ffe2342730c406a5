{{- if .Values.sts.enabled }}
{{- include "tenantry.object" (list . "sts.service") }}
{{- end }}
