//! What a Job is asked to do, and what it reports. Both are JSON in its Secret, and hold no credential.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use tenantry_api::{
    NameRef,
    backup::{self, BackupTarget},
    names,
};
use tenantry_backup_job::{BackedUp, Failure, Progress, Restored, Selection};
use tenantry_runtime::{Context, Doing, Error, Record, is_ready};

use crate::references::References;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub tenant: String,
    pub target: BackupTarget,
    pub encryption_secret: NameRef,
    pub work: Work,
}

impl Record for Request {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Work {
    BackUp {
        servers: Servers,
        id: String,
        name: String,
        include: Vec<String>,
        exclude: Vec<String>,
        keep_count: Option<u32>,
        keep_age: Option<Duration>,
        objects: References,
    },
    RestoreSecrets {
        backup: Option<String>,
    },
    RestoreData {
        servers: Servers,
        id: String,
    },
    RestoreObjects {
        servers: Servers,
        backup: Option<String>,
        selection: Selection,
    },
}

/// How a Job reaches the servers as root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Servers {
    /// A name in their certificate. The pod resolves it to the Service, whose own name the certificate may lack.
    pub host: String,
    pub address: String,
    pub port: u16,
    /// The Secret with root's credentials.
    pub environment: String,
    /// The Secret with their CA, unless TLS is off.
    pub certificates: Option<String>,
}

impl Servers {
    /// Fails with [`Error::NoServer`] until one is ready.
    pub async fn find(cx: &Context) -> Result<Self, Error> {
        let away = || Error::NoServer("no server is ready; see the Tenant's Ready condition".into());
        let (spec, pods) = (&cx.tenant.spec, cx.server_pods().await?);
        let annotations = pods.iter().find(|pod| is_ready(pod)).ok_or_else(away)?.annotations();
        let name = spec.service_name();
        let service = cx.api::<Service>().get_opt(name).await.doing(|| format!("read Service {name}"))?;
        let address = service.and_then(|it| it.spec?.cluster_ip).ok_or_else(away)?;
        let certificates = annotations.get(names::CERTIFICATES).cloned();
        let host = match &certificates {
            Some(copy) => cx.secret(copy).await?.and_then(|it| it.text(names::SERVER_NAME_KEY).map(String::from)),
            None => Some(name.into()),
        };
        let environment = annotations.get(names::ENVIRONMENT).cloned().ok_or_else(away)?;
        let port = spec.service_port(certificates.is_some());
        Ok(Self { host: host.ok_or_else(away)?, address, port, environment, certificates })
    }
}

impl Request {
    pub fn servers(&self) -> Option<&Servers> {
        match &self.work {
            Work::BackUp { servers, .. } | Work::RestoreData { servers, .. } | Work::RestoreObjects { servers, .. } => {
                Some(servers)
            }
            Work::RestoreSecrets { .. } => None,
        }
    }

    /// Everything that the Job may read.
    pub fn references(&self) -> References {
        let mut all =
            if let Work::BackUp { objects, .. } = &self.work { objects.clone() } else { References::default() };
        let own = [&self.encryption_secret, &self.target.credentials_secret].into_iter().chain(&self.target.ca_secret);
        let of_servers = self.servers().into_iter().flat_map(|it| it.certificates.iter().chain([&it.environment]));
        all.secrets
            .extend(BTreeSet::from_iter(own.filter_map(NameRef::get).map(String::from).chain(of_servers.cloned())));
        all
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub progress: Progress,
    /// How many tries have failed.
    pub failures: u32,
    /// How the last try ended.
    pub result: Option<Result<Outcome, Failure>>,
}

impl Record for Report {
    const VERSION: u32 = 1;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    BackedUp(BackedUp),
    Restored(Restored),
}

/// Progress, as status shows it.
pub fn progress(of: &Progress) -> Option<backup::Progress> {
    (!of.phase.is_empty()).then(|| backup::Progress {
        step: of.phase.clone(),
        objects_to_copy: signed(of.objects_to_copy),
        bytes_to_copy: signed(of.bytes_to_copy),
        objects_copied: signed(of.objects_copied),
        bytes_copied: signed(of.bytes_copied),
    })
}

/// Kubernetes has no unsigned numbers.
pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
