//! The planner's promises.

mod auto_grow;
mod certificates;
mod existing_claims;
mod features;
mod kes;
mod kms;
mod limits;
mod network_policies;
mod pod_settings;
mod pools;
mod restarts;
mod restore;
mod restore_from;
mod root_credentials;
mod root_name;
mod scheduling;
mod settings;
mod takeover;
mod upstream;
mod windows;
mod world;
