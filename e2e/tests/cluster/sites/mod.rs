//! Remote tiers and bucket replication.
