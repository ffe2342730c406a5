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
  annotations:
    example.com/auth: sso
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/tenant: acme
  name: acme-console
  namespace: storage
spec:
  ports:
  - appProtocol: https
    name: https-console
    nodePort: 30443
    port: 9443
    protocol: TCP
    targetPort: 9443
  selector:
    v1.min.io/tenant: acme
  type: NodePort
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
    exposed: "yes"
    v1.min.io/tenant: acme
  name: s3
  namespace: storage
spec:
  externalTrafficPolicy: Local
  loadBalancerSourceRanges:
  - 192.0.2.0/24
  ports:
  - appProtocol: https
    name: https-minio
    port: 443
    protocol: TCP
    targetPort: 9000
  selector:
    v1.min.io/tenant: acme
  type: LoadBalancer
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    tenantry.dev/settings: "{\"clusterDomain\":\"example.internal\",\"environment\":\"acme-env-0000000000000000\",\"epoch\":0,\"generated\":{\"MINIO_ARGS\":\"https://acme-pool-0-{0...1}.acme-hl.storage.svc.example.internal/export{0...1}\",\"MINIO_DNS_CACHE_TTL\":\"5s\",\"MINIO_UPDATE\":\"off\"},\"image\":\"example.com/minio:RELEASE.2025-01-20T14-49-07Z\",\"mountPath\":\"/export\",\"peerDomain\":null,\"pools\":[\"pool-0\"],\"subPath\":null,\"tls\":true}"
    tenantry.dev/shape: 1860c40ef3423341
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/pool: pool-0
    v1.min.io/tenant: acme
  name: acme-pool-0
  namespace: storage
spec:
  podManagementPolicy: Parallel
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
        tenantry.dev/certificates: acme-certs
        tenantry.dev/cluster-domain: example.internal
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
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/managed-by: tenantry
    v1.min.io/tenant: acme
  name: acme-tls
  namespace: storage
spec:
  dnsNames:
  - "*.acme-hl.storage.svc.example.internal"
  - acme-console.storage.svc
  - acme-console.storage.svc.example.internal
  - acme-hl.storage.svc
  - acme-hl.storage.svc.example.internal
  - s3
  - s3.example.com
  - s3.storage
  - s3.storage.svc
  - s3.storage.svc.example.internal
  duration: 2160h
  issuerRef:
    kind: ClusterIssuer
    name: company
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
    size: 256
  secretName: acme-cert-manager-tls
  usages:
  - digital signature
  - server auth
