{{- $deployment := include "tenantry.object" (list . "tenantry.deployment") | fromYaml }}
{{- $metadata := $deployment.spec.template.metadata }}
{{- $pod := $deployment.spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $values := deepCopy .Values }}

{{- $_ := set $deployment.spec "replicas" (int $values.replicas) }}
{{- $_ = merge $metadata.labels ($values.podLabels | default dict) ($values.commonLabels | default dict) }}
{{- with $values.podAnnotations }}
  {{- $_ := set $metadata "annotations" . }}
{{- end }}
{{- range $field, $value := pick $values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
  {{- with $value }}
    {{- $_ := set $pod $field . }}
  {{- end }}
{{- end }}
{{- range $field, $value := $values.podSecurityContext }}
  {{- $_ := set $pod.securityContext $field $value }}
{{- end }}
{{- range $field, $value := $values.securityContext }}
  {{- $_ := set $container.securityContext $field $value }}
{{- end }}

{{- $image := print $values.image.repository ":" ($values.image.tag | default .Chart.AppVersion) }}
{{- $_ = set $container "image" (list $image $values.image.digest | compact | join "@") }}
{{- $_ = set $container "imagePullPolicy" $values.image.pullPolicy }}
{{- $_ = set $container "resources" ($values.resources | default dict) }}

{{- $settings := dict
  "TENANTRY_CLUSTER_DOMAIN" $values.clusterDomain
  "TENANTRY_CSR_ALLOWED_NAMES" (join "," $values.csr.allowedNames)
  "TENANTRY_CSR_SIGNER" $values.csr.signer
  "TENANTRY_DEFAULT_IMAGE" $values.defaultImage
  "TENANTRY_EXTERNAL_ENDPOINTS" (join "," $values.externalEndpoints)
  "TENANTRY_LOG_FORMAT" $values.logFormat
  "TENANTRY_LOG_LEVEL" $values.logLevel
  "TENANTRY_MOVER_IMAGE" $values.moverImage
  "TENANTRY_NAMESPACES" (join "," $values.namespaces)
  "TENANTRY_STS" (ternary "" "false" $values.sts.enabled)
  "TENANTRY_STS_DEFAULT_AUDIENCE" (ternary "true" "" (eq (toString $values.sts.defaultAudience) "true"))
  "TENANTRY_STS_MAX_DURATION" $values.sts.maxDuration
  "TENANTRY_STS_NAMES" (join "," $values.sts.names)
}}
{{- $env := $container.env | default list }}
{{- range $name, $value := $settings }}
  {{- with $value }}
    {{- $env = append $env (dict "name" $name "value" .) }}
  {{- end }}
{{- end }}
{{- $_ = set $container "env" (concat $env ($values.env | default list)) }}

{{- toYaml $deployment }}
