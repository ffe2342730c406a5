//! Stories that each keep to a namespace of their own, and so run side by side.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod admission;
mod causes;
mod day_two;
mod external;
mod features;
mod gitops;
mod healing;
mod hung_server;
mod iam;
mod lifecycle;
mod monitoring;
mod networking;
mod plugin;
mod pod_settings;
mod released;
mod restarts;
mod roles;
mod safety;
mod self_service;
mod settings;
mod sites;
mod start;
mod storage;
mod sts;
mod takeover;
mod tls;
mod tutorial;
mod upstream;
