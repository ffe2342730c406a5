//! The stages that find what status says. `crate::status` turns their results into conditions.

mod certificates;
mod ignored;
mod pools;
mod readiness;
mod targets;

pub use certificates::certificates;
pub use ignored::report_ignored;
pub use pools::pools;
pub use readiness::readiness;
pub use targets::targets;
