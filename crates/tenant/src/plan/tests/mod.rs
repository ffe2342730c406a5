//! The planner's promises.

mod certificates;
mod pools;
mod restarts;
mod world;
