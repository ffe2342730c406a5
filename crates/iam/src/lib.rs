//! The IAM controller, which keeps a Tenant's policies, users and buckets true.
