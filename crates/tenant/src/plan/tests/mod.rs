//! The planner's promises.

mod certificates;
mod features;
mod kes;
mod pools;
mod restarts;
mod takeover;
mod upstream;
mod world;
