{{- /*
They are not in crds/, which Helm never upgrades. Their annotation helm.sh/resource-policy keeps them on uninstall.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/*.customresourcedefinition.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name | dig "metadata" "annotations" dict }}
{{- $isOwned := and (eq (get $live "meta.helm.sh/release-name") $.Release.Name) (eq (get $live "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $isCurrent := get $live "tenantry.dev/version" | default "0.0.0" | semverCompare (print ">=" $.Chart.AppVersion) }}
{{- /* Another install's copy serves as well, unless it is older or not Tenantry's. */}}
{{- if or $isOwned (not $isCurrent) }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
{{- end }}
