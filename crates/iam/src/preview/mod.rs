//! What the controller would do, and what the servers hold, for the plugin to show. Nothing here writes, to MinIO or to Kubernetes.

mod claims;
mod external;
mod forecast;
mod import;
mod offline;
mod owners;
mod usage;
mod who_can;

pub use claims::{admits, check_access, check_claim, lends, shares};
pub use external::connect_external;
pub use forecast::{Forecast, forecast};
pub use import::{Import, import};
pub use offline::{Remark, check};
pub use owners::{BucketOwner, Owners};
pub use usage::{BucketRow, UsageTable, usage};
pub use who_can::{Answer, Grantee, GranteeKind, Operation, Question, Right, Use, who_can};

pub use crate::{policy::evaluation::Objects, sources::Supplied};
