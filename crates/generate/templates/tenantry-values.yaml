
image:
  repository: $REPOSITORY
  # Default: the chart's appVersion.
  tag: ""
  # As sha256:...
  digest: ""
  pullPolicy: $PULL_POLICY
# As [{name: my-registry}].
imagePullSecrets: []

# The namespaces whose Tenants it runs. They must exist. With a list the operator gets only Roles. Empty means all.
namespaces: []

# The hosts that an ExternalTenant may name, such as nas.example.com:9000. Empty means none.
externalEndpoints: []

# The image with rclone in which backups and restores run. Empty means the operator's default.
moverImage: ""

crds:
  # Installs and upgrades the CRDs. They are never deleted.
  install: true

rbac:
  create: true
  # With a list of namespaces, also grants what STS and certConfig.issuer Kubernetes need.
  clusterRights: false

serviceAccount:
  annotations: {}

# The image of a new Tenant that names none. Default: the operator's own choice.
defaultImage: ""
# Default: found in the pod's resolv.conf.
clusterDomain: ""
# error, warn, info or debug. Default: info.
logLevel: ""
# json or text. Default: json.
logFormat: ""

csr:
  # The signer for certConfig.issuer Kubernetes. Default: kubernetes.io/kubelet-serving, or the one that EKS has.
  signer: ""
  # Outside names that are approved for any Tenant, such as *.example.com.
  allowedNames: []

sts:
  enabled: true
  # More names for its certificate.
  names: []
  # How long credentials may last, from 15m to 8760h. Default: 12h.
  maxDuration: ""
  # Also takes tokens that were issued for the API server, as clients of MinIO's operator up to v7.0.1 send.
  defaultAudience: false

# serviceMonitor and alerts need the Prometheus Operator. The dashboard is a ConfigMap for Grafana's sidecar.
monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  # For those objects, if your Prometheus selects by label.
  labels: {}

# One replica leads, and the others stand by.
replicas: $REPLICAS
podDisruptionBudget: true
resources:
  $RESOURCES

# More variables for the operator, as in a Pod.
env: []
# For every object but the CRDs.
commonLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Default: over nodes, where possible.
topologySpreadConstraints: []
priorityClassName: ""
# These two are laid over defaults that pass the restricted Pod Security Standard.
podSecurityContext: {}
securityContext: {}
