{{- $account := include "tenantry.object" (list . "tenantry.serviceaccount") | fromYaml }}
{{- with .Values.serviceAccount.annotations }}
  {{- $_ := set $account.metadata "annotations" . }}
{{- end }}
{{- toYaml $account }}
