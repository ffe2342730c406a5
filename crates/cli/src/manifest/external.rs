//! ExternalTenants, checked with no cluster.

use tenantry_api::external::AllowedHosts;
use tenantry_iam::preview::{Remark, check};

use super::Manifests;
use crate::external::{Permission, endpoint, permission};

impl Manifests {
    /// Runs the controller's checks. `allowed` is the operator's `--external-endpoints`, if that is known.
    pub fn check_externals(&mut self, allowed: Option<&AllowedHosts>) {
        for written in &self.externals {
            let fault = match (endpoint(&written.object), permission(&written.object, None, allowed)) {
                (Err(fault), _) => Some(fault),
                (_, Permission::Refused(problem)) => Some(("spec.endpoint", problem.message)),
                _ => None,
            };
            let fault = fault.map(|(path, message)| Remark { path: path.into(), message, is_error: true });
            let view = written.object.as_tenant();
            let supplied = self.supplied(&view);
            let entries = check(&view.spec, &supplied.secrets, &supplied.config_maps);
            self.remarks.extend(fault.into_iter().chain(entries).map(|it| written.remark(it)));
        }
    }
}
