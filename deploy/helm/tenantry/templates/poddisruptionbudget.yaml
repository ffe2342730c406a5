{{- if .Values.podDisruptionBudget }}
{{- include "tenantry.object" (list . "tenantry.poddisruptionbudget") }}
{{- end }}
