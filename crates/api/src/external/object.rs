use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{NameRef, Tenant, TenantSpec, TenantStatus, iam, self_service::SelfService};

/// Where the server is, and what it should hold. Deleting the ExternalTenant removes nothing from the server.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tenantry.dev", version = "v1", kind = "ExternalTenant", namespaced, schema = "disabled")]
#[kube(status = "ExternalTenantStatus", derive = "Default", derive = "PartialEq")]
#[serde(rename_all = "camelCase")]
pub struct ExternalTenantSpec {
    /// The S3 URL, as `https://host` or `http://host:port`. The operator's --external-endpoints must list its host.
    #[schemars(length(min = 1, max = 300))]
    pub endpoint: String,
    /// A Secret with the credentials of the account that the operator signs as, under the keys that a user's Secret has.
    /// The account need not be root, and the operator never changes it or its policies.
    pub credentials_secret: SecretRef,
    /// A Secret whose key `ca.crt` holds the only authorities to trust. Defaults to the public ones.
    pub ca_secret: Option<NameRef>,

    /// How users, policies and buckets are kept in sync.
    pub iam: Option<iam::IamOptions>,
    /// Access policies. Policies that are not listed are left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub policies: Vec<iam::Policy>,
    /// Groups of users. Groups that are not listed are left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub groups: Vec<iam::Group>,
    /// Users, each named by the Secret that holds its credentials. Users that are not listed are left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub users: Vec<iam::User>,
    /// Policies for LDAP users and groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub ldap_bindings: Vec<iam::LdapBinding>,
    /// Buckets. Buckets that are not listed are left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub buckets: Vec<iam::Bucket>,
    /// Remote storage that lifecycle rules can move objects to. Tiers that are not listed are left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub tiers: Vec<iam::Tier>,
    /// Lets teams claim buckets and credentials from their own namespaces. If omitted, nobody may.
    pub self_service: Option<SelfService>,
}

/// A Secret in the ExternalTenant's namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// What the operator last saw. Output only.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExternalTenantStatus {
    /// The generation that this status describes.
    pub observed_generation: Option<i64>,
    /// IAMSynced, and Ready, which always says the same. A false one names cause and remedy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// MinIO's ID of the deployment that this object manages.
    #[serde(rename = "deploymentID")]
    pub deployment_id: Option<String>,
    /// Users, policies and buckets.
    pub iam: Option<iam::IamStatus>,
    /// Whether every declared user exists.
    pub provisioned_users: Option<bool>,
    /// Whether every declared bucket exists.
    pub provisioned_buckets: Option<bool>,
}

/// The part of an ExternalTenant's spec that its view as a Tenant lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExternalServer {
    /// The URL, as it was written.
    pub endpoint: String,
    /// The Secret with the account's credentials.
    pub credentials_secret: String,
    /// The Secret with the authorities to trust, in place of the public ones.
    pub ca_secret: Option<String>,
}

impl ExternalTenant {
    /// How the server is reached.
    pub fn server(&self) -> ExternalServer {
        ExternalServer {
            endpoint: self.spec.endpoint.clone(),
            credentials_secret: self.spec.credentials_secret.name.clone(),
            ca_secret: self.spec.ca_secret.as_ref().and_then(NameRef::get).map(Into::into),
        }
    }

    /// A Tenant with no pools that has this object's kind, metadata, lists and status. It is never sent to Kubernetes.
    pub fn as_tenant(&self) -> Tenant {
        let ExternalTenantSpec { iam, policies, groups, users, ldap_bindings, buckets, tiers, self_service, .. } =
            self.spec.clone();
        let status = self.status.clone().map(|it| TenantStatus {
            observed_generation: it.observed_generation,
            conditions: it.conditions,
            iam: it.iam,
            provisioned_users: it.provisioned_users,
            provisioned_buckets: it.provisioned_buckets,
            ..TenantStatus::default()
        });
        let spec = TenantSpec {
            iam,
            policies,
            groups,
            users,
            ldap_bindings,
            buckets,
            tiers,
            self_service,
            ..Default::default()
        };
        Tenant {
            api_version: Some(Self::api_version(&()).into()),
            kind: Some(Self::kind(&()).into()),
            metadata: self.metadata.clone(),
            scheduler: None,
            spec,
            status,
        }
    }
}
