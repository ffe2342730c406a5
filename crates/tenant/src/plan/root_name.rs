//! A new name for root. If it is a user's, that user's access keys become root.

use tenantry_api::{StringMap, names::ROOT_USER};

use super::Planner;
use crate::{
    observe::RootName,
    problem::{Problem, Reason},
};

impl Planner<'_> {
    pub(super) fn note_root_name(&mut self, environment: &StringMap) {
        self.record.root = environment.get(ROOT_USER).map(|name| self.record.fingerprint(name));
    }

    /// The name is half of a credential, so no message has it.
    pub(super) fn refuse_taken_root_name(&self, variables: &StringMap) -> Result<(), Problem> {
        let holder = match &self.seen.servers.root_name {
            _ if !self.renames_root(variables) => return Ok(()),
            RootName::Unchecked | RootName::Free | RootName::EndsKeys(_) => return Ok(()),
            RootName::InMinio => "a user or an access key in MinIO".into(),
            RootName::Declared(secret) => format!("the user or access key in Secret {secret}"),
        };
        Err(Reason::InvalidRootCredentials.because(format!(
            "the new {ROOT_USER} is the name of {holder}, whose keys would become root, so the servers keep their \
             settings; choose another"
        )))
    }

    pub(super) fn root_name_warning(&self, variables: &StringMap) -> Option<String> {
        match self.seen.servers.root_name {
            _ if !self.renames_root(variables) => None,
            RootName::EndsKeys(count) => Some(format!(
                "the access keys that root made under its present name ({count}) stop working with a new {ROOT_USER}"
            )),
            RootName::Unchecked if self.record.deployment_id.is_some() => Some(format!(
                "no server can be asked whether the new {ROOT_USER} is a user's name, and if it is, that user's keys \
                 become root; servers that run under the old name check it by themselves"
            )),
            _ => None,
        }
    }

    fn renames_root(&self, variables: &StringMap) -> bool {
        variables.get(ROOT_USER).is_some_and(|name| self.record.renames_root(name))
    }
}
