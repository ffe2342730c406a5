use tenantry_minio::{Client, Info};

use crate::{Problem, Reason, item::require};

/// What validation needs to know of the servers.
#[derive(Clone, Default)]
pub struct Server {
    pub root_user: String,
    /// The region, which is empty unless one is configured.
    pub region: String,
    pub has_ldap: bool,
    pub has_kms: bool,
    /// The name and type of each notification target. `None` if there is no server to ask.
    pub targets: Option<Vec<(String, String)>>,
    /// When the oldest server was released, in RFC 3339 form.
    pub release: Option<String>,
}

impl Server {
    pub fn of(client: &Client, info: &Info) -> Self {
        let targets = info.services.notification_targets().into_iter();
        Self {
            targets: Some(targets.filter_map(|it| Some((it.name?.into(), it.kind.into()))).collect()),
            root_user: client.credentials().access_key.clone(),
            region: info.region.clone(),
            has_ldap: info.services.has_ldap(),
            has_kms: info.services.has_kms(),
            release: info.oldest_release().map(String::from),
        }
    }
}

pub fn require_local(server: &Server, what: &str) -> Result<(), Problem> {
    let message = format!("MinIO has no local {what} while LDAP is configured; use ldapBindings instead");
    require(!server.has_ldap, Reason::LdapEnabled, message)
}

pub fn require_ldap(server: &Server) -> Result<(), Problem> {
    let message = "MinIO is not configured for LDAP; set spec.identity.ldap";
    require(server.has_ldap, Reason::LdapNotEnabled, message)
}
