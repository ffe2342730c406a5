//! Which policies a user or group has.

use http::Method;
use serde_json::json;

use super::{Names, join};
use crate::{Client, Error};

/// What policies are attached to. With LDAP on, it is named by a distinguished name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    User,
    Group,
}

impl Client {
    /// Replaces the policies in one step. A disabled user needs [`Self::set_disabled_users_policies`].
    pub async fn set_policies(&self, holder: Holder, name: &str, policies: &Names) -> Result<(), Error> {
        self.admin(Method::PUT, "set-user-or-group-policy")
            .query("policyName", &join(policies))
            .query("userOrGroup", name)
            .query("isGroup", if holder == Holder::Group { "true" } else { "false" })
            .execute()
            .await
    }

    /// Unlike [`Self::set_policies`], this works for a name that has left the directory.
    pub async fn detach_ldap_policies(&self, holder: Holder, dn: &str, policies: &Names) -> Result<(), Error> {
        let field = if holder == Holder::Group { "group" } else { "user" };
        let body = json!({"policies": policies, field: dn});
        let request = self.admin(Method::POST, "idp/ldap/policy/detach").sealed(&body)?;
        request.send_unless("XMinioAdminPolicyChangeAlreadyApplied").await.map(drop)
    }
}
