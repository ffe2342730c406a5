//! Backups and restores between real MinIO servers on loopback, with the real rclone.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod faults;
mod generations;
mod round_trip;
mod support;
