//! What the controller would do, for the plugin to show. Nothing here writes, to MinIO or to Kubernetes.

mod forecast;
mod import;
mod offline;

pub use forecast::{Forecast, forecast};
pub use import::{Import, import};
pub use offline::{Remark, check};

pub use crate::sources::Supplied;
