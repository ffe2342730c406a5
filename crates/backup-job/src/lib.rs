//! What a backup's or a restore's Job does with MinIO and the target. It knows nothing of Kubernetes.
//!
//! `docs/backup-format.md` describes what is stored. Any run may be dropped at any point, and resumes when repeated.

mod backup;
mod catalog;
mod failure;
mod index;
mod layout;
mod mover;
mod restore;
mod retention;
mod run;
mod sealed;
mod store;

pub use backup::back_up;
pub use catalog::{list, open};
pub use failure::{Failure, reason};
pub use restore::{restore_all, restore_some};
pub use run::{BackedUp, NewBackup, Progress, Restored, Run, Selection, Server, Summary, Target};
