//! The Tenant or ExternalTenant that a command line names.

use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};
use tenantry_api::external::{self, ExternalTenant};

use crate::{
    cluster::{Cluster, check_name},
    exit::Failure,
    lookup::name_under,
};

/// An object as it is stored.
pub enum Target {
    Tenant(Box<DynamicObject>),
    External(Value),
}

impl Target {
    pub fn stored(&self) -> Value {
        match self {
            Self::Tenant(stored) => json!(stored),
            Self::External(stored) => stored.clone(),
        }
    }
}

impl Cluster {
    /// The object of that name, or the only one in the namespace. A bare name must fit only one of the two kinds.
    pub async fn target(&self, given: Option<&str>) -> Result<Target, Failure> {
        let namespace = self.namespace.as_str();
        if let Some(name) = given.and_then(name_under::<ExternalTenant>) {
            return Ok(Target::External(self.require::<ExternalTenant>(name).await?));
        }
        let names = match given {
            Some(given) if given.contains('/') => Vec::new(),
            Some(name) => {
                check_name("Tenant", name)?;
                let found = self.look_up::<ExternalTenant>(Some(namespace), name).await?.found();
                Vec::from_iter(found.map(|_| name.to_owned()))
            }
            None => self.external_names(namespace).await?,
        };
        let Some(first) = names.first() else { return Ok(Target::Tenant(self.choose(given).await?.into())) };

        let tenants = match given {
            Some(name) => self.find(namespace, name).await.map(Vec::from_iter),
            None => self.list(Some(namespace)).await,
        };
        let tenants = match tenants {
            Err(Failure::Cluster(error)) if error.code() == Some(403) => Vec::new(),
            other => other?,
        };
        if names.len() + tenants.len() > 1 {
            let tenants = tenants.into_iter().filter_map(|it| Some(format!("tenant/{}", it.metadata.name?)));
            let all = Vec::from_iter(tenants.chain(names.iter().map(|name| format!("externaltenant/{name}"))));
            return Err(Failure::Usage(format!("namespace {namespace} has {}; name one of them so", all.join(", "))));
        }
        Ok(Target::External(self.require::<ExternalTenant>(first).await?))
    }

    /// There are none for a user who may not list them.
    async fn external_names(&self, namespace: &str) -> Result<Vec<String>, Failure> {
        let all = self.look_up_all::<ExternalTenant>(Some(namespace)).await?.found();
        Ok(all.into_iter().flatten().filter_map(|it| it.metadata.name).collect())
    }
}

pub fn decode_external(stored: &Value) -> Result<ExternalTenant, Failure> {
    let name = stored.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default();
    // serde's own message quotes the offending value, which could be a credential.
    ExternalTenant::deserialize(stored).map_err(|_| {
        Failure::Problem(format!(
            "{} {name} does not fit this version's schema; to see where, run: \
             kubectl get externaltenant {name} -o yaml | kubectl tenantry validate -f -",
            external::KIND
        ))
    })
}
