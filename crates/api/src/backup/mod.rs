//! Backups of a Tenant, and restores from them.

mod object;
mod spec;
mod status;

pub use object::*;
pub use spec::*;
pub use status::*;

/// A Backup's condition: the target holds it, and it was checked against the source's listing.
pub const COMPLETE: &str = "Complete";
/// A Tenant's condition: its last backup worked, and the next one is not late.
pub const BACKED_UP: &str = "BackedUp";
/// A Tenant's condition: `restoreFrom` has been carried out and verified.
pub const RESTORED: &str = "Restored";
/// The key of the passphrase in an `encryptionSecret`.
pub const PASSPHRASE: &str = "passphrase";
/// Label, with the Tenant's name: the Backup was made by its schedule.
pub const SCHEDULED_FOR: &str = "tenantry.dev/scheduled-for";
/// Label, with the Tenant's name: the object belongs to a backup's or a restore's Job. It lacks the Tenant's own label,
/// so that no Service selects the pod.
pub const JOB_FOR: &str = "tenantry.dev/job-for";
