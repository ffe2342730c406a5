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
  - appProtocol: http
    name: http-console
    port: 9090
    protocol: TCP
    targetPort: 9090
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
  - appProtocol: http
    name: http-minio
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
  - appProtocol: http
    name: http-minio
    port: 80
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
    tenantry.dev/settings: "{\"clusterDomain\":\"cluster.local\",\"environment\":\"acme-env-0000000000000000\",\"epoch\":0,\"generated\":{\"MINIO_ARGS\":\"http://acme-pool-0-{0...1}.acme-hl.storage.svc.cluster.local/export\",\"MINIO_DNS_CACHE_TTL\":\"5s\",\"MINIO_UPDATE\":\"off\"},\"image\":\"example.com/minio:RELEASE.2025-01-20T14-49-07Z\",\"mountPath\":\"/export\",\"peerDomain\":null,\"pools\":[\"pool-0\"],\"subPath\":null,\"tls\":false}"
    tenantry.dev/shape: fd609506f11a739f
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/pool: pool-0
    v1.min.io/tenant: acme
  name: acme-pool-0
  namespace: storage
spec:
  podManagementPolicy: OrderedReady
  replicas: 2
  selector:
    matchLabels:
      v1.min.io/console: acme-console
      v1.min.io/pool: pool-0
      v1.min.io/tenant: acme
  serviceName: acme-hl
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: tenantry-tmp
        tenantry.dev/cluster-domain: cluster.local
        tenantry.dev/environment: acme-env-0000000000000000
        tenantry.dev/epoch: "0"
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/console: acme-console
        v1.min.io/pool: pool-0
        v1.min.io/tenant: acme
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - server
        - --certs-dir
        - /tmp/certs
        - --console-address
        - ":9090"
        envFrom:
        - secretRef:
            name: acme-env-0000000000000000
        image: example.com/minio:RELEASE.2025-01-20T14-49-07Z
        imagePullPolicy: Always
        lifecycle:
          postStart:
            exec:
              command:
              - announce
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /minio/health/live
            port: 9000
          periodSeconds: 30
        name: minio
        ports:
        - containerPort: 9000
          name: minio-port
          protocol: TCP
        - containerPort: 9090
          name: console-port
          protocol: TCP
        readinessProbe:
          tcpSocket:
            port: 9000
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 60
          tcpSocket:
            port: 9000
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tenantry-tmp
        - mountPath: /tmp/certs
          name: tenantry-certificates
          readOnly: true
        - mountPath: /export
          name: data0
        - mountPath: /cache
          name: cache
      - image: example.com/tools:1
        name: shipper
        volumeMounts:
        - mountPath: /spool
          name: spool
        - mountPath: /cache
          name: cache
      enableServiceLinks: false
      imagePullSecrets:
      - name: registry
      initContainers:
      - command:
        - prepare
        image: example.com/tools:1
        name: prepare
        volumeMounts:
        - mountPath: /cache
          name: cache
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: storage
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            v1.min.io/pool: pool-0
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
      - configMap:
          name: shipper
        name: settings
      - emptyDir:
          sizeLimit: 1Gi
        name: cache
  updateStrategy:
    type: OnDelete
  volumeClaimTemplates:
  - metadata:
      annotations:
        tenantry.dev/shape: f5ef9ead6c80e14f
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
  - metadata:
      annotations:
        tenantry.dev/shape: 46582434ab270d58
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/tenant: acme
      name: spool
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
