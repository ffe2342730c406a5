apiVersion: v2
name: tenant
description: One MinIO Tenant, for the Tenantry operator to run
type: application
version: $VERSION
appVersion: "$VERSION"
kubeVersion: ">=$KUBERNETES-0"
keywords: [minio, s3, object-storage]
