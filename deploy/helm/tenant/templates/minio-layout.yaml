{{- if include "tenant.hasMinioLayout" . }}
{{- $tenant := .Values.tenant | default dict }}
{{- $name := include "tenant.name" . }}
{{- $spec := include "tenant.spec" . | fromJson }}
{{- $objects := list }}

{{- $metadata := dict "name" $name "labels" (merge (dict) .Values.labels (dict "app" "minio")) }}
{{- $annotations := deepCopy .Values.annotations }}
{{- if ($tenant.metrics).enabled }}
  {{- $annotations = merge $annotations (dict
    "prometheus.io/scrape" "true"
    "prometheus.io/scheme" ($tenant.metrics.protocol | default "http")
    "prometheus.io/port" ($tenant.metrics.port | default 9000 | toString)
    "prometheus.io/path" "/minio/v2/metrics/cluster") }}
{{- end }}
{{- with $annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
{{- $object := dict "apiVersion" "minio.min.io/v2" "kind" "Tenant" "metadata" $metadata "spec" $spec }}
{{- with ($tenant.scheduler).name | default .Values.scheduler.name }}{{ $_ := set $object "scheduler" (dict "name" .) }}{{ end }}
{{- $objects = append $objects $object }}

{{- $secrets := dict }}
{{- $root := include "tenant.configSecret" . | fromJson }}
{{- if not $root.exists }}
  {{- $file := printf "export MINIO_ROOT_USER=%q\nexport MINIO_ROOT_PASSWORD=%q" $root.user $root.password }}
  {{- $_ := set $secrets $root.name (dict "config.env" $file) }}
{{- end }}
{{- with ($tenant.kes).configuration }}{{ $_ := set $secrets "kes-configuration" (dict "server-config.yaml" .) }}{{ end }}
{{- range $secret, $data := $secrets }}
  {{- $objects = append $objects (dict "apiVersion" "v1" "kind" "Secret" "metadata" (dict "name" $secret) "type" "Opaque" "stringData" $data) }}
{{- end }}

{{- $scheme := or $spec.requestAutoCert (not (empty $spec.externalCertSecret)) | ternary "https" "http" }}
{{- $console := printf "%s-console" $name }}
{{- range $key, $target := dict
  "api" (dict "name" $name "service" ($spec.serviceName | default "minio") "port" "minio" "host" "minio.local")
  "console" (dict "name" $console "service" $console "port" "console" "host" "minio-console.local") }}
  {{- $given := get ($.Values.ingress | default dict) $key | default dict }}
  {{- if $given.enabled }}
    {{- $port := dict "name" (printf "%s-%s" $scheme $target.port) }}
    {{- $path := dict "path" ($given.path | default "/") "pathType" ($given.pathType | default "Prefix")
      "backend" (dict "service" (dict "name" $target.service "port" $port)) }}
    {{- $host := dig "host" $target.host $given }}
    {{- $rules := list (dict "host" $host "http" (dict "paths" (list $path))) }}
    {{- if and (eq $key "api") $spec.features.bucketDNS }}
      {{- $rules = append $rules (dict "host" (printf "*.%s" $host) "http" (dict "paths" (list $path))) }}
    {{- end }}
    {{- $objects = append $objects (dict "apiVersion" "networking.k8s.io/v1" "kind" "Ingress"
      "metadata" (set (include "tenant.pick" (list $given "annotations" "labels") | fromJson) "name" $target.name)
      "spec" (set (include "tenant.pick" (list $given "ingressClassName" "tls") | fromJson) "rules" $rules)) }}
  {{- end }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
{{- range .Values.extraResources }}
---
{{ tpl (kindIs "string" . | ternary . (toYaml .)) $ }}
{{- end }}
{{- end }}
