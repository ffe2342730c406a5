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
  name: acme-kes-hl-svc
  namespace: storage
spec:
  clusterIP: None
  ports:
  - appProtocol: https
    name: http-kes
    port: 7373
    protocol: TCP
    targetPort: 7373
  selector:
    v1.min.io/kes: acme-kes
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
    tenantry.dev/shape: 048cb554a3145a61
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/kes: acme-kes
    v1.min.io/tenant: acme
  name: acme-kes
  namespace: storage
spec:
  podManagementPolicy: Parallel
  replicas: 2
  selector:
    matchLabels:
      v1.min.io/kes: acme-kes
  serviceName: acme-kes-hl-svc
  template:
    metadata:
      annotations: {}
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/kes: acme-kes
    spec:
      containers:
      - args:
        - server
        - --config=/tmp/kes/server-config.yaml
        - --auth=off
        env:
        - name: MINIO_KES_IDENTITY
          value: "0000000000000000"
        image: example.com/kes:2025-03-12T09-35-18Z
        imagePullPolicy: IfNotPresent
        name: kes
        ports:
        - containerPort: 7373
          protocol: TCP
        resources:
          requests:
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: false
        startupProbe:
          failureThreshold: 150
          periodSeconds: 2
          tcpSocket:
            port: 7373
        volumeMounts:
        - mountPath: /tmp/kes
          name: acme-kes
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - name: acme-kes
        projected:
          sources:
          - secret:
              items:
              - key: server-config.yaml
                path: server-config.yaml
              name: kes-configuration
          - secret:
              items:
              - key: server.crt
                path: server.crt
              - key: server.key
                path: server.key
              name: acme-kes-certs
  updateStrategy:
    type: OnDelete
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    tenantry.dev/settings: "{\"clusterDomain\":\"cluster.local\",\"environment\":\"acme-env-0000000000000000\",\"epoch\":0,\"generated\":{\"MINIO_ARGS\":\"/export{0...1}\",\"MINIO_DNS_CACHE_TTL\":\"5s\",\"MINIO_UPDATE\":\"off\"},\"image\":\"example.com/minio:RELEASE.2025-01-20T14-49-07Z\",\"mountPath\":\"/export\",\"peerDomain\":null,\"pools\":[\"pool-0\"],\"subPath\":null,\"tls\":true}"
    tenantry.dev/shape: 1860c40ef3423341
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/pool: pool-0
    v1.min.io/tenant: acme
  name: acme-pool-0
  namespace: storage
spec:
  podManagementPolicy: Parallel
  replicas: 1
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
        tenantry.dev/certificates: acme-certs
        tenantry.dev/cluster-domain: cluster.local
        tenantry.dev/environment: acme-env-0000000000000000
        tenantry.dev/epoch: "0"
        tenantry.dev/trust: acme-trust-0000000000000000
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
          successThreshold: 1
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
        - mountPath: /export0
          name: data0
        - mountPath: /export1
          name: data1
      enableServiceLinks: false
      securityContext:
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 1000
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: acme-sa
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
          - secret:
              items:
              - key: client.crt
                path: client.crt
              - key: client.key
                path: client.key
              - key: CAs_kes.crt
                path: CAs/kes.crt
              name: acme-certs
              optional: true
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
        tenantry.dev/shape: f5ef9ead6c80e14f
      labels:
        app.kubernetes.io/managed-by: tenantry
        v1.min.io/tenant: acme
      name: data1
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 10Gi
