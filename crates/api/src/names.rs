//! Every name that derives from a Tenant. Workload names and `v1.min.io` labels are those of MinIO's own operator.

use kube::api::ObjectMeta;

use crate::StringMap;

/// Label: the Tenant that an object belongs to.
pub const TENANT: &str = "v1.min.io/tenant";
/// Label: the pool that an object belongs to.
pub const POOL: &str = "v1.min.io/pool";
/// Label: the console Service's name. It is part of every StatefulSet's selector.
pub const CONSOLE: &str = "v1.min.io/console";
/// Label: the KES StatefulSet that a pod belongs to. Such a pod lacks [`TENANT`], which the S3 Service selects.
pub const KES: &str = "v1.min.io/kes";
/// Label: holds [`OPERATOR`] on what the operator made.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The operator's name in labels and Events.
pub const OPERATOR: &str = "tenantry";
/// Label: what a Secret or Service of the operator's is for.
pub const ROLE: &str = "tenantry.dev/role";
/// Label, with the Tenant's name: the Secret lives as long as the volumes do.
pub const KEPT_WITH_VOLUMES: &str = "tenantry.dev/kept-with-volumes";
/// Label: the Tenant's namespace, on an object that has none.
pub const NAMESPACE: &str = "tenantry.dev/namespace";
/// Label, with the Tenant's name: the pod only tries an image. It lacks [`TENANT`], so that no Service selects it.
pub const PREFLIGHT: &str = "tenantry.dev/preflight";

/// Annotation on a Tenant: `true` stops both controllers.
pub const PAUSED: &str = "tenantry.dev/paused";
/// Annotation on a Tenant: the ID of the restart that may go ahead, of those that wait for approval.
pub const APPROVE_RESTART: &str = "tenantry.dev/approve-restart";
/// Annotation: the ID of new settings that are put in force although their preflight has not passed.
pub const SKIP_PREFLIGHT: &str = "tenantry.dev/skip-preflight";
/// Annotation on a Tenant: accepts volumes that do not match the kept Secrets, as they are. Its value is the ID that
/// status gives for the mismatch, or `always` for every ID.
pub const ACCEPT_VOLUMES: &str = "tenantry.dev/accept-volumes";
/// Annotation on a Tenant: the generation whose spec the user accepts as it is, though another CRD has pruned it.
pub const ACCEPT_SPEC: &str = "tenantry.dev/accept-spec";
/// Annotation on a Tenant: each new value restarts its servers, one at a time.
pub const RESTART: &str = "tenantry.dev/restart";
/// Annotation on a Tenant: `true` says that MinIO's operator no longer runs it.
pub const TAKE_OVER: &str = "tenantry.dev/take-over";
/// Annotation on a claim: `true` says that it holds a drive of a pool with `existingClaims`, whatever its name.
pub const EXISTING_CLAIM: &str = "tenantry.dev/existing-claim";
/// Annotation on a server pod: the Secret that it read its environment from.
pub const ENVIRONMENT: &str = "tenantry.dev/environment";
/// Annotation on a server pod: the Secret with its certificates. Absent with TLS off.
pub const CERTIFICATES: &str = "tenantry.dev/certificates";
/// Annotation on a server pod: the cluster domain that it was started for.
pub const CLUSTER_DOMAIN: &str = "tenantry.dev/cluster-domain";

/// The server container.
pub const CONTAINER: &str = "minio";
/// The port on which a server takes S3 and admin calls.
pub const SERVER_PORT: u16 = 9000;
/// The port on which a server takes SFTP.
pub const SFTP_PORT: u16 = 8022;
/// The port on which KES serves.
pub const KES_PORT: u16 = 7373;
/// The variable, and the Secret key, of the root user.
pub const ROOT_USER: &str = "MINIO_ROOT_USER";
/// The variable, and the Secret key, of the root password.
pub const ROOT_PASSWORD: &str = "MINIO_ROOT_PASSWORD";
/// The key of a CA bundle in a Secret or ConfigMap.
pub const CA_KEY: &str = "ca.crt";
/// The key, in the servers' certificate Secret, of a name that every server's certificate holds.
pub const SERVER_NAME_KEY: &str = "server-name";

/// A pod's `controller-revision-hash` label is the StatefulSet's name and 11 more characters, within 63.
pub const MAX_STATEFULSET_NAME: usize = 52;

/// The names that derive from one Tenant.
#[derive(Clone, Copy, Debug)]
pub struct Names<'a> {
    /// The Tenant's name.
    pub tenant: &'a str,
    /// The Tenant's namespace.
    pub namespace: &'a str,
}

impl<'a> Names<'a> {
    /// `<tenant>-<suffix>`.
    pub fn child(self, suffix: &str) -> String {
        format!("{}-{suffix}", self.tenant)
    }

    /// The selector for everything that carries the Tenant's label.
    pub fn selector(self) -> String {
        format!("{TENANT}={}", self.tenant)
    }

    /// The selector for everything that the operator made for the Tenant.
    pub fn own_selector(self) -> String {
        format!("{},{MANAGED_BY}={OPERATOR}", self.selector())
    }

    /// The labels of everything that the operator makes for the Tenant.
    pub fn labels(self) -> StringMap {
        [(TENANT.into(), self.tenant.into()), (MANAGED_BY.into(), OPERATOR.into())].into()
    }

    /// The Secret with a controller's record.
    pub fn record(self, controller: &str) -> String {
        self.child(&format!("{controller}-record"))
    }

    /// The S3 URL inside the cluster.
    pub fn url(self, service: &str, cluster_domain: &str, tls: bool) -> String {
        format!("{}://{}", scheme(tls), self.service_host(service, cluster_domain))
    }

    /// A pool's StatefulSet and PodDisruptionBudget, unless it has a `statefulSetName`.
    pub fn pool(self, pool: &str) -> String {
        self.child(pool)
    }

    /// The Service that gives each server its host name, unless the spec has a `headlessServiceName`.
    pub fn headless_service(self) -> String {
        self.child("hl")
    }

    /// The console's Service.
    pub fn console_service(self) -> String {
        self.child("console")
    }

    /// The pods' default ServiceAccount.
    pub fn service_account(self) -> String {
        self.child("sa")
    }

    /// The Secret with generated root credentials.
    pub fn root_secret(self) -> String {
        self.child("root")
    }

    /// The Secret with the certificate that the operator obtained.
    pub fn tls_secret(self) -> String {
        self.child("tls")
    }

    /// The Secret with the Internal issuer's key and certificate.
    pub fn authority_secret(self) -> String {
        self.child("internal-ca")
    }

    /// The ConfigMap in which applications find the CA to trust.
    pub fn ca_config_map(self) -> String {
        self.child("ca")
    }

    /// A Service's full host name.
    pub fn service_host(self, service: &str, cluster_domain: &str) -> String {
        format!("{service}.{}", self.service_domain(cluster_domain))
    }

    /// The Secret in which cert-manager delivers a certificate.
    pub fn cert_manager_secret(self) -> String {
        self.child("cert-manager-tls")
    }

    /// The Secret with the key of a certificate that is being requested.
    pub fn request_secret(self) -> String {
        self.child("tls-request")
    }

    /// The Secret from which the servers read their certificates.
    pub fn certificates_copy(self) -> String {
        self.child("certs")
    }

    /// The domain in which each Service of the namespace has a name.
    pub fn service_domain(self, cluster_domain: &str) -> String {
        format!("{}.svc.{cluster_domain}", self.namespace)
    }

    /// The Secret with the key by which SFTP clients know the servers.
    pub fn sftp_secret(self) -> String {
        self.child("sftp-host-key")
    }

    /// KES's StatefulSet.
    pub fn kes(self) -> String {
        self.child("kes")
    }

    /// The Service through which the servers reach KES.
    pub fn kes_service(self) -> String {
        self.child("kes-hl-svc")
    }

    /// The URL at which the servers reach KES.
    pub fn kes_url(self, cluster_domain: &str) -> String {
        format!("https://{}:{KES_PORT}", self.service_host(&self.kes_service(), cluster_domain))
    }

    /// The Secret with the certificate that the operator obtained for KES.
    pub fn kes_tls_secret(self) -> String {
        self.child("kes-tls")
    }

    /// The Secret from which KES reads its certificate.
    pub fn kes_certificates_copy(self) -> String {
        self.child("kes-certs")
    }

    /// The Secret with the key that is the servers' identity at KES.
    pub fn kes_identity_secret(self) -> String {
        self.child("client-tls")
    }

    /// The Secret that marks a tenant as taken over from MinIO's operator.
    pub fn takeover_secret(self) -> String {
        self.child("takeover")
    }

    /// The Secret with the identity and the token that read metrics.
    pub fn metrics_secret(self) -> String {
        self.child("metrics-token")
    }

    /// The Secret with the generated key of the built-in KMS.
    pub fn encryption_key_secret(self) -> String {
        self.child("encryption-key")
    }
}

/// The Tenant for which the operator made an object. Labels decide, as owner references survive neither an orphaning
/// delete nor a restore from backup.
pub fn made_for(object: &ObjectMeta) -> Option<&str> {
    let labels = object.labels.as_ref()?;
    labels.get(TENANT).filter(|_| labels.get(MANAGED_BY).is_some_and(|by| by == OPERATOR)).map(String::as_str)
}

/// Whether a Secret or a ConfigMap can have this name.
pub fn is_object_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253 && name.starts_with(plain) && name.chars().all(|c| plain(c) || c == '-' || c == '.')
}

/// Whether `name` is a DNS label (RFC 1123), as a namespace and each part of a host name must be.
pub fn is_dns_label(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=63).contains(&name.len()) && name.chars().all(allowed) && !name.starts_with('-') && !name.ends_with('-')
}

/// Whether a Service can have this name.
pub fn is_service_name(name: &str) -> bool {
    is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

/// The URL scheme, which also starts every port's name.
pub fn scheme(tls: bool) -> &'static str {
    if tls { "https" } else { "http" }
}

/// The S3 Service's port.
pub fn service_port(tls: bool) -> u16 {
    if tls { 443 } else { 80 }
}

/// The console's port, on the pods and on its Service.
pub fn console_port(tls: bool) -> u16 {
    if tls { 9443 } else { 9090 }
}
