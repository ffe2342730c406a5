//! What the controller would do, for the plugin to show. Nothing here writes, to MinIO or to Kubernetes.

mod claims;
mod external;
mod forecast;
mod import;
mod offline;

pub use claims::{admits, check_access, check_claim, lends, shares};
pub use external::connect_external;
pub use forecast::{Forecast, forecast};
pub use import::{Import, import};
pub use offline::{Remark, check};

pub use crate::sources::Supplied;
