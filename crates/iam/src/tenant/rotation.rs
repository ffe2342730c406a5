//! Rotates generated users. The next user is made in MinIO first, then its Secret is written, and the old user ends
//! after the overlap. The next credentials derive from the present ones and root's, so a crash in between loses none.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenantry_api::{StringMap, iam::User, self_service::names::ROTATE};
use tenantry_minio::Credentials;
use tenantry_runtime::{Context, Doing, Error, Source};

use super::generate::{SECRET_KEY_LENGTH, derived_access_key, entries};
use crate::{
    Declarations, Kind, Record, Report, Sources,
    declarations::Entries,
    rotation::{Issue, MAX_KEYS, overlap},
    validate::{Reference, stored_credentials},
};

/// The annotation in which a Secret says when it was last rotated.
const ROTATED: &str = "tenantry.dev/rotated";

#[derive(Serialize, Deserialize)]
struct Rotated {
    version: u32,
    #[serde(flatten)]
    issue: Issue,
}

/// Credentials that the pass creates, and that their Secret does not hold yet.
pub struct Staged {
    pub secret: String,
    resource_version: String,
    data: StringMap,
    issue: Issue,
}

#[derive(Default)]
pub struct Rotations {
    pub staged: Vec<Staged>,
    /// When the next rotation is due.
    pub next: Option<Timestamp>,
}

/// The overlap of each generated user whose entry or Secret asks for rotation.
pub fn overlaps(entries: Entries<'_>, sources: &Sources) -> BTreeMap<String, Duration> {
    let is_annotated = |secret: &Source| [ROTATE, ROTATED].iter().any(|key| secret.annotations.contains_key(*key));
    let is_rotated = |user: &&User| {
        user.generate == Some(true)
            && user.access_keys.iter().all(Vec::is_empty)
            && sources
                .secret(&user.name)
                .is_ok_and(|it| it.made_for.is_some() && (user.rotation.is_some() || is_annotated(it)))
    };
    entries.users.iter().filter(is_rotated).map(|user| (user.name.clone(), overlap(user.rotation.as_ref()))).collect()
}

/// Puts the next credentials into `sources` where a rotation is due, and starts the overlap where one is done.
pub fn stage(
    declarations: &mut Declarations<'_>,
    sources: &mut Sources,
    record: &mut Record,
    root: &Credentials,
    now: Timestamp,
) -> Rotations {
    let mut rotations = Rotations::default();
    declarations.overlaps = overlaps(declarations.entries, sources);
    for user in declarations.entries.users.iter().filter(|user| declarations.overlaps.contains_key(&user.name)) {
        let reference = Reference { kind: Kind::User, name: &user.name, keys: user.keys.as_ref(), generate: true };
        let Ok(secret) = sources.secret(&user.name) else { continue };
        let annotation = |key| secret.annotations.get(key).map(String::as_str);
        let (request, rotated, rotation) = (annotation(ROTATE), annotation(ROTATED), user.rotation.as_ref());
        let Some(present) = stored_credentials(&reference, secret) else { continue };

        let issue = rotated.and_then(|text| serde_json::from_str::<Rotated>(text).ok()).map(|it| it.issue);
        let issue = issue.unwrap_or_else(|| Issue::new(None, secret.created_at.unwrap_or(now)));
        rotations.next = rotations.next.into_iter().chain(issue.next_rotation(rotation).filter(|at| *at > now)).min();
        let access_key = derived_access_key(record, &reference, &present.access_key);
        record.start_overlap(&user.name, &[&present.access_key, &access_key], now);

        let works = record.get(Kind::User, &present.access_key).is_some_and(|it| it.applied.is_some() && !it.partial);
        let has_room = record.users_of(&user.name).filter(|(name, _)| *name != access_key).count() < MAX_KEYS;
        if issue.is_due(rotation, request, now) && works && has_room && user.disabled != Some(true) {
            let derived = root.derive(&format!("{access_key}/{}", present.secret_key.expose()));
            let secret_key: String = derived.secret_key.expose().chars().take(SECRET_KEY_LENGTH).collect();
            let data = entries(&reference, &Credentials::new(access_key, secret_key));
            let (mut next, issue) = (secret.clone(), issue.next(request, now));
            next.data.extend(Source::from(data.clone()).data);
            let resource_version = next.resource_version.clone();
            rotations.staged.push(Staged { secret: user.name.clone(), resource_version, data, issue });
            sources.add_secret(&user.name, next);
        }
    }
    rotations
}

impl Staged {
    /// Whether the pass has made the next credentials work.
    pub fn works(&self, report: &Report) -> bool {
        report.outcomes.iter().any(|it| (it.kind, &it.label) == (Kind::User, &self.secret) && it.problem.is_none())
    }

    /// Writes them to the Secret, unless that has changed. The write starts the next pass.
    pub async fn publish(&self, cx: &Context) -> Result<(), Error> {
        let rotated = json!(Rotated { version: 1, issue: self.issue.clone() }).to_string();
        let metadata = json!({"resourceVersion": self.resource_version, "annotations": {ROTATED: rotated}});
        let patch = Patch::Merge(json!({"metadata": metadata, "stringData": self.data}));
        let params = PatchParams { field_manager: Some(cx.field_manager().into()), ..PatchParams::default() };
        let written = cx.api::<Secret>().patch_metadata(&self.secret, &params, &patch).await;
        cx.forget_secret(&self.secret);
        written.doing(|| format!("write the next credentials to Secret {}", self.secret)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        fixtures::spec,
        record::{Entry, Fingerprint},
    };

    fn staged(entry: &str, annotations: &[(&str, &str)], applied: bool) -> Vec<StringMap> {
        let spec = spec(&format!("users: [{{name: app, generate: true, {entry}}}]"));
        let reference = Reference { kind: Kind::User, name: "app", keys: None, generate: true };
        let secret = Source {
            made_for: Some("acme".into()),
            created_at: Some(Timestamp::UNIX_EPOCH),
            annotations: annotations.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            ..entries(&reference, &Credentials::new("OLD", "long enough")).into()
        };
        let (mut sources, mut record) = (Sources::default(), Record::default());
        sources.add_secret("app", secret);
        let applied = applied.then(|| Fingerprint::of(&0));
        record.insert(Kind::User, "OLD", Entry { secret: Some("app".into()), applied, ..Entry::default() });
        let (root, now) = (Credentials::new("root", "password"), Timestamp::from_second(100).unwrap());
        let rotations = stage(&mut Declarations::of(&spec), &mut sources, &mut record, &root, now);
        assert_eq!(record.get(Kind::User, "OLD").unwrap().replaced_at, None);
        rotations.staged.into_iter().map(|it| it.data).collect()
    }

    #[test]
    fn a_rotation_that_is_repeated_after_a_crash_stages_the_same_credentials() {
        let first = staged("rotation: {every: 1m}", &[], true);
        assert_ne!(first[0]["AWS_ACCESS_KEY_ID"], "OLD");
        assert_eq!(first, staged("", &[(ROTATE, "now")], true));
    }

    #[test]
    fn only_a_working_user_that_is_due_is_rotated() {
        for (entry, applied) in [
            ("rotation: {every: 2m}", true),
            ("rotation: {every: 1m}", false),
            ("rotation: {every: 1m}, disabled: true", true),
            ("rotation: {every: 1m}, accessKeys: [{name: k}]", true),
        ] {
            assert_eq!(staged(entry, &[], applied), [], "{entry}");
        }
    }
}
