use tenantry_minio::iam::{Holder, Names};

use super::{Item, Plan, Situation, Step, user::ADMINISTRATOR_POLICY};
use crate::{Kind, Problem, Reason, record::Entry, validate::Binding};

/// The policies that MinIO holds for a distinguished name.
#[derive(Clone)]
pub struct Mapping {
    pub holder: Holder,
    /// The distinguished name, as MinIO spells it.
    pub dn: String,
    pub policies: Names,
}

impl Mapping {
    /// The step that detaches every policy except those that are `kept`.
    pub fn unbind(&self, kept: &Names) -> Step {
        Step::Unbind { holder: self.holder, dn: self.dn.clone(), policies: &self.policies - kept }
    }
}

impl Item for Binding {
    const KIND: Kind = Kind::LdapBinding;
    type Found = Mapping;

    fn references(&self) -> Vec<(Kind, &String)> {
        self.policies.iter().map(|name| (Kind::Policy, name)).collect()
    }

    fn plan(&self, found: Option<&Mapping>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let mut plan = situation.claim(Self::KIND, found.is_some());
        plan.entry.secret = self.from_secret.as_ref().map(|_| situation.label.into());
        // A name that a binding has restricted never becomes an administrator.
        plan.entry.administrator =
            self.from_secret.is_some() && situation.entry.is_none_or(|entry| entry.administrator);
        if let Some(login) = self.from_secret.as_ref().filter(|_| plan.entry.administrator) {
            let is_inherited = situation.record.inherited.iter().any(|it| it.holds(situation.label, login));
            plan.entry.creating = found.is_none() && situation.entry.map_or(!is_inherited, |entry| entry.creating);
            let policies = [ADMINISTRATOR_POLICY.into()].into();
            let bind = Step::Bind { holder: self.holder, dn: self.dn.clone(), policies };
            plan.steps.extend(plan.entry.creating.then_some(bind));
            return Ok(plan);
        }
        let none = Names::new();
        let held = found.map_or(&none, |mapping| &mapping.policies);
        if self.policies != *held {
            situation.references.require(Kind::Policy, &self.policies)?;
        }
        // Attaching comes first, since a policy may deny.
        if !self.policies.is_subset(held) {
            plan.steps.push(Step::Bind { holder: self.holder, dn: self.dn.clone(), policies: &self.policies - held });
        }
        if !held.is_subset(&self.policies) {
            plan.steps.extend(found.map(|mapping| mapping.unbind(&self.policies)));
        }
        Ok(plan)
    }

    fn warning(&self, entry: &Entry) -> Option<Problem> {
        entry.administrator.then(|| {
            Reason::Administrator.because(
                "a directory's user that is declared under users gets consoleAdmin once, and its policies are not \
                 managed; declare it under ldapBindings to say what it may do",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use tenantry_minio::Credentials;

    use super::*;
    use crate::{
        Record, Sources,
        fixtures::spec,
        plan::References,
        server::Server,
        validate::{console_credentials, validate},
    };

    #[test]
    fn a_directory_user_in_upstreams_form_becomes_an_administrator_once_at_most() {
        let (spec, mut sources) = (spec("users: [{name: ada}]"), Sources::default());
        let login = Credentials::new("cn=ada,dc=example", "");
        let keys = [("CONSOLE_ACCESS_KEY".into(), login.access_key), ("CONSOLE_SECRET_KEY".into(), String::new())];
        sources.add_secret("ada", tenantry_api::StringMap::from(keys).into());
        let steps = |record: &Record, entry: Option<Entry>| {
            let server = Server { has_ldap: true, ..Server::default() };
            let desired =
                validate(&crate::Declarations::of(&spec), &sources, &server, record, jiff::Timestamp::UNIX_EPOCH);
            assert!(desired.users.is_empty());
            let (entry, references) = (entry.as_ref(), &References::default());
            let situation = Situation {
                is_new: false,
                label: "ada",
                entry,
                predecessor: None,
                unchanged: false,
                references,
                record,
                now: jiff::Timestamp::UNIX_EPOCH,
            };
            desired.bindings[0].wanted.as_ref().unwrap().plan(None, &situation).unwrap().steps.len()
        };
        let (mut record, granted) = (Record::default(), Entry { administrator: true, ..Entry::default() });
        assert_eq!(steps(&record, None), 1);
        assert_eq!(steps(&record, Some(Entry { creating: true, ..granted.clone() })), 1, "after a crash");
        assert_eq!(steps(&record, Some(granted)), 0, "detached by hand");
        assert_eq!(steps(&record, Some(Entry::default())), 0, "restricted before");
        let declarations = crate::Declarations::of(&spec);
        record.inherit(&declarations);
        record.inherited.as_mut().unwrap().follow(declarations.entries, |secret| console_credentials(secret, &sources));
        assert_eq!(steps(&record, None), 0, "taken over");
    }
}
