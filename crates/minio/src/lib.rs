//! A client for MinIO's admin and S3 APIs. It knows nothing of Kubernetes.

pub mod bucket;
pub mod iam;
pub mod object;

mod client;
mod configuration;
mod credentials;
mod envelope;
mod error;
mod exports;
mod heal;
mod health;
mod info;
mod inspect;
mod log;
mod metrics;
mod openid;
mod pools;
mod remote;
mod request;
mod stranger;
mod sts;
mod tiers;
mod xml;

pub use client::{Client, Endpoint};
pub use configuration::Configuration;
pub use credentials::{Credentials, Secret};
pub use error::Error;
pub use exports::{Files, IamRefusals};
pub use heal::HealProgress;
pub use health::{Health, Probe};
pub use info::{Backend, Drive, Info, OLDEST_RELEASE, Server, Services, TargetState};
pub use openid::{Provider, role_arn};
pub use pools::{DrainState, DrainTimes, PoolDrain};
pub use remote::Remote;
pub use sts::Session;
pub use tiers::{StoredTier, Tier, TierCredentials, TierKind, TierPlace, TierUsage};
