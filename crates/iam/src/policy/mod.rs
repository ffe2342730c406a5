//! Policy documents: read as people write them, sent in the strict form that every MinIO takes, compared by meaning.

mod comparison;
mod condition;
mod document;
pub mod evaluation;
mod grants;
mod json;
pub mod pattern;
#[cfg(test)]
mod properties;
mod statement;

pub use comparison::Comparison;
pub use document::{Document, has_effect};
pub use grants::check_prefix;
pub use statement::Scope;
