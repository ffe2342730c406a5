use tenantry_minio::iam::{AccessKey, Limits, confining};

use super::{Item, Plan, Situation, Step};
use crate::{
    Kind, Problem, Reason,
    item::require,
    policy::{Document, Scope},
    record::Entry,
    validate::Key,
};

pub enum StoredKey {
    Key(AccessKey),
    /// The key is missing, and the one that its Secret held before has these limits.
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

        let mut plan = situation.claim(Self::KIND, found.is_some());
        let document = self.limiting_document(situation);
        plan.obstacle = situation.tolerate(document.as_ref().map(drop).map_err(Problem::clone), in_place.is_some())?;
        let document = document.ok().flatten();

        // What the Tenant leaves open stays as it was, also when the key has to be made anew.
        let before = before.or(plan.entry.limits.as_ref()).cloned().unwrap_or_default();
        let limits = Limits {
            policy: document.as_ref().map(Document::to_json).or(before.policy),
            expires: self.expires.or(before.expires),
        };
        match in_place {
            Some(key) if self.expired && key.limits.expires == self.expires => {}
            Some(key) if !self.expired => plan.steps = self.updates(key, document.as_ref(), limits),
            _ => {
                // MinIO moves no key to another user, and sets no expiry in the past.
                plan.steps.extend(found.map(|_| Step::RemoveKey));
                plan.entry.limits = found.map(|key| key.limits.clone()).or(plan.entry.limits);
                if !self.expired {
                    let message = "MinIO makes no key for a disabled user; it is made once the user is enabled";
                    require(self.parent_enabled, Reason::UserDisabled, message)?;
                    let (parent, credentials) = (self.parent.clone(), self.credentials.clone());
                    plan.steps.push(Step::CreateKey { parent, credentials, limits });
                }
            }
        }
        if in_place.is_some() && !self.expired {
            plan.entry.limits = None;
        }
        Ok(plan)
    }

    fn warning(&self, _: &Entry) -> Option<Problem> {
        self.expired.then(|| Reason::Expired.because("expiresAt has passed; move it, or remove the entry"))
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
            .and_then(|document| Document::parse(&confining(document.to_json()), Scope::Identity))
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
    use crate::fixtures::Around;

    fn wanted() -> Key {
        Key {
            credentials: Credentials::new("key", "new secret"),
            parent: "alice".into(),
            parent_enabled: true,
            policy: None,
            document: None,
            expires: None,
            expired: false,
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
            assert_eq!(Around::recorded(Entry::default()).plan(&key, Some(&stored("alice"))).unwrap().steps, update);
        }
    }

    #[test]
    fn a_key_that_moves_to_another_user_keeps_its_limits_across_a_crash() {
        let plan = Around::recorded(Entry::default()).plan(&wanted(), Some(&stored("bob"))).unwrap();
        assert_eq!(plan.steps, [Step::RemoveKey, creation()]);
        assert_eq!(Around::recorded(plan.entry).plan(&wanted(), None).unwrap().steps, [creation()]);
    }

    #[test]
    fn another_users_key_is_never_adopted() {
        assert_eq!(Around::new().plan(&wanted(), Some(&stored("bob"))).unwrap_err().reason, Reason::AccessKeyTaken);
    }

    #[test]
    fn a_key_whose_policy_is_unknown_is_not_made_without_it() {
        let key = Key { policy: Some("typo".into()), ..wanted() };
        assert_eq!(Around::recorded(Entry::default()).plan(&key, None).unwrap_err().reason, Reason::UnknownPolicy);
    }

    #[test]
    fn an_expired_key_is_removed_and_not_made_again() {
        let key = Key { expires: "2020-01-01T00:00:00Z".parse().ok(), expired: true, ..wanted() };
        let around = Around::recorded(Entry::default());
        assert_eq!(around.plan(&key, Some(&stored("alice"))).unwrap().steps, [Step::RemoveKey]);
        assert_eq!(around.plan(&key, None).unwrap().steps, []);
    }
}
