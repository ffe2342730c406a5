//! The planner's promises.

mod certificates;
mod features;
mod kes;
mod kms;
mod limits;
mod pools;
mod restarts;
mod restore;
mod root_name;
mod takeover;
mod upstream;
mod world;
