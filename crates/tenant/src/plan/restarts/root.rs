//! What a change of root's credentials risks. If root's new name is a user's, that user's access keys become root.

use tenantry_api::{StringMap, names::ROOT_USER};

use crate::{
    observed::RootName,
    plan::stage::Inputs,
    problem::{Problem, Reason},
    record::Record,
};

/// The name is half of a credential, so no message has it.
pub fn refuse_taken_name(inputs: &Inputs<'_>, record: &Record, variables: &StringMap) -> Result<(), Problem> {
    let holder = match &inputs.seen.servers.root_name {
        _ if !renames_root(record, variables) => return Ok(()),
        RootName::Unchecked | RootName::Free | RootName::EndsKeys(_) => return Ok(()),
        RootName::InMinio => "a user or an access key in MinIO".into(),
        RootName::Declared(secret) => format!("the user or access key in Secret {secret}"),
    };
    Err(Reason::InvalidRootCredentials.because(format!(
        "the new {ROOT_USER} is the name of {holder}, whose keys would become root, so the servers keep their \
             settings; choose another"
    )))
}

pub fn name_warning(inputs: &Inputs<'_>, record: &Record, variables: &StringMap) -> Option<String> {
    match inputs.seen.servers.root_name {
        _ if !renames_root(record, variables) => None,
        RootName::EndsKeys(count) => Some(format!(
            "the access keys that root made under its present name ({count}) stop working with a new {ROOT_USER}"
        )),
        RootName::Unchecked if record.deployment_id.is_some() => Some(format!(
            "no server can be asked whether the new {ROOT_USER} is a user's name, and if it is, that user's keys \
                 become root; servers that run under the old name check it by themselves"
        )),
        _ => None,
    }
}

fn renames_root(record: &Record, variables: &StringMap) -> bool {
    variables.get(ROOT_USER).is_some_and(|name| record.renames_root(name))
}

/// The CRD of release 0.1.0 dropped the field, so an unchanged manifest can bring it to a tenant that is in use.
pub fn creds_secret_warning(inputs: &Inputs<'_>, record: &Record, variables: &StringMap) -> Option<String> {
    inputs.spec.creds_secret.as_ref()?.get()?;
    let secret = inputs.names.root_secret();
    let generated = inputs.seen.sources.secret(&secret)?.text(ROOT_USER)?;
    let replaces_it = !record.renames_root(generated) && variables.get(ROOT_USER)? != generated;
    replaces_it.then(|| format!("with credsSecret, the root credentials in Secret {secret} stop working"))
}
