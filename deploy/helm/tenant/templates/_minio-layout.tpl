{{/*
Values in the layout of MinIO's own `tenant` chart. Each result is what that chart makes of them, so a release that
changes charts keeps its objects.
*/}}

{{- define "tenant.hasMinioLayout" -}}
{{- range $key := list "tenant" "secrets" "ingress" "extraResources" }}{{ if hasKey $.Values $key }}true{{ end }}{{ end -}}
{{- end }}

{{- define "tenant.name" -}}
{{- if include "tenant.hasMinioLayout" . -}}
{{ (.Values.tenant).name | default .Values.name | default "myminio" }}
{{- else -}}
{{ .Values.name | default .Release.Name }}
{{- end -}}
{{- end }}

{{/* JSON: the Secret with config.env. Up to version 5 its values were under `secrets`. */}}
{{- define "tenant.configSecret" -}}
{{- $given := (.Values.tenant).configSecret | default .Values.secrets | default dict }}
{{- $named := ((.Values.tenant).configuration).name }}
{{- if and $named $given.name (ne $named $given.name) (not $given.existingSecret) }}
  {{- fail (printf "tenant.configuration.name is %s, and the chart would make Secret %s; give both one name" $named $given.name) }}
{{- end }}
{{- $existing := $given.existingSecret }}
{{- $existingName := kindIs "map" $existing | ternary $existing dict }}
{{- dict
  "name" (coalesce $named $given.name $existingName.name "myminio-env-configuration")
  "exists" (or (not (empty $existing)) (and (not (empty $named)) (empty $given) (ne (toString $named) "myminio-env-configuration")))
  "user" ($given.accessKey | default "minio" | toString)
  "password" ($given.secretKey | default "minio123" | toString)
  | toJson }}
{{- end }}

{{/* Takes a list of the values and their defaults. */}}
{{- define "tenant.image" -}}
{{- $image := merge (deepCopy (first . | default dict)) (last .) }}
{{- $image.repository }}:{{ $image.digest | default $image.tag }}
{{- end }}

{{/* JSON: those of some keys of a map that are not empty. Takes a list of the map and the keys. */}}
{{- define "tenant.pick" -}}
{{- $picked := dict }}
{{- range $key := rest . }}{{ with get (first $ | default dict) $key }}{{ $_ := set $picked $key . }}{{ end }}{{ end }}
{{- toJson $picked }}
{{- end }}

{{- define "tenant.pool" -}}
{{- $pool := include "tenant.pick" (list . "affinity" "annotations" "containerSecurityContext" "labels" "nodeSelector"
  "resources" "runtimeClassName" "securityContext" "tolerations" "topologySpreadConstraints") | fromJson }}
{{- $metadata := dict "annotations" .storageAnnotations "labels" .storageLabels "name" "data" }}
{{- $claim := include "tenant.pick" (list . "storageClassName") | fromJson }}
{{- $_ := set $claim "accessModes" (list "ReadWriteOnce") }}
{{- $_ = set $claim "resources" (dict "requests" (dict "storage" (.size | default "10Gi"))) }}
{{- $_ = set $pool "volumeClaimTemplate" (dict
  "metadata" (include "tenant.pick" (list $metadata "annotations" "labels" "name") | fromJson) "spec" $claim) }}
{{- $_ = set $pool "name" (.name | default "") }}
{{- $_ = set $pool "servers" (.servers | default 4 | int) }}
{{- $_ = set $pool "volumesPerServer" (.volumesPerServer | default 4 | int) }}
{{- toJson $pool }}
{{- end }}

{{/* That chart lists KES's scheduling, resources, labels and annotations among its values, and drops them. */}}
{{- define "tenant.kes" -}}
{{- $kes := merge
  (include "tenant.pick" (list .kes "clientCertSecret" "env" "externalCertSecret" "imagePullPolicy" "keyName" "serviceAccountName") | fromJson)
  (include "tenant.pick" (list .kes "annotations" "labels" "nodeSelector" "resources" "tolerations") | fromJson)
  (pick .kes "containerSecurityContext" "securityContext") }}
{{- with .kes.image }}{{ $_ := set $kes "image" (include "tenant.image" (list . dict)) }}{{ end }}
{{- $_ := set $kes "replicas" (int .kes.replicas) }}
{{- $_ = set $kes "kesSecret" (dict "name" "kes-configuration") }}
{{- $_ = set $kes "affinity" (.kes.affinity | default (dict "nodeAffinity" dict "podAffinity" dict "podAntiAffinity" dict)) }}
{{- toJson $kes }}
{{- end }}

{{/* JSON: the Tenant's spec. */}}
{{- define "tenant.spec" -}}
{{- $tenant := .Values.tenant | default dict }}
{{- $spec := merge
  (include "tenant.pick" (list $tenant "additionalVolumeMounts" "additionalVolumes" "buckets" "env" "exposeServices"
    "imagePullSecret" "initContainers" "lifecycle" "liveness" "logging" "priorityClassName" "readiness"
    "serviceAccountName" "serviceMetadata" "startup" "users") | fromJson)
  (include "tenant.pick" (list $tenant.certificate "certConfig" "certExpiryAlertThreshold" "externalCaCertSecret"
    "externalCertSecret") | fromJson) }}
{{- range $key, $default := dict "mountPath" "/export" "subPath" "/data" "podManagementPolicy" "Parallel" "prometheusOperator" false }}
  {{- $value := get $tenant $key }}
  {{- $_ := set $spec $key (and (hasKey $tenant $key) (not (kindIs "invalid" $value)) | ternary $value $default) }}
{{- end }}
{{- $_ := set $spec "requestAutoCert" (dig "requestAutoCert" true ($tenant.certificate | default dict) | default false) }}
{{- $_ = set $spec "configuration" (dict "name" (include "tenant.configSecret" . | fromJson).name) }}
{{- $_ = set $spec "poolsMetadata" (merge (deepCopy ($tenant.poolsMetadata | default dict)) (dict "annotations" dict "labels" dict)) }}
{{- if ($tenant.s3).bucketDNS }}{{ fail "tenant.s3.bucketDNS is not read; set tenant.features.bucketDNS" }}{{ end }}
{{- $features := include "tenant.pick" (list $tenant.features "domains") | fromJson }}
{{- range $key := list "bucketDNS" "enableSFTP" }}
  {{- $_ = set $features $key (get ($tenant.features | default dict) $key | default false) }}
{{- end }}
{{- $_ = set $spec "features" $features }}

{{- /* With no image named, a tenant keeps the one that it runs, and a new one gets the operator's. */}}
{{- $image := $tenant.image | default dict }}
{{- if or $image.repository $image.tag $image.digest }}
  {{- $default := dict "repository" "quay.io/minio/minio" "tag" "RELEASE.2025-04-08T15-41-24Z" }}
  {{- $_ = set $spec "image" (include "tenant.image" (list $image $default)) }}
{{- end }}
{{- $_ = set $spec "imagePullPolicy" ($image.pullPolicy | default "IfNotPresent") }}

{{- $ids := dict "runAsUser" 1000 "runAsGroup" 1000 "runAsNonRoot" true }}
{{- $defaultPool := dict "name" "pool-0"
  "securityContext" (merge (dict "fsGroup" 1000 "fsGroupChangePolicy" "OnRootMismatch") $ids)
  "containerSecurityContext" (merge (dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL"))
    "seccompProfile" (dict "type" "RuntimeDefault")) $ids) }}
{{- $pools := list }}
{{- range $tenant.pools | default (list $defaultPool) }}{{ $pools = append $pools (include "tenant.pool" . | fromJson) }}{{ end }}
{{- $_ = set $spec "pools" $pools }}
{{- if ($tenant.kes).configuration }}{{ $_ = set $spec "kes" (include "tenant.kes" $tenant | fromJson) }}{{ end }}

{{- /* The pool of values.yaml is always there. Any other would be lost. */}}
{{- $claim := dict "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" "10Gi")) }}
{{- $own := dict "name" "pool-0" "servers" 4 "volumesPerServer" 1 "volumeClaimTemplate" (dict "metadata" (dict "name" "data") "spec" $claim) }}
{{- if ne (toJson .Values.spec.pools) (toJson (list $own)) }}
  {{- fail "spec.pools cannot stand beside tenant, secrets, ingress or extraResources; list the pools in tenant.pools" }}
{{- end }}
{{- mergeOverwrite $spec (omit .Values.spec "pools") | toJson }}
{{- end }}
