//! Root credentials that MinIO's operator takes, and that deserve a word.

use tenantry_api::{NameRef, StringMap, names::ROOT_USER};

use super::Planner;
use crate::{
    environment::root,
    problem::{Problem, Reason},
};

impl Planner<'_> {
    /// A tenant that was taken over with MinIO's built-in credentials keeps them.
    pub(super) fn check_default_root(
        &mut self,
        variables: &StringMap,
        in_force: Option<&StringMap>,
    ) -> Result<(), Problem> {
        if !root::is_default(variables) {
            return Ok(());
        }
        let had_them = in_force.map_or_else(|| !self.record.renames_root(root::DEFAULT), root::is_default);
        let what = "root has MinIO's built-in credentials, which everyone knows; choose others";
        if self.tenant.spec.allow_default_root_credentials != Some(true)
            && !(had_them && self.record.inherited().is_some())
        {
            return Err(
                Reason::InvalidRootCredentials.because(format!("{what}, or set spec.allowDefaultRootCredentials"))
            );
        }
        self.report(Reason::DefaultRootCredentials.because(what));
        Ok(())
    }

    pub(super) fn note_creds_secret(&mut self, variables: &StringMap) {
        let spec = &self.tenant.spec;
        let Some(name) = spec.creds_secret.as_ref().and_then(NameRef::get) else { return };
        self.report(Reason::FieldDeprecated.because(match root::creds_secret(spec, variables) {
            Some(_) => format!(
                "credsSecret is deprecated; write rootCredentials: {{name: {name}, userKey: accesskey, passwordKey: secretkey}}, \
                 which restarts nothing"
            ),
            None => "credsSecret has no effect, since rootCredentials, configuration or env names root; remove it".into(),
        }));
    }

    /// The CRD of release 0.1.0 dropped the field, so an unchanged manifest can bring it to a tenant that is in use.
    pub(super) fn creds_secret_warning(&self, variables: &StringMap) -> Option<String> {
        self.tenant.spec.creds_secret.as_ref()?.get()?;
        let secret = self.names.root_secret();
        let generated = self.seen.sources.secret(&secret)?.text(ROOT_USER)?;
        let replaces_it = !self.record.renames_root(generated) && variables.get(ROOT_USER)? != generated;
        replaces_it.then(|| format!("with credsSecret, the root credentials in Secret {secret} stop working"))
    }
}
