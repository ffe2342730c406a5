//! The planner's promises.

mod certificates;
mod existing_claims;
mod features;
mod kes;
mod kms;
mod limits;
mod pod_settings;
mod pools;
mod restarts;
mod restore;
mod restore_from;
mod root_credentials;
mod root_name;
mod takeover;
mod upstream;
mod world;
