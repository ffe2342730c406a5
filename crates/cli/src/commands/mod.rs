pub mod heal;
pub mod import;
pub mod migrate;
pub mod plan;
pub mod render;
pub mod restart;
pub mod status;
pub mod validate;
