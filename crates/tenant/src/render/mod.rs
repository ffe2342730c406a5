//! Builds a pool's StatefulSet, and the parts that other objects share with it. Nothing here decides or can fail.

pub mod manifest;
pub mod pod;
mod readiness;
mod revision;
pub mod scrape;
pub mod security;
pub mod server;
pub mod statefulset;
pub mod trial;
pub mod volumes;
