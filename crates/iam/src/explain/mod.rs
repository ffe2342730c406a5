//! Says what an error from MinIO means for an item, and what to do about it.

pub mod sites;

use tenantry_minio::Error;

use crate::{Kind, Problem, Reason, plan::Step};

/// `step` is the write that failed, or `None` for a read.
pub fn explain(kind: Kind, name: &str, step: Option<&Step>, error: &Error) -> Problem {
    let mut text = error.to_string();
    // MinIO quotes access keys in some messages.
    let parent = if let Some(Step::CreateKey { parent, .. }) = step { Some(parent.as_str()) } else { None };
    for access_key in
        kind.has_credentials().then_some(name).into_iter().chain(parent).chain(step.and_then(Step::remote_access_key))
    {
        text = text.replace(access_key, "***");
    }
    // Root is denied nothing, so this is the account of an ExternalTenant, unless another site has answered.
    if error.code() == Some("AccessDenied") && step.and_then(Step::remote_access_key).is_none() {
        let remedy = "give the account in credentialsSecret the policy that the manual lists";
        return Reason::Refused.because(format!("cannot {}: {}; {remedy}", action(step), text.trim_end_matches('.')));
    }
    let Some(step) = step else { return Reason::ServerError.because(format!("cannot read it: {text}")) };
    if let Some(problem) = obstacle(step, error.code().unwrap_or_default()).or_else(|| sites::explain(step, error)) {
        return problem;
    }
    let action = action(Some(step));
    match remedy(step, error) {
        Some((reason, remedy)) => reason.because(format!("cannot {action}: {text}; {remedy}")),
        None => Reason::ServerError.because(format!("cannot {action}: {text}")),
    }
}

fn action(step: Option<&Step>) -> String {
    match step.map(Step::part) {
        None => "read it".into(),
        Some(None) => "create or remove it".into(),
        Some(Some(part)) => format!("set its {part}"),
    }
}

/// Explains the refusals whose meaning is known, so that MinIO's own message need not be quoted.
fn obstacle(step: &Step, code: &str) -> Option<Problem> {
    Some(match (step, code) {
        (Step::RemovePolicy, "XMinioIAMPolicyInUse") => policy_in_use(),
        (Step::RemoveGroup, "XMinioAdminGroupNotEmpty") => Reason::GroupInUse.because(
            "its entry was removed, but it has members whose groups the Tenant does not manage; it is deleted once \
             they leave (see mc admin group info)",
        ),
        (Step::RemoveBucket(_), "BucketNotEmpty") => Reason::BucketNotEmpty
            .because("its entry was removed under DeleteIfEmpty; it is deleted once it holds no object or version"),
        (Step::RemoveBucket(_), "MethodNotAllowed") => Reason::BucketProtected.because(
            "its entry was removed, but object lock or replication protects its objects; it is deleted once it is empty",
        ),
        (Step::Bind { .. }, "XMinioAdminNoSuchUser" | "XMinioAdminNoSuchGroup") => Reason::NotInDirectory
            .because("MinIO does not find this name under its LDAP search bases; correct it, or add the entry there"),
        (Step::CreateKey { .. }, "XMinioIAMServiceAccountNotAllowed" | "XMinioInvalidIAMCredentials") => {
            Reason::AccessKeyTaken.because("its access key belongs to another account in MinIO; choose another")
        }
        _ => return None,
    })
}

pub fn policy_in_use() -> Problem {
    Reason::PolicyInUse.because(
        "its entry was removed, but it is attached to a user or group whose policies the Tenant does not manage; it is \
         deleted once detached (see mc admin policy entities)",
    )
}

/// Returns the reason and what the user should do, or `None` if the fault is the server's.
fn remedy(step: &Step, error: &Error) -> Option<(Reason, &'static str)> {
    let Error::Refused { status, code, message } = error else { return None };
    Some(match step {
        // MinIO answers this one with 500.
        Step::CreateKey { .. } | Step::UpdateKey { .. } if message.contains("expiration") => {
            (Reason::InvalidSetting, "set expiresAt between 15 minutes and 365 days from now")
        }
        _ if *status >= 500 && *status != 501 || error.is_outage() => return None,
        Step::PutPolicy(_) => (Reason::InvalidPolicy, "correct the document"),
        Step::Set(setting) => setting.remedy(code),
        _ => (Reason::Refused, "correct the entry"),
    })
}

#[cfg(test)]
mod tests {
    use tenantry_minio::Credentials;

    use super::*;

    #[test]
    fn no_access_key_is_quoted() {
        let credentials = Credentials::new("the-key", "long enough");
        let step = Step::CreateKey { parent: "the-user".into(), credentials, limits: Default::default() };
        let error = Error::Refused { status: 404, code: "X".into(), message: "the-user lacks the-key".into() };
        let problem = explain(Kind::AccessKey, "the-key", Some(&step), &error);
        assert!(problem.message.contains("*** lacks ***"), "{problem}");
    }
}
