use tenantry_minio::iam::{AccessKey, Limits, confining, unrestricted};

use super::{Item, Plan, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    item::require,
    policy::{Document, Scope},
    record::Entry,
    validate::Key,
};

/// MinIO's limit for the policy of a key.
const MAX_POLICY_BYTES: usize = 4096;

pub enum StoredKey {
    Key(AccessKey),
    /// The key is missing. These are the limits of the key that its Secret held before.
    Predecessor(Limits),
}

impl Item for Key {
    const KIND: Kind = Kind::AccessKey;
    type Found = StoredKey;

    fn references(&self) -> Vec<(Kind, &String)> {
        self.policy.iter().map(|name| (Kind::Policy, name)).collect()
    }

    fn exists(found: Option<&StoredKey>) -> bool {
        matches!(found, Some(StoredKey::Key(_)))
    }

    fn plan(&self, stored: Option<&StoredKey>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let (found, before) = match stored {
            Some(StoredKey::Key(key)) => (Some(key), Some(&key.limits)),
            Some(StoredKey::Predecessor(limits)) => (None, Some(limits)),
            None => (None, None),
        };
        situation.refuse_takeover(found.is_some())?;
        let in_place = found.filter(|key| key.parent == self.parent);
        if found.is_some() && in_place.is_none() && situation.entry.is_none() {
            return Err(situation.access_key_taken());
        }
        let parent = situation.record.get(Kind::User, &self.parent);
        let message = "its user is pending; see that entry's reason";
        require(parent.is_some_and(|user| user.applied.is_some()), Reason::DependencyPending, message)?;

        let mut plan = situation.claim(Self::KIND, found.is_some() && !self.generated);
        let document = self.limiting_document(situation);
        plan.obstacle = situation.tolerate(document.as_ref().map(drop).map_err(Problem::clone), in_place.is_some())?;
        let document = document.ok().flatten();

        // A limit that the Tenant does not set keeps its value, even when the key has to be recreated.
        let known = situation.entry.or(situation.predecessor.map(|(_, entry)| entry));
        let mut kept = before.or(known.and_then(|entry| entry.limits.as_ref())).cloned().unwrap_or_default();
        let guard = Document::parse(&unrestricted(), Scope::Identity).ok();
        let was_guarded =
            kept.policy.take_if(|it| guard.iter().any(|guard| guard.matches(it, Scope::Identity))).is_some();
        let last_name = known.and_then(|entry| entry.limited_by.clone());
        let is_forgotten = before.is_none() && kept.policy.is_none() && document.is_none() && last_name.is_some();
        let message = "the key is gone, and the policy that it had is not known; name one under policy";
        require(!is_forgotten, Reason::InvalidSetting, message)?;

        kept.expires = self.expires.or(kept.expires);
        kept.policy.take_if(|_| document.is_some());
        plan.entry.limited_by = match &document {
            Some(_) => self.policy.clone(),
            None => kept.policy.as_ref().map(|_| last_name.unwrap_or_default()),
        };
        plan.entry.limits = Some(kept.clone()).filter(|kept| *kept != Limits::default());
        plan.entry.expired = kept.expires.is_some_and(|expires| expires <= situation.now);

        let is_managed_expiry =
            kept.expires.is_some() && (self.expires.is_some() || was_guarded || !plan.entry.adopted);
        let document = document.or(guard.filter(|_| is_managed_expiry && kept.policy.is_none()));
        let limits = Limits { policy: document.as_ref().map(Document::to_json).or(kept.policy), ..kept };
        match in_place {
            Some(key) if plan.entry.expired && key.limits.expires == limits.expires => {}
            // Every update enables the key, so a disabled key is not updated until its policy is ready.
            Some(key) if !plan.entry.expired && !key.enabled && plan.obstacle.is_some() => {}
            Some(key) if !plan.entry.expired => plan.steps = self.updates(key, document.as_ref(), limits),
            _ => {
                // MinIO moves no key to another user, and sets no expiry in the past.
                plan.steps.extend(found.map(|_| Step::RemoveKey));
                if !plan.entry.expired {
                    let message = "MinIO makes no key for a disabled user; it is made once the user is enabled";
                    plan.obstacle =
                        situation.tolerate(require(self.parent_enabled, Reason::UserDisabled, message), true)?;
                    let (parent, credentials) = (self.parent.clone(), self.credentials.clone());
                    plan.steps.extend(self.parent_enabled.then_some(Step::CreateKey { parent, credentials, limits }));
                }
            }
        }
        Ok(plan)
    }

    fn warning(&self, entry: &Entry) -> Option<Problem> {
        entry
            .expired
            .then(|| Reason::Expired.because("its expiry has passed; set a later expiresAt, or remove the entry"))
    }
}

/// The document that limits a key to a policy.
pub fn limiting(policy: &Document) -> Result<Document, String> {
    let confined = confining(policy.to_json());
    match confined.to_string().len() {
        size if size > MAX_POLICY_BYTES => Err(format!("it takes {size} bytes, and MinIO allows {MAX_POLICY_BYTES}")),
        _ => Document::parse(&confined, Scope::Identity),
    }
}

impl Key {
    fn limiting_document(&self, situation: &Situation<'_>) -> Result<Option<Document>, Problem> {
        let Some(name) = &self.policy else { return Ok(None) };
        let document = match (situation.references.get(Kind::Policy, name)?, &self.document) {
            (_, Some(declared)) => Ok(declared.clone()),
            (stored, None) => Document::parse(stored.unwrap_or_default(), Scope::Identity),
        };
        document
            .and_then(|document| limiting(&document))
            .map(Some)
            .map_err(|error| Reason::InvalidPolicy.because(format!("policy {name} cannot limit a key: {error}")))
    }

    /// Every update states the policy, because MinIO erases one that is left out.
    fn updates(&self, key: &AccessKey, document: Option<&Document>, limits: Limits) -> Vec<Step> {
        let is_stored = |document: &Document| key.limits.policy.iter().any(|it| document.matches(it, Scope::Identity));
        let differences = [
            (key.secret_key != self.credentials.secret_key, "secret key"),
            (!document.is_none_or(is_stored), "policy"),
            (!key.enabled, "status"),
            (key.limits.expires != limits.expires, "expiry"),
        ];
        let update = |(_, what)| {
            // MinIO refuses an expiry that is near, even the present one, and that must not stop a rotation.
            let expires = limits.expires.filter(|_| what == "expiry");
            let limits = Limits { policy: limits.policy.clone(), expires };
            Step::UpdateKey { credentials: self.credentials.clone(), limits, what }
        };
        differences.into_iter().filter(|(differs, _)| *differs).map(update).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenantry_minio::{Credentials, Secret};

    use super::*;
    use crate::fixtures::Fixture;

    fn wanted() -> Key {
        Key {
            credentials: Credentials::new("key", "new secret"),
            parent: "alice".into(),
            parent_enabled: true,
            policy: None,
            document: None,
            expires: None,
            expired: false,
            generated: false,
        }
    }

    fn limits() -> Limits {
        Limits { policy: Some(json!({"made": "by hand"})), expires: "2030-01-01T00:00:00Z".parse().ok() }
    }

    fn stored(parent: &str) -> StoredKey {
        let key = AccessKey { parent: parent.into(), secret_key: Secret::new("old"), enabled: true, limits: limits() };
        StoredKey::Key(key)
    }

    fn creation() -> Step {
        Step::CreateKey { parent: "alice".into(), credentials: wanted().credentials, limits: limits() }
    }

    #[test]
    fn rotation_restates_the_policy_even_when_the_declared_one_is_unknown() {
        let limits = Limits { expires: None, ..limits() };
        let update = [Step::UpdateKey { credentials: wanted().credentials, limits, what: "secret key" }];
        for key in [wanted(), Key { policy: Some("typo".into()), ..wanted() }] {
            assert_eq!(Fixture::recorded(Entry::default()).plan(&key, Some(&stored("alice"))).unwrap().steps, update);
        }
    }

    #[test]
    fn a_key_that_moves_to_another_user_keeps_its_limits_across_a_crash() {
        let plan = Fixture::recorded(Entry::default()).plan(&wanted(), Some(&stored("bob"))).unwrap();
        assert_eq!(plan.steps, [Step::RemoveKey, creation()]);
        assert_eq!(Fixture::recorded(plan.entry).plan(&wanted(), None).unwrap().steps, [creation()]);
    }

    #[test]
    fn another_users_key_is_never_adopted() {
        assert_eq!(Fixture::new().plan(&wanted(), Some(&stored("bob"))).unwrap_err().reason, Reason::AccessKeyTaken);
    }

    #[test]
    fn a_key_whose_policy_is_unknown_is_not_made_without_it() {
        let key = Key { policy: Some("typo".into()), ..wanted() };
        assert_eq!(Fixture::recorded(Entry::default()).plan(&key, None).unwrap_err().reason, Reason::UnknownPolicy);
    }

    #[test]
    fn an_expired_key_is_removed_and_not_made_again() {
        let key = Key { expires: "2020-01-01T00:00:00Z".parse().ok(), expired: true, ..wanted() };
        let fixture = Fixture::recorded(Entry::default());
        assert_eq!(fixture.plan(&key, Some(&stored("alice"))).unwrap().steps, [Step::RemoveKey]);
        assert_eq!(fixture.plan(&key, None).unwrap().steps, []);
    }

    /// The entry that is recorded for a key which is in place with `limits`.
    fn seen(limits: Limits) -> Entry {
        let key =
            AccessKey { parent: "alice".into(), secret_key: wanted().credentials.secret_key, enabled: true, limits };
        Fixture::recorded(Entry::default()).plan(&wanted(), Some(&StoredKey::Key(key))).unwrap().entry
    }

    #[test]
    fn a_key_that_is_gone_comes_back_with_its_limits_or_not_at_all() {
        for fixture in [Fixture::recorded, Fixture::succeeding] {
            assert_eq!(fixture(seen(limits())).plan(&wanted(), None).unwrap().steps, [creation()]);
            let past = Limits { expires: "2020-01-01T00:00:00Z".parse().ok(), ..limits() };
            let plan = fixture(seen(past)).plan(&wanted(), None).unwrap();
            assert!(plan.steps.is_empty() && plan.entry.expired);
            let named = Entry { limited_by: Some("known".into()), ..Entry::default() };
            assert_eq!(fixture(named).plan(&wanted(), None).unwrap_err().reason, Reason::InvalidSetting);
        }
    }

    #[test]
    fn a_key_that_waits_for_its_user_has_its_limits_recorded() {
        let key = Key { parent_enabled: false, ..wanted() };
        let plan = Fixture::recorded(Entry::default()).plan(&key, Some(&stored("bob"))).unwrap();
        assert_eq!((plan.entry.limits, plan.obstacle.unwrap().reason), (Some(limits()), Reason::UserDisabled));
    }
}
