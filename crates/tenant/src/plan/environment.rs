//! The environment stage: the variables that the servers run with, and those that the spec asks for.

use tenantry_api::{NameRef, StringMap, limits};

use super::{
    stage::{Action, Inputs, Output},
    tls::read_authorities,
};
use crate::{
    environment::{
        self, AUTHORITIES, built_in_kms, known,
        root::{self, Root},
        typed,
    },
    problem::{Problem, Reason, some_of},
    record::Record,
};

pub struct Environment {
    /// The content of the environment copy in force, if it exists.
    pub copy: Option<StringMap>,
    /// The user's variables, with the root credentials. `None` if there is a problem, or a Secret is yet to be generated.
    pub variables: Option<StringMap>,
}

pub fn resolve(inputs: &Inputs<'_>, record: &Record, out: &mut Output) -> Environment {
    let copy = record.settings.as_ref().and_then(|it| inputs.seen.children.secret(&it.environment));
    resolve_from(inputs, record, copy, out)
}

/// [`resolve`], for an environment in force that has no copy yet.
pub fn resolve_from(inputs: &Inputs<'_>, record: &Record, copy: Option<StringMap>, out: &mut Output) -> Environment {
    let variables = variables(inputs, record, copy.as_ref(), out);
    Environment { variables: out.or_report(variables).flatten(), copy }
}

fn variables(
    inputs: &Inputs<'_>,
    record: &Record,
    copy: Option<&StringMap>,
    out: &mut Output,
) -> Result<Option<StringMap>, Problem> {
    let Inputs { tenant, spec, seen, .. } = *inputs;
    let mut variables = environment::resolve(&tenant, &seen.sources, &inputs.wanted_domains().cluster_domain)?;
    let unknown = known::unknown(&variables);
    if !unknown.is_empty() {
        let message = format!("MinIO does not read variable {}; correct or remove it", some_of(&unknown));
        out.report(Reason::UnknownVariable.because(message));
    }
    let typed = typed::at_start(spec, &seen.sources, &variables)?;
    let audit = Vec::from_iter(typed::audit(spec, &seen.sources).into_iter().filter_map(|it| it.1.ok()));
    typed.iter().chain(&audit).try_for_each(|it| it.refuse_clash(&variables))?;
    variables.extend(typed.iter().flat_map(typed::Typed::variables));
    variables.extend(authorities(inputs)?.map(|pem| (AUTHORITIES.into(), pem)));
    if let Some(kms) = spec.built_in_kms() {
        let Some(of_kms) = built_in_kms::variables(&tenant, kms, &seen.sources, &variables)? else {
            let (name, data) = (inputs.names.encryption_key_secret(), built_in_kms::generate(copy)?);
            let message =
                format!("Stored the KMS's key in Secret {name}, without which no encrypted object can be read");
            out.step(
                Action::CreateKeptSecret { name, role: "encryption-key", data }.with_event("KmsKeyGenerated", message),
            );
            return Ok(None);
        };
        variables.extend(of_kms);
    }
    if let Some(name) = spec.creds_secret.as_ref().and_then(NameRef::get) {
        out.report(Reason::FieldDeprecated.because(match root::creds_secret(spec, &variables) {
            Some(_) => format!(
                "credsSecret is deprecated; write rootCredentials: {{name: {name}, userKey: accesskey, passwordKey: secretkey}}, \
                 which restarts nothing"
            ),
            None => "credsSecret has no effect, since rootCredentials, configuration or env names root; remove it".into(),
        }));
    }
    if root::add_credentials(&tenant, &seen.sources, &mut variables)? == Root::ToGenerate {
        let (name, data) = (inputs.names.root_secret(), root::generate(copy)?);
        let message = format!("Stored the root credentials in Secret {name}");
        out.step(Action::CreateKeptSecret { name, role: "root", data }.with_event("RootCredentialsGenerated", message));
        return Ok(None);
    }
    if root::is_default(&variables) {
        // A tenant that was taken over with MinIO's built-in credentials may keep them.
        let had_them = copy.map_or_else(|| !record.renames_root(root::DEFAULT), root::is_default);
        let what = "root has MinIO's built-in credentials, which everyone knows; choose others";
        if spec.allow_default_root_credentials != Some(true) && !(had_them && record.inherited().is_some()) {
            let message = format!("{what}, or set spec.allowDefaultRootCredentials");
            return Err(Reason::InvalidRootCredentials.because(message));
        }
        out.report(Reason::DefaultRootCredentials.because(what));
    }
    Ok(Some(variables))
}

/// The value of [`AUTHORITIES`].
pub fn authorities(inputs: &Inputs<'_>) -> Result<Option<String>, Problem> {
    let mut pem = String::new();
    for (name, _) in inputs.spec.setting_secrets().iter().filter(|(_, key)| key.is_none()) {
        let secret = inputs.seen.sources.need_secret(name, "the caSecret that names it")?;
        pem += &tenantry_pki::bundle(&read_authorities(name, secret)?);
        if pem.len() > limits::AUTHORITY_BYTES {
            return Err(Reason::InvalidEnvironment.because(format!(
                "with Secret {name}, the providers' and targets' authorities take more than {} bytes; leave out the \
                 public ones, which the servers trust already",
                limits::AUTHORITY_BYTES
            )));
        }
    }
    Ok(Some(pem).filter(|pem| !pem.is_empty()))
}

/// The name of the environment copy with this content.
pub fn copy_name(inputs: &Inputs<'_>, record: &Record, environment: &StringMap) -> String {
    inputs.names.child(&format!("env-{}", tenantry_runtime::digest(&(&record.salt, environment))))
}

/// The variables that the operator adds, with the user's over them.
pub fn overlay(generated: &StringMap, variables: &StringMap) -> StringMap {
    generated.clone().into_iter().chain(variables.clone()).collect()
}
