# The hand-written part of the ClusterServiceVersion. src/olm.rs adds the rest.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: tenantry.v$VERSION
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  annotations:
    # The next level asks for backup and restore.
    capabilities: Seamless Upgrades
    categories: Storage
    description: Runs MinIO tenants, and keeps their users, policies and buckets as declared.
    # Every release reads what the earlier ones stored, so each upgrades from any of them.
    olm.skipRange: ">=0.0.0 <$VERSION"
    operatorframework.io/suggested-namespace: tenantry-system
    # These follow the Tenant of examples/quickstart.yaml.
    alm-examples:
      - apiVersion: sts.min.io/v1beta1
        kind: PolicyBinding
        metadata: {name: photo-uploader}
        spec:
          application: {namespace: photos, serviceaccount: uploader}
          policies: [photos-rw]
      - apiVersion: tenantry.dev/v1
        kind: BucketClaim
        metadata: {name: uploads}
        spec: {quota: 1Gi, secretName: uploads-s3}
      - apiVersion: tenantry.dev/v1
        kind: BucketAccess
        metadata: {name: uploads-reader}
        spec:
          buckets: [{claim: uploads, access: Read}]
      - apiVersion: tenantry.dev/v1
        kind: ExternalTenant
        metadata: {name: nas}
        spec:
          endpoint: https://nas.example.com:9000
          credentialsSecret: {name: nas-account}
          buckets: [{name: backups}]
      - apiVersion: tenantry.dev/v1
        kind: Backup
        metadata: {name: before-upgrade}
        spec:
          tenantRef: {name: acme}
spec:
  displayName: Tenantry
  version: $VERSION
  minKubeVersion: $KUBERNETES
  maturity: alpha
  provider: {name: Tenantry}
  keywords: [minio, s3, object storage]
  description: |
    Tenantry runs MinIO tenants. It serves the `Tenant` API of MinIO's own, archived operator.

    - It creates the servers, their volumes, Services and certificates, and upgrades, grows and drains them.
    - It keeps the users, groups, policies and buckets in a Tenant's spec true.
    - It exchanges ServiceAccount tokens for temporary S3 credentials, as a `PolicyBinding` allows.
    - It gives a team a bucket and credentials in its own namespace, for a `BucketClaim` or a `BucketAccess`.
    - It backs up objects, users and Secrets to any S3 service, and restores them into a new Tenant.
    - It keeps the users and buckets of a MinIO that runs elsewhere, for an `ExternalTenant`. List the hosts that it may call
      in the variable `TENANTRY_EXTERNAL_ENDPOINTS`, in the Subscription's `spec.config.env`.

    ## A first Tenant

    The example needs a default StorageClass, and no Secret. Once it is ready, Secret `app-credentials` has the `AWS_*`
    variables for an application, and Secret `acme-root` the root credentials.

    The example Tenant serves the claims of each namespace that has the label `tenantry.dev/storage=acme`. Give a namespace
    that label before you try the example `BucketClaim` there.

    On OpenShift, add `securityContext: {}` to each pool, so that the cluster chooses the user ID.

    ## Coming from MinIO's operator

    Delete its Subscription and ClusterServiceVersion first. Keep its CRDs: deleting them deletes every Tenant.
  installModes:
    - {type: OwnNamespace, supported: true}
    - {type: SingleNamespace, supported: true}
    - {type: MultiNamespace, supported: true}
    - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned:
      - name: tenants.minio.min.io
        displayName: Tenant
        description: A MinIO cluster with its users, policies and buckets.
        resources:
          - {kind: StatefulSet, version: v1, name: ""}
          - {kind: Pod, version: v1, name: ""}
          - {kind: Service, version: v1, name: ""}
          - {kind: Secret, version: v1, name: ""}
          - {kind: ConfigMap, version: v1, name: ""}
          - {kind: PodDisruptionBudget, version: v1, name: ""}
        specDescriptors:
          - {path: image, displayName: Server image, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: pools, displayName: Pools}
          - {path: "pools[0].name", displayName: Name, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: "pools[0].servers", displayName: Servers, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]}
          - path: "pools[0].volumesPerServer"
            displayName: Volumes per server
            x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:number"]
          - path: "pools[0].resources"
            displayName: Resources
            x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:resourceRequirements"]
          - {path: buckets, displayName: Buckets}
          - {path: policies, displayName: Policies}
          - {path: groups, displayName: Groups}
          - {path: users, displayName: Users}
          - {path: selfService, displayName: Self-service}
          - path: requestAutoCert
            displayName: Automatic certificate
            x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch"]
          - {path: certConfig, displayName: Certificate}
          - {path: configuration, displayName: Configuration Secret, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
          - {path: restartPolicy, displayName: Restart policy, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
          - path: hibernate
            displayName: Hibernate
            x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:booleanSwitch", "urn:alm:descriptor:com.tectonic.ui:advanced"]
        statusDescriptors:
          - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: currentState, displayName: State, x-descriptors: ["urn:alm:descriptor:io.kubernetes.phase"]}
          - {path: healthStatus, displayName: Health, x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: endpoint, displayName: S3 endpoint, x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: servers, displayName: Servers, x-descriptors: ["urn:alm:descriptor:text"]}
      - name: policybindings.sts.min.io
        displayName: Policy binding
        description: Lets a ServiceAccount exchange its token for temporary S3 credentials.
        specDescriptors:
          - {path: application.namespace, displayName: Namespace, x-descriptors: ["urn:alm:descriptor:io.kubernetes:Namespace"]}
          - {path: application.serviceaccount, displayName: ServiceAccount, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: policies, displayName: Policies}
        statusDescriptors:
          - {path: currentState, displayName: State, x-descriptors: ["urn:alm:descriptor:io.kubernetes.phase"]}
          - {path: message, displayName: Message, x-descriptors: ["urn:alm:descriptor:io.kubernetes.phase:reason"]}
      - name: bucketclaims.tenantry.dev
        displayName: Bucket claim
        description: A bucket that a team owns, on a Tenant that admits the team's namespace.
        resources:
          - {kind: Secret, version: v1, name: ""}
        specDescriptors:
          - {path: tenantRef, displayName: Tenant}
          - {path: secretName, displayName: Secret to make, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: quota, displayName: Quota, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: versioning, displayName: Versioning}
          - {path: lifecycle, displayName: Lifecycle rules}
          - {path: deletionPolicy, displayName: Deletion policy}
          - {path: sharedWith, displayName: Shared with}
          - {path: existingBucket, displayName: Existing bucket, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
          - {path: bucketName, displayName: Bucket name, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
        statusDescriptors:
          - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: bucketName, displayName: Bucket, x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: usage.size, displayName: Used, x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: quota.size, displayName: Quota, x-descriptors: ["urn:alm:descriptor:text"]}
          - {path: credentials.secretName, displayName: Secret, x-descriptors: ["urn:alm:descriptor:io.kubernetes:Secret"]}
      - name: bucketaccesses.tenantry.dev
        displayName: Bucket access
        description: Credentials for the buckets of some claims.
        resources:
          - {kind: Secret, version: v1, name: ""}
          - {kind: ConfigMap, version: v1, name: ""}
        specDescriptors:
          - {path: buckets, displayName: Buckets}
          - {path: secretName, displayName: Secret to make, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: format, displayName: Format}
          - {path: rotation, displayName: Rotation}
          - {path: template, displayName: Further keys, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
          - {path: serviceAccountName, displayName: ServiceAccount, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:advanced"]}
        statusDescriptors:
          - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: credentials.secretName, displayName: Secret, x-descriptors: ["urn:alm:descriptor:io.kubernetes:Secret"]}
          - {path: credentials.nextRotation, displayName: Next rotation, x-descriptors: ["urn:alm:descriptor:text"]}
      - name: externaltenants.tenantry.dev
        displayName: External tenant
        description: The users, policies and buckets of a MinIO that runs elsewhere.
        resources:
          - {kind: Secret, version: v1, name: ""}
        specDescriptors:
          - {path: endpoint, displayName: S3 endpoint, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
          - {path: credentialsSecret.name, displayName: Account's Secret, x-descriptors: ["urn:alm:descriptor:io.kubernetes:Secret"]}
          - {path: caSecret, displayName: CA's Secret}
          - {path: buckets, displayName: Buckets}
          - {path: policies, displayName: Policies}
          - {path: groups, displayName: Groups}
          - {path: users, displayName: Users}
          - {path: selfService, displayName: Self-service}
        statusDescriptors:
          - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: deploymentID, displayName: Deployment ID, x-descriptors: ["urn:alm:descriptor:text"]}
      - name: backups.tenantry.dev
        displayName: Backup
        description: One backup of a Tenant that has spec.backup.
        resources:
          - {kind: Job, version: v1, name: ""}
        specDescriptors:
          - {path: tenantRef.name, displayName: Tenant, x-descriptors: ["urn:alm:descriptor:com.tectonic.ui:text"]}
        statusDescriptors:
          - {path: conditions, displayName: Conditions, x-descriptors: ["urn:alm:descriptor:io.kubernetes.conditions"]}
          - {path: phase, displayName: Phase, x-descriptors: ["urn:alm:descriptor:io.kubernetes.phase"]}
          - {path: objects, displayName: Objects, x-descriptors: ["urn:alm:descriptor:text"]}
