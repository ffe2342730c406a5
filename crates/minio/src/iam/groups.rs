use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    Names,
    fields::{comma_separated, is_enabled},
};
use crate::{
    Client, Error,
    request::{Request, null_as_default},
};

const MISSING: &str = "XMinioAdminNoSuchGroup";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Group {
    #[serde(rename = "status", deserialize_with = "is_enabled")]
    pub enabled: bool,
    /// Empty while the group is disabled, whatever is attached.
    #[serde(rename = "policy", deserialize_with = "comma_separated")]
    pub policies: Names,
    #[serde(deserialize_with = "null_as_default")]
    pub members: Names,
}

impl Client {
    pub async fn group(&self, name: &str) -> Result<Option<Group>, Error> {
        let request = self.admin(Method::GET, "group").query("group", name);
        request.send_unless(MISSING).await?.map(|answer| answer.json()).transpose()
    }

    /// Returns once the server has loaded its IAM data. Until then the server answers, but reports whatever it has not
    /// loaded as missing. This lists groups, because that call waits for the load.
    pub async fn await_iam(&self) -> Result<(), Error> {
        self.admin(Method::GET, "groups").execute().await
    }

    pub async fn create_group(&self, name: &str) -> Result<(), Error> {
        self.update_members(name, None, false).execute().await
    }

    pub async fn enable_group(&self, name: &str) -> Result<(), Error> {
        self.admin(Method::PUT, "set-group-status").query("group", name).query("status", "enabled").execute().await
    }

    pub async fn disable_group(&self, name: &str) -> Result<(), Error> {
        self.admin(Method::PUT, "set-group-status").query("group", name).query("status", "disabled").execute().await
    }

    /// Creates the group if it is missing.
    pub async fn join_group(&self, name: &str, user: &str) -> Result<(), Error> {
        self.update_members(name, Some(user), false).execute().await
    }

    pub async fn leave_group(&self, name: &str, user: &str) -> Result<(), Error> {
        self.update_members(name, Some(user), true).send_unless(MISSING).await.map(drop)
    }

    /// Refused with `XMinioAdminGroupNotEmpty` while it has members.
    pub async fn remove_group(&self, name: &str) -> Result<(), Error> {
        self.update_members(name, None, true).send_unless(MISSING).await.map(drop)
    }

    fn update_members(&self, name: &str, member: Option<&str>, remove: bool) -> Request<'_> {
        let body = json!({"group": name, "members": member.as_slice(), "isRemove": remove});
        self.admin(Method::PUT, "update-group-members").body(body.to_string())
    }
}
