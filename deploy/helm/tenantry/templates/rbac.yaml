{{- if .Values.rbac.create }}
{{- $names := list "tenantry-operator.role" "tenantry-operator.rolebinding" }}
{{- if not .Values.namespaces }}
  {{- $names = concat $names (list "tenantry.clusterrole" "tenantry.clusterrolebinding" "tenantry-view.clusterrole" "tenantry-edit.clusterrole") }}
{{- end }}
{{- range $names }}
---
{{ include "tenantry.object" (list $ .) }}
{{- end }}

{{- range $namespace := .Values.namespaces }}
{{- range list "tenantry.role" "tenantry.rolebinding" }}
{{- $object := include "tenantry.object" (list $ .) | fromYaml }}
{{- $_ := set $object.metadata "namespace" $namespace }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

{{- if or .Values.rbac.clusterRights (not .Values.namespaces) }}
{{- $role := include "tenantry.object" (list . "tenantry-cluster.clusterrole") | fromYaml }}
{{- $binding := include "tenantry.object" (list . "tenantry-cluster.clusterrolebinding") | fromYaml }}
{{- /* A cluster can have several scoped installs. */}}
{{- if .Values.namespaces }}
  {{- range list $role.metadata $binding.metadata $binding.roleRef }}
    {{- $_ := set . "name" (print .name "-" $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- range $role.rules }}
  {{- if and $.Values.csr.signer (has "signers" .resources) }}
    {{- $_ := set . "resourceNames" (list $.Values.csr.signer) }}
  {{- end }}
{{- end }}
---
{{ toYaml $role }}
---
{{ toYaml $binding }}
{{- end }}
{{- end }}
