//! What the jobs know of their Tenant, as of its last pass.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use tenantry_api::{iam, self_service::SelfService};
use tenantry_runtime::{Connection, Context, Error, digest};

use super::{
    object::TenantKey,
    route::{Namespace, not_admitted},
};
use crate::{Problem, external};

/// How long jobs take it that an ExternalTenant's endpoint still leads to the same deployment.
const IDENTITY_LASTS: Duration = Duration::from_secs(1);

pub struct Terms {
    pub cx: Context,
    pub connection: Connection,
    /// The CA that applications trust, or why it could not be read.
    pub ca: Result<Option<String>, Problem>,
    pub interval: Duration,
    pub grace_period: Duration,
    /// Where each name is among the Tenant's buckets.
    declared: BTreeMap<String, Vec<usize>>,
    /// Changes whenever a job could decide differently.
    pub digest: String,
    identified_at: tokio::sync::Mutex<Instant>,
}

pub fn tenant_key(cx: &Context) -> TenantKey {
    (cx.tenant.namespace().into(), cx.tenant.qualified_name())
}

impl Terms {
    pub fn new(
        cx: &Context,
        connection: &Connection,
        ca: Result<Option<String>, Problem>,
        interval: Duration,
        grace_period: Duration,
    ) -> Self {
        let mut declared = BTreeMap::<_, Vec<_>>::new();
        for (index, bucket) in cx.tenant.spec.buckets.iter().enumerate() {
            declared.entry(bucket.name.clone()).or_default().push(index);
        }
        let Connection { client, info, url, .. } = connection;
        let server = (&info.deployment_id, &info.region, info.services.has_ldap(), info.services.has_kms());
        let root = client.credentials().secret_key.expose();
        let digest = digest(&(cx.tenant.metadata.generation, server, url, ca.as_ref().ok(), root));
        let identified_at = Instant::now().into();
        Self {
            cx: cx.clone(),
            connection: connection.clone(),
            ca,
            interval,
            grace_period,
            declared,
            digest,
            identified_at,
        }
    }

    /// Fails if the server is no longer the deployment that the last pass found.
    pub async fn confirm_deployment(&self) -> Result<(), Error> {
        let mut at = self.identified_at.lock().await;
        if at.elapsed() > IDENTITY_LASTS {
            external::confirm_deployment(&self.cx, &self.connection).await?;
            *at = Instant::now();
        }
        Ok(())
    }

    pub fn consent(&self) -> Option<&SelfService> {
        self.cx.tenant.spec.self_service.as_ref()
    }

    /// The consent, if it covers a namespace. The outer error says that this cannot be known.
    pub fn consent_for(&self, namespace: Namespace<'_>) -> Result<Result<&SelfService, Problem>, Problem> {
        Ok(match self.consent() {
            Some(consent) if namespace.is_admitted_by(&consent.namespace_selector)? => Ok(consent),
            _ => Err(not_admitted(namespace)),
        })
    }

    /// The Tenant's own entries for a bucket.
    pub fn entries(&self, bucket: &str) -> impl Iterator<Item = &iam::Bucket> {
        self.declared.get(bucket).into_iter().flatten().filter_map(|index| self.cx.tenant.spec.buckets.get(*index))
    }

    pub fn declares(&self, bucket: &str) -> bool {
        self.declared.contains_key(bucket)
    }
}
