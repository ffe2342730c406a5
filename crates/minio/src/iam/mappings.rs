//! Which policies a user or group has.

use http::Method;
use serde_json::json;

use super::{Names, fields::join};
use crate::{Client, Error};

/// What policies are attached to. With LDAP on, it is named by a distinguished name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    User,
    Group,
}

impl Client {
    /// Replaces a local user's or group's policies. A disabled user needs [`Self::set_disabled_users_policies`].
    pub async fn set_policies(&self, holder: Holder, name: &str, policies: &Names) -> Result<(), Error> {
        self.admin(Method::PUT, "set-user-or-group-policy")
            .query("policyName", &join(policies))
            .query("userOrGroup", name)
            .query("isGroup", if holder == Holder::Group { "true" } else { "false" })
            .execute()
            .await
    }

    /// Refused with `XMinioAdminNoSuchUser` or `XMinioAdminNoSuchGroup` for a name that the directory lacks.
    pub async fn attach_ldap_policies(&self, holder: Holder, dn: &str, policies: &Names) -> Result<(), Error> {
        self.change_ldap_policies("idp/ldap/policy/attach", holder, dn, policies).await
    }

    /// Detaches policies. This works even for a name that has left the directory.
    pub async fn detach_ldap_policies(&self, holder: Holder, dn: &str, policies: &Names) -> Result<(), Error> {
        self.change_ldap_policies("idp/ldap/policy/detach", holder, dn, policies).await
    }

    async fn change_ldap_policies(&self, route: &str, holder: Holder, dn: &str, policies: &Names) -> Result<(), Error> {
        let field = if holder == Holder::Group { "group" } else { "user" };
        let request = self.admin(Method::POST, route).sealed(&json!({"policies": policies, field: dn}))?;
        request.send_unless("XMinioAdminPolicyChangeAlreadyApplied").await.map(drop)
    }
}
