//! A client for MinIO's admin and S3 APIs.
