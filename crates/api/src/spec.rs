//! The Tenant's `spec`. Doc comments on fields are what `kubectl explain` shows.

use k8s_openapi::api::core::v1::{Container, EnvVar, Lifecycle, Probe, ResourceRequirements, Volume, VolumeMount};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    CertConfig, CertificateSecret, ClaimTemplate, ExposeServices, Features, Issuer, Kes, MaintenanceWindow, Monitoring,
    NameRef, NetworkPolicyOptions, Pool, PortTarget, ServiceMetadata, Services, StringMap,
    backup::{BackupOptions, RestoreFrom},
    duration, iam, names, non_empty, rules,
    self_service::SelfService,
    settings::{Audit, Identity, Kms, NotificationTarget},
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["pools"], "x-kubernetes-validations" = rules::spec()))]
pub struct TenantSpec {
    /// The groups of servers. Pools are known by name, so their order here means nothing once they have joined.
    /// To grow, append a pool. To shrink, set `decommission` on one, and remove it when it is drained.
    #[schemars(length(max = 64), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(extend("x-kubernetes-validations" = rules::pools()))]
    pub pools: Vec<Pool>,
    /// The server image. A new tenant defaults to the operator's default image; one that runs keeps what it has.
    /// Changing it restarts all servers together.
    pub image: Option<String>,
    /// When the image is pulled. Defaults to IfNotPresent.
    #[schemars(extend("enum" = ["", "Always", "IfNotPresent", "Never"]))]
    pub image_pull_policy: Option<String>,
    /// A Secret with credentials for the image's registry.
    pub image_pull_secret: Option<NameRef>,
    /// More Secrets with registry credentials.
    pub image_pull_secrets: Vec<NameRef>,
    /// Whether a pool's pods start at once (Parallel, the default) or one after another (OrderedReady).
    #[schemars(extend("enum" = ["", "Parallel", "OrderedReady"]))]
    pub pod_management_policy: Option<String>,

    /// A Secret whose key `config.env` holds lines of `export NAME="value"`. These override `env`.
    pub configuration: Option<NameRef>,
    /// A Secret with the root user and password as plain keys. It overrides `configuration` and `env`.
    /// With no source of them at all, the operator generates Secret `<tenant>-root`.
    pub root_credentials: Option<RootCredentials>,
    /// Deprecated: use `rootCredentials`. A Secret with the root user and password in keys `accesskey` and `secretkey`,
    /// as versions 4 and 5 of MinIO's operator have it. Every other source overrides it.
    pub creds_secret: Option<NameRef>,
    /// Lets root's name and password both be minioadmin, which everyone knows. Defaults to false.
    pub allow_default_root_credentials: Option<bool>,
    /// The servers' environment. A changed MINIO_* variable is tried first, and then restarts all servers together.
    pub env: Vec<EnvVar>,
    /// OpenID providers and an LDAP directory. A change is tried first, and then restarts all servers together.
    pub identity: Option<Identity>,
    /// Where the audit log goes. A change is tried first, and needs no restart unless it brings a new authority.
    pub audit: Option<Audit>,
    /// Where buckets can send their events. A change is tried first, and then restarts all servers together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub notification_targets: Vec<NotificationTarget>,
    /// Encryption at rest with no KES.
    pub kms: Option<Kms>,
    /// How the servers log.
    pub logging: Option<Logging>,
    /// Where drives are mounted. Defaults to /export. Immutable.
    #[schemars(length(max = 1024))]
    pub mount_path: Option<String>,
    /// A directory on every drive, in which the servers keep their data. Immutable.
    #[schemars(length(max = 1024))]
    pub sub_path: Option<String>,

    /// Whether the operator obtains a serving certificate, which turns TLS on. Defaults to true.
    pub request_auto_cert: Option<bool>,
    /// Who signs that certificate, and what else it names.
    pub cert_config: Option<CertConfig>,
    /// Days before the expiry of a certificate of your own at which warnings begin. Defaults to 30, and to a quarter
    /// of the lifetime for a certificate that lives less than 120 days.
    pub cert_expiry_alert_threshold: Option<i32>,
    /// Serving certificates of your own, chosen by SNI. Listing one turns TLS on.
    pub external_cert_secret: Vec<CertificateSecret>,
    /// More certificate authorities for the servers to trust. Changing them replaces one pod at a time.
    pub external_ca_cert_secret: Vec<CertificateSecret>,
    /// The servers' client certificate towards KES, mounted as /tmp/certs/client.crt and client.key.
    pub external_client_cert_secret: Option<CertificateSecret>,
    /// Other client certificates, mounted as `/tmp/certs/client-<index>/client.crt` and client.key.
    pub external_client_cert_secrets: Vec<CertificateSecret>,

    /// The servers' liveness probe. There is none by default.
    pub liveness: Option<Probe>,
    /// The servers' readiness probe. Defaults to /minio/health/cluster/read, or /minio/health/live under OrderedReady.
    pub readiness: Option<Probe>,
    /// The servers' startup probe. There is none by default.
    pub startup: Option<Probe>,
    /// Hooks for the server container. Without a preStop hook, a pod waits 5 seconds so that it leaves its Service first.
    pub lifecycle: Option<Lifecycle>,
    /// An existing ServiceAccount for the pods. Defaults to `<tenant>-sa`, which the operator creates. No token is mounted.
    pub service_account_name: Option<String>,
    /// The pods' PriorityClass.
    pub priority_class_name: Option<String>,
    /// More containers in every server pod.
    pub side_cars: Option<SideCars>,
    /// Containers that run before each server starts.
    pub init_containers: Vec<Container>,
    /// More volumes in every server pod.
    pub additional_volumes: Vec<Volume>,
    /// More mounts, in every container of a server pod.
    pub additional_volume_mounts: Vec<VolumeMount>,
    /// Labels and annotations for every pool's StatefulSet and pods.
    pub pools_metadata: Option<PoolsMetadata>,

    /// The name of the S3 Service. Defaults to minio; a second Tenant in the namespace picks another.
    #[schemars(length(max = 63), pattern(r"^([a-z]([-a-z0-9]*[a-z0-9])?)?$"))]
    pub service_name: Option<String>,
    /// The name of the headless Service, which is part of each server's host name. Defaults to `<tenant>-hl`. Immutable.
    #[schemars(length(max = 63), pattern(r"^([a-z]([-a-z0-9]*[a-z0-9])?)?$"))]
    #[schemars(extend("x-kubernetes-validations" = rules::unchanged(
        "headlessServiceName cannot change, because the servers find each other by it: restore it"
    )))]
    pub headless_service_name: Option<String>,
    /// The cluster's DNS domain. Defaults to the one that the operator finds.
    #[schemars(length(max = 128), pattern(r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"))]
    pub cluster_domain: Option<String>,
    /// Names each server `<pod>.<peerDomain>`, so that a public CA can sign for it. You provide that DNS.
    #[schemars(length(max = 128), pattern(r"^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"))]
    pub peer_domain: Option<String>,
    /// The type and addresses of the S3 and console Services.
    pub services: Option<Services>,
    /// Which Services are of type LoadBalancer.
    pub expose_services: Option<ExposeServices>,
    /// Labels and annotations for the Services.
    pub service_metadata: Option<ServiceMetadata>,
    /// Closes the pods to all but their peers, the operator, Prometheus, listed clients and the namespaces with claims.
    /// {} turns it on.
    pub network_policy: Option<NetworkPolicyOptions>,
    /// Public names, bucket DNS and SFTP.
    pub features: Option<Features>,
    /// A KES key server, with which MinIO encrypts objects and its own configuration.
    pub kes: Option<Kes>,
    /// How Prometheus finds the servers' metrics.
    pub monitoring: Option<Monitoring>,
    /// The default of `monitoring.serviceMonitor.enabled`. No Prometheus object is edited.
    pub prometheus_operator: Option<bool>,
    /// The paths that the ServiceMonitor scrapes. Defaults to the cluster, bucket and node paths under /minio/v2/metrics.
    pub prometheus_operator_scrape_metrics_paths: Vec<String>,

    /// Whether changes that replace pods go ahead by themselves. Defaults to Automatic, and to Manual for a tenant
    /// that was taken over from MinIO's operator.
    pub restart_policy: Option<RestartPolicy>,
    /// When restarts that can wait may happen. With none, they happen at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub maintenance_windows: Vec<MaintenanceWindow>,
    /// Stops every server and keeps the volumes.
    pub hibernate: Option<bool>,
    /// What becomes of the volumes when the Tenant is deleted or a pool is drained. Defaults to Retain.
    pub volume_deletion_policy: Option<VolumeDeletionPolicy>,
    /// The PodDisruptionBudget of each pool.
    pub disruption_budget: Option<DisruptionBudget>,
    /// Repair of the objects that a server missed while it was away.
    pub healing: Option<Healing>,

    /// Backups of the objects, users, settings and Secrets, to any S3 service.
    pub backup: Option<BackupOptions>,
    /// Fills a new Tenant from a backup. It has no effect on a Tenant that has data.
    pub restore_from: Option<RestoreFrom>,

    /// How users, policies and buckets are kept in sync.
    pub iam: Option<iam::IamOptions>,
    /// Access policies. Policies that are not listed are left alone.
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub policies: Vec<iam::Policy>,
    /// Groups of users. Groups that are not listed are left alone.
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub groups: Vec<iam::Group>,
    /// Users, each named by the Secret that holds its credentials. Users that are not listed are left alone.
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub users: Vec<iam::User>,
    /// Policies for LDAP users and groups.
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub ldap_bindings: Vec<iam::LdapBinding>,
    /// Buckets. Buckets that are not listed are left alone.
    #[schemars(length(max = iam::MAX_ITEMS))]
    pub buckets: Vec<iam::Bucket>,
    /// Remote storage that lifecycle rules can move objects to. Tiers that are not listed are left alone.
    #[schemars(length(max = 50))]
    pub tiers: Vec<iam::Tier>,
    /// Lets teams claim buckets and credentials from their own namespaces. If omitted, nobody may.
    pub self_service: Option<SelfService>,
}

impl TenantSpec {
    /// The name of the S3 Service.
    pub fn service_name(&self) -> &str {
        non_empty(&self.service_name).unwrap_or("minio")
    }

    /// The port of the S3 Service that leads to the S3 API.
    pub fn service_port(&self, tls: bool) -> u16 {
        let mut listed = self.services.iter().flat_map(|services| &services.s3.ports);
        listed.find(|it| it.target != Some(PortTarget::Console)).map_or(names::service_port(tls), |it| it.port)
    }

    /// Where drives are mounted.
    pub fn mount_path(&self) -> &str {
        non_empty(&self.mount_path).unwrap_or("/export")
    }

    /// Whether the servers speak TLS.
    pub fn tls(&self) -> bool {
        self.issuer().is_some() || self.external_cert_secret.iter().any(|secret| !secret.name.is_empty())
    }

    /// Whether a ServiceMonitor is wanted.
    pub fn service_monitor(&self) -> bool {
        let enabled = self.monitoring.as_ref().and_then(|monitoring| monitoring.service_monitor.enabled);
        enabled.or(self.prometheus_operator) == Some(true)
    }

    /// Whether metrics are announced by annotations, and need no token.
    pub fn public_metrics(&self) -> bool {
        self.monitoring.as_ref().is_some_and(|monitoring| monitoring.annotations)
    }

    /// Who signs the certificate that the operator obtains, if it obtains one.
    pub fn issuer(&self) -> Option<Issuer> {
        let issuer = self.cert_config.as_ref().and_then(|config| config.issuer).unwrap_or_default();
        self.request_auto_cert.unwrap_or(true).then_some(issuer)
    }

    /// Whether each bucket has a Service.
    pub fn bucket_dns(&self) -> bool {
        self.features.as_ref().is_some_and(|features| features.bucket_dns)
    }

    /// Whether the servers take SFTP.
    pub fn sftp(&self) -> bool {
        self.features.as_ref().is_some_and(|features| features.enable_sftp)
    }

    /// Whether the tenant should have no pods.
    pub fn hibernates(&self) -> bool {
        self.hibernate == Some(true)
    }

    /// Whether the volumes go when the Tenant does.
    pub fn deletes_volumes(&self) -> bool {
        self.volume_deletion_policy == Some(VolumeDeletionPolicy::Delete)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RootCredentials {
    /// The Secret's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The key of the user name. Defaults to username, MINIO_ROOT_USER or rootUser, whichever is there.
    pub user_key: Option<String>,
    /// The key of the password. Defaults to password, MINIO_ROOT_PASSWORD or rootPassword, whichever is there.
    pub password_key: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Logging {
    /// Log in JSON.
    pub json: Option<bool>,
    /// Hide bucket and object names in logs.
    pub anonymous: Option<bool>,
    /// Leave out the start-up and informational messages.
    pub quiet: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SideCars {
    /// The containers.
    pub containers: Vec<Container>,
    /// A claim for each pod from each of these templates, mounted by the template's name.
    pub volume_claim_templates: Vec<ClaimTemplate>,
    /// Volumes for the containers.
    pub volumes: Vec<Volume>,
    /// Has no effect: it sizes a built-in side car, and these pods have none.
    pub resources: Option<ResourceRequirements>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PoolsMetadata {
    /// Labels. A pool's own labels override them.
    pub labels: StringMap,
    /// Annotations. A pool's own annotations override them.
    pub annotations: StringMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RestartPolicy {
    /// Pods are replaced as soon as it is safe.
    Automatic,
    /// Pods are replaced once annotation tenantry.dev/approve-restart holds the ID in status.pendingRestart.
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum VolumeDeletionPolicy {
    /// Volumes and generated credentials stay, and applying the Tenant again brings the data back.
    Retain,
    /// They are deleted with the Tenant, which also happens when the CRD is deleted.
    Delete,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DisruptionBudget {
    /// Whether evictions are limited to what parity can bear. Defaults to true.
    /// A pool that cannot lose any server gets no budget, as it would block every drain.
    pub enabled: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Healing {
    /// Whether the operator starts a heal when a server has returned. Defaults to true.
    pub after_outage: Option<bool>,
    /// How long every server must have stayed up first, such as 30s or 1h. Defaults to 2m.
    #[schemars(pattern(duration::PATTERN))]
    pub settle: Option<String>,
}
