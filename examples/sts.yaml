# An application with no stored credentials: its ServiceAccount's token is exchanged for temporary ones.
apiVersion: v1
kind: Namespace
metadata:
  name: invoices
---
apiVersion: minio.min.io/v2
kind: Tenant
metadata:
  name: acme
  namespace: invoices
spec:
  image: docker.io/pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  pools:
    - name: pool-0
      servers: 1 # with no redundancy; quickstart.yaml has four
      volumesPerServer: 1
      volumeClaimTemplate:
        metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests:
              storage: 10Gi
  buckets:
    - name: invoices
    - name: payroll
  policies:
    - name: invoices-rw
      buckets:
        - {name: invoices, access: ReadWrite}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing
  namespace: invoices
---
# In the Tenant's namespace. The ServiceAccount may be in any.
apiVersion: sts.min.io/v1beta1
kind: PolicyBinding
metadata:
  name: billing
  namespace: invoices
spec:
  application:
    namespace: invoices
    serviceaccount: billing
  policies: [invoices-rw]
---
# Every AWS SDK reads these variables, and renews the credentials by itself.
apiVersion: batch/v1
kind: Job
metadata:
  name: billing
  namespace: invoices
spec:
  template:
    spec:
      serviceAccountName: billing
      restartPolicy: OnFailure
      containers:
        - name: billing
          image: public.ecr.aws/aws-cli/aws-cli
          args: [s3api, put-object, --bucket, invoices, --key, hello]
          env:
            - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/sts/token}
            - {name: AWS_CA_BUNDLE, value: /var/run/sts/ca.crt}
            - {name: AWS_ENDPOINT_URL_STS, value: "https://sts.tenantry-system.svc:4223/sts/invoices"}
            - {name: AWS_ENDPOINT_URL_S3, value: "https://minio.invoices.svc"}
            - {name: AWS_ROLE_ARN, value: "arn:aws:iam::000000000000:role/unused"} # SDKs need one; it has no effect
            - {name: AWS_REGION, value: us-east-1}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            - {name: HOME, value: /tmp}
          volumeMounts:
            - {name: sts, mountPath: /var/run/sts}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: sts
          projected:
            sources:
              - serviceAccountToken: {audience: sts.min.io, path: token}
              # The cluster's CA, which by default has signed for both STS and the Tenant.
              - configMap: {name: kube-root-ca.crt}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
