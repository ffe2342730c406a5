//! The types of a Tenant's conditions.

/// The servers run this generation's settings, and accept writes through the Service.
pub const READY: &str = "Ready";
/// Everything declared at this generation was read back from MinIO as declared.
pub const IAM_SYNCED: &str = "IAMSynced";
/// The servers have a valid certificate, or TLS is off.
pub const CERTIFICATES_READY: &str = "CertificatesReady";
/// Serving, with a server or drive offline or healing.
pub const DEGRADED: &str = "Degraded";
/// Work is under way.
pub const RECONCILING: &str = "Reconciling";
/// Work cannot go on without a person.
pub const STALLED: &str = "Stalled";
/// The servers reach every identity provider, audit target and notification target that they have.
pub const TARGETS_ONLINE: &str = "TargetsOnline";
/// No pool with `autoGrow` is past its threshold and unable to grow.
pub const SPACE_AVAILABLE: &str = "SpaceAvailable";

/// The conditions that the tenant controller writes only for a Tenant that they apply to.
pub const OF_FEATURES: [&str; 2] = [TARGETS_ONLINE, SPACE_AVAILABLE];
/// The conditions that the tenant controller always writes.
pub const OF_SERVERS: [&str; 5] = [READY, CERTIFICATES_READY, DEGRADED, RECONCILING, STALLED];
