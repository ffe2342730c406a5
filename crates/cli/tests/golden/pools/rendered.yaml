---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/tenant: acme
  name: acme-sa
  namespace: storage
---
apiVersion: v1
kind: Service
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/tenant: acme
  name: acme-console
  namespace: storage
spec:
  ports:
  - appProtocol: https
    name: https-console
    port: 9443
    protocol: TCP
    targetPort: 9443
  selector:
    v1.min.io/tenant: acme
  type: ClusterIP
---
apiVersion: v1
kind: Service
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    tenantry.dev/role: servers
    v1.min.io/tenant: acme
  name: acme-hl
  namespace: storage
spec:
  clusterIP: None
  ports:
  - appProtocol: https
    name: https-minio
    port: 9000
    protocol: TCP
    targetPort: 9000
  publishNotReadyAddresses: true
  selector:
    v1.min.io/tenant: acme
---
apiVersion: v1
kind: Service
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/tenant: acme
  name: minio
  namespace: storage
spec:
  ports:
  - appProtocol: https
    name: https-minio
    port: 443
    protocol: TCP
    targetPort: 9000
  selector:
    v1.min.io/tenant: acme
  type: ClusterIP
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    example.com/owner: storage
    tenantry.dev/settings: "{\"clusterDomain\":\"cluster.local\",\"environment\":\"acme-env-0000000000000000\",\"epoch\":0,\"generated\":{\"MINIO_ARGS\":\"https://acme-fast-{0...3}.acme-hl.storage.svc.cluster.local/drives/minio https://acme-large-{0...7}.acme-hl.storage.svc.cluster.local/drives/minio\",\"MINIO_DNS_CACHE_TTL\":\"5s\",\"MINIO_UPDATE\":\"off\"},\"image\":\"example.com/minio:RELEASE.2025-01-20T14-49-07Z\",\"mountPath\":\"/drives\",\"peerDomain\":null,\"pools\":[\"fast\",\"large\"],\"subPath\":\"minio\",\"tls\":true}"
    tenantry.dev/shape: b8f75c7d2d85c165
  labels:
    app.kubernetes.io/managed-by: tenantry
    team: storage
    v1.min.io/pool: fast
    v1.min.io/tenant: acme
  name: acme-fast
  namespace: storage
spec:
  podManagementPolicy: Parallel
  replicas: 4
  selector:
    matchLabels:
      tier: fast
      v1.min.io/console: acme-console
      v1.min.io/pool: fast
      v1.min.io/tenant: acme
  serviceName: acme-hl
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tenantry-tmp
        example.com/owner: storage
        tenantry.dev/certificates: acme-certs
        tenantry.dev/cluster-domain: cluster.local
        tenantry.dev/environment: acme-env-0000000000000000
        tenantry.dev/epoch: "0"
        tenantry.dev/trust: acme-trust-0000000000000000
      labels:
        app.kubernetes.io/managed-by: tenantry
        team: storage
        tier: fast
        v1.min.io/console: acme-console
        v1.min.io/pool: fast
        v1.min.io/tenant: acme
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - server
        - --certs-dir
        - /tmp/certs
        - --console-address
        - ":9443"
        envFrom:
        - secretRef:
            name: acme-env-0000000000000000
        image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        name: minio
        ports:
        - containerPort: 9000
          name: minio-port
          protocol: TCP
        - containerPort: 9443
          name: console-port
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /minio/health/cluster/read
            port: 9000
            scheme: HTTPS
          periodSeconds: 2
          successThreshold: 15
          timeoutSeconds: 15
        resources:
          limits:
            memory: 4Gi
          requests:
            cpu: 500m
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tenantry-tmp
        - mountPath: /tmp/certs
          name: tenantry-certificates
          readOnly: true
        - mountPath: /drives
          name: data0
      enableServiceLinks: false
      nodeSelector:
        example.com/disk: nvme
      priorityClassName: storage
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: acme-sa
      tolerations:
      - effect: NoSchedule
        key: example.com/storage
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            v1.min.io/pool: fast
            v1.min.io/tenant: acme
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tenantry-tmp
      - name: tenantry-certificates
        projected:
          sources:
          - configMap:
              items:
              - key: ca.crt
                path: CAs/cluster.crt
              name: kube-root-ca.crt
          - secret:
              items:
              - key: ca.crt
                path: CAs/tenant.crt
              name: acme-trust-0000000000000000
          - secret:
              items:
              - key: public.crt
                path: public.crt
              - key: private.key
                path: private.key
              name: acme-certs
              optional: false
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - metadata:
      annotations:
        tenantry.dev/shape: e64b65af47e5a0ca
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/tenant: acme
      name: data0
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 10Gi
      storageClassName: nvme
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    example.com/owner: storage
    tenantry.dev/settings: "{\"clusterDomain\":\"cluster.local\",\"environment\":\"acme-env-0000000000000000\",\"epoch\":0,\"generated\":{\"MINIO_ARGS\":\"https://acme-fast-{0...3}.acme-hl.storage.svc.cluster.local/drives/minio https://acme-large-{0...7}.acme-hl.storage.svc.cluster.local/drives/minio\",\"MINIO_DNS_CACHE_TTL\":\"5s\",\"MINIO_UPDATE\":\"off\"},\"image\":\"example.com/minio:RELEASE.2025-01-20T14-49-07Z\",\"mountPath\":\"/drives\",\"peerDomain\":null,\"pools\":[\"fast\",\"large\"],\"subPath\":\"minio\",\"tls\":true}"
    tenantry.dev/shape: d8ad11034a8449c3
  labels:
    app.kubernetes.io/managed-by: tenantry
    team: storage
    v1.min.io/pool: large
    v1.min.io/tenant: acme
  name: acme-large
  namespace: storage
spec:
  podManagementPolicy: Parallel
  replicas: 8
  selector:
    matchLabels:
      v1.min.io/console: acme-console
      v1.min.io/pool: large
      v1.min.io/tenant: acme
  serviceName: acme-hl
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tenantry-tmp
        example.com/owner: storage
        tenantry.dev/certificates: acme-certs
        tenantry.dev/cluster-domain: cluster.local
        tenantry.dev/environment: acme-env-0000000000000000
        tenantry.dev/epoch: "0"
        tenantry.dev/trust: acme-trust-0000000000000000
      labels:
        app.kubernetes.io/managed-by: tenantry
        team: storage
        v1.min.io/console: acme-console
        v1.min.io/pool: large
        v1.min.io/tenant: acme
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                v1.min.io/pool: large
            topologyKey: kubernetes.io/hostname
      automountServiceAccountToken: false
      containers:
      - args:
        - server
        - --certs-dir
        - /tmp/certs
        - --console-address
        - ":9443"
        envFrom:
        - secretRef:
            name: acme-env-0000000000000000
        image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        name: minio
        ports:
        - containerPort: 9000
          name: minio-port
          protocol: TCP
        - containerPort: 9443
          name: console-port
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /minio/health/cluster/read
            port: 9000
            scheme: HTTPS
          periodSeconds: 2
          successThreshold: 15
          timeoutSeconds: 15
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tenantry-tmp
        - mountPath: /tmp/certs
          name: tenantry-certificates
          readOnly: true
        - mountPath: /drives
          name: data0
      enableServiceLinks: false
      priorityClassName: storage
      runtimeClassName: sandbox
      schedulerName: packer
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: acme-sa
      terminationGracePeriodSeconds: 120
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
      volumes:
      - emptyDir: {}
        name: tenantry-tmp
      - name: tenantry-certificates
        projected:
          sources:
          - configMap:
              items:
              - key: ca.crt
                path: CAs/cluster.crt
              name: kube-root-ca.crt
          - secret:
              items:
              - key: ca.crt
                path: CAs/tenant.crt
              name: acme-trust-0000000000000000
          - secret:
              items:
              - key: public.crt
                path: public.crt
              - key: private.key
                path: private.key
              name: acme-certs
              optional: false
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - metadata:
      annotations:
        tenantry.dev/shape: 02de8a042cea0065
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/tenant: acme
      name: data0
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 4Ti
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/pool: fast
    v1.min.io/tenant: acme
  name: acme-fast
  namespace: storage
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      v1.min.io/pool: fast
      v1.min.io/tenant: acme
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/pool: large
    v1.min.io/tenant: acme
  name: acme-large
  namespace: storage
spec:
  maxUnavailable: 2
  selector:
    matchLabels:
      v1.min.io/pool: large
      v1.min.io/tenant: acme
