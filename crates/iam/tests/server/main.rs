//! The controller's passes and the client, against a real MinIO on loopback, with `mc` as the independent witness.
//! `TENANTRY_TEST_BIN` names the directory that holds both programs.
#![cfg(test)]

mod bad_input;
mod crashes;
mod destruction;
mod drift;
mod edits;
mod external;
mod normalisation;
mod privilege;
mod removal;
mod replication;
mod revocation;
mod scale;
mod strangers;
mod support;
mod takeover;
mod tiers;
mod usage;
mod who_can;
