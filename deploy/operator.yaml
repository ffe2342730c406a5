apiVersion: v1
kind: Namespace
metadata:
  name: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenantry
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry
  labels:
    app.kubernetes.io/name: tenantry
rules:
  # A Tenant's spec is never written.
  - apiGroups: [minio.min.io]
    resources: [tenants]
    verbs: [get, list, watch]
  - apiGroups: [minio.min.io]
    resources: [tenants/status]
    verbs: [patch]
  # What a Tenant consists of, and the Secrets and ConfigMaps that it refers to.
  - apiGroups: [""]
    resources: [configmaps, pods, secrets, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch, delete]
  # To grow claims, and for volumeDeletionPolicy.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch, delete]
  # Some reasons why a pod cannot start are only in Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  # For certConfig.issuer Kubernetes. Add the signer here if you set --csr-signer.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [patch]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving, beta.eks.amazonaws.com/app-serving]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenantry
  labels:
    app.kubernetes.io/name: tenantry
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenantry
subjects:
  - kind: ServiceAccount
    name: tenantry
    namespace: tenantry-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tenantry
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
    app.kubernetes.io/version: "$VERSION"
spec:
  # There is no leader election, so two must not run at once.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: tenantry
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tenantry
    spec:
      serviceAccountName: tenantry
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tenantry
          image: localhost/tenantry:$VERSION
          imagePullPolicy: IfNotPresent
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
