{{/*
The templates start from the objects in generated/, which are those of install.yaml.

tenantry.object takes (list $ NAME), and gives the object of generated/NAME.yaml in this release's namespace.
*/}}
{{- define "tenantry.object" -}}
{{- $root := index . 0 }}
{{- $path := printf "generated/%s.yaml" (index . 1) }}
{{- $object := $root.Files.Get $path | required (print "the chart lacks " $path) | fromYaml }}
{{- if $object.metadata.namespace }}
  {{- $_ := set $object.metadata "namespace" $root.Release.Namespace }}
{{- end }}
{{- range $object.subjects }}
  {{- $_ := set . "namespace" $root.Release.Namespace }}
{{- end }}
{{- $_ := merge $object.metadata.labels (include "tenantry.labels" $root | fromYaml) }}
{{- toYaml $object }}
{{- end }}

{{- define "tenantry.labels" -}}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- $labels := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" $chart }}
{{- toYaml (merge $labels (.Values.commonLabels | default dict)) }}
{{- end }}
