//! Two replicas and a Lease.
