apiVersion: v2
name: tenantry
description: A Kubernetes operator for MinIO tenants
type: application
version: $VERSION
appVersion: "$VERSION"
kubeVersion: ">=$KUBERNETES-0"
keywords: [minio, s3, object-storage, operator]
