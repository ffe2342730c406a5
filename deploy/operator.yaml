# docs/security.md gives the reason for each rule.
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
# The same rules serve as a Role in each namespace of a scoped install, so each must be of use there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry
  labels:
    app.kubernetes.io/name: tenantry
rules:
  - apiGroups: [minio.min.io]
    resources: [tenants]
    verbs: [get, list, watch]
  - apiGroups: [minio.min.io]
    resources: [tenants/status]
    verbs: [patch]
  - apiGroups: [sts.min.io]
    resources: [policybindings]
    verbs: [list, watch]
  - apiGroups: [sts.min.io]
    resources: [policybindings/status]
    verbs: [patch]
  - apiGroups: [tenantry.dev]
    resources: [bucketaccesses, bucketclaims]
    verbs: [get, list, watch]
  - apiGroups: [tenantry.dev]
    resources: [bucketaccesses/status, bucketclaims/status]
    verbs: [patch]
  - apiGroups: [tenantry.dev]
    resources: [externaltenants]
    verbs: [get, list, watch]
  - apiGroups: [tenantry.dev]
    resources: [externaltenants/status]
    verbs: [patch]
  - apiGroups: [tenantry.dev]
    resources: [backups]
    verbs: [list, watch, create, delete]
  - apiGroups: [tenantry.dev]
    resources: [backups/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create]
  # In a Role this lets the operator get that one Namespace, which is all that a scoped install does.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, pods, secrets, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [monitoring.coreos.com]
    resources: [servicemonitors]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, roles]
    verbs: [get, create, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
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
# What no Role can grant. The operator runs without it, except for certConfig.issuer Kubernetes and STS.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry-cluster
  labels:
    app.kubernetes.io/name: tenantry
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [patch]
  # Add the signer here if you set --csr-signer.
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving, beta.eks.amazonaws.com/app-serving]
    verbs: [approve]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenantry-cluster
  labels:
    app.kubernetes.io/name: tenantry
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenantry-cluster
subjects:
  - kind: ServiceAccount
    name: tenantry
    namespace: tenantry-system
---
# For TENANTRY_INSTALL_CRDS. Only install.yaml has either, as the other installs bring the CRDs themselves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry-crds
  labels:
    app.kubernetes.io/name: tenantry
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - tenants.minio.min.io
      - policybindings.sts.min.io
      - bucketclaims.tenantry.dev
      - bucketaccesses.tenantry.dev
      - externaltenants.tenantry.dev
      - backups.tenantry.dev
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tenantry-crds
  labels:
    app.kubernetes.io/name: tenantry
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tenantry-crds
subjects:
  - kind: ServiceAccount
    name: tenantry
    namespace: tenantry-system
---
# The operator's own state. Its name differs from the Role that it needs where it also watches this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tenantry-operator
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tenantry]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [sts-tls]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [tenantry-sts-tls]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tenantry-operator
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tenantry-operator
subjects:
  - kind: ServiceAccount
    name: tenantry
    namespace: tenantry-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry-view
  labels:
    app.kubernetes.io/name: tenantry
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [minio.min.io]
    resources: [tenants]
    verbs: [get, list, watch]
  - apiGroups: [sts.min.io]
    resources: [policybindings]
    verbs: [get, list, watch]
  - apiGroups: [tenantry.dev]
    resources: [bucketaccesses, bucketclaims]
    verbs: [get, list, watch]
  - apiGroups: [tenantry.dev]
    resources: [externaltenants]
    verbs: [get, list, watch]
  - apiGroups: [tenantry.dev]
    resources: [backups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tenantry-edit
  labels:
    app.kubernetes.io/name: tenantry
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [minio.min.io]
    resources: [tenants]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [sts.min.io]
    resources: [policybindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tenantry.dev]
    resources: [bucketaccesses, bucketclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tenantry.dev]
    resources: [externaltenants]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [tenantry.dev]
    resources: [backups]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: v1
kind: Service
metadata:
  name: sts
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
spec:
  selector:
    app.kubernetes.io/name: tenantry
  ports:
    - {name: https, appProtocol: https, port: 4223, targetPort: sts}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenantry
  namespace: tenantry-system
  labels:
    app.kubernetes.io/name: tenantry
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: tenantry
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
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tenantry
      containers:
        - name: tenantry
          image: localhost/tenantry:$VERSION
          imagePullPolicy: IfNotPresent
          env:
            - name: TENANTRY_POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            - name: TENANTRY_POD_UID
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.uid}
            - name: TENANTRY_INSTALL_CRDS
              value: "true"
          ports:
            - name: metrics
              containerPort: 8080
            - name: sts
              containerPort: 4223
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
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
