//! Describes what was made by hand in MinIO as entries of a Tenant. The entries go through a dry run of the controller,
//! and each one for which it would change anything is left out.

use std::collections::{BTreeMap, BTreeSet};

use tenantry_api::{
    StringMap, TenantSpec,
    binding::PARENT_PREFIX,
    iam,
    names::Names,
    self_service::names::{CLAIM_TAG, is_reserved},
};
use tenantry_minio::{Credentials, iam::Holder};
use tenantry_runtime::{Connection, Context, digest};

use super::{
    Supplied,
    forecast::{dry_run_spec, load_record, read},
    offline::secret_data,
};
use crate::{Declarations, Interrupted, Kind, Record, Report, Verb, buckets, concurrent::each, dn, validate::BUILT_IN};

#[derive(Default)]
pub struct Import {
    /// Only the lists of policies, groups, users, LDAP bindings and buckets are filled, with the new entries.
    pub entries: TenantSpec,
    /// The content of the Secrets that those name.
    pub secrets: BTreeMap<String, StringMap>,
    /// What was left out, and why.
    pub omissions: Vec<String>,
}

/// The items that the context's Tenant neither declares nor manages.
pub async fn import(cx: &Context, connection: &Connection) -> Result<Import, Interrupted> {
    let record = load_record(cx, connection).await?;
    let mut import = Import::default();
    import.gather(cx, connection, &record).await?;
    loop {
        let secrets: Supplied = import.secrets.iter().map(|(name, data)| (name.clone(), data.clone().into())).collect();
        let (sources, _) = read(cx, &import.entries, &record, &secrets, &Supplied::new()).await?;
        let report = dry_run_spec(cx, connection, &import.entries, &sources, record.clone()).await?;
        if !import.leave_out_what_would_change(&report) {
            return Ok(import);
        }
    }
}

impl Import {
    async fn gather(&mut self, cx: &Context, connection: &Connection, record: &Record) -> Result<(), Interrupted> {
        let (client, declarations) = (&connection.client, Declarations::of(&cx.tenant.spec));
        let is_new = |kind: Kind, name: &str| {
            record.get(kind, name).is_none() && (kind.has_credentials() || !declarations.declares(kind, name))
        };
        let failed = Interrupted::Server;
        client.await_iam().await.map_err(Interrupted::Loading)?;
        let mut inventory = client.inventory().await.map_err(failed)?;
        inventory.users.retain(|name, _| !name.starts_with(PARENT_PREFIX) && !is_reserved(name));
        inventory.policies.retain(|name, _| !name.starts_with(PARENT_PREFIX) && !is_reserved(name));
        let mut export = client.export_iam().await.map_err(failed)?;
        export.access_keys.retain(|key, _| is_new(Kind::AccessKey, key));

        for (name, document) in inventory.policies {
            if is_new(Kind::Policy, &name) && !BUILT_IN.contains(&name.as_str()) {
                let document = Some(iam::PolicyDocument(document));
                self.entries.policies.push(iam::Policy { name, document, ..Default::default() });
            }
        }
        for name in inventory.groups.into_iter().filter(|name| is_new(Kind::Group, name)) {
            let policies = export.mappings.get(&(Holder::Group, name.clone())).into_iter().flatten().cloned().collect();
            self.entries.groups.push(iam::Group { name, policies: Some(policies), ..Default::default() });
        }

        let users = Vec::from_iter(inventory.users.into_iter().filter(|(name, _)| is_new(Kind::User, name)));
        let found = each(&users, |(name, _)| client.user(name)).await.map_err(failed)?;
        for ((access_key, secret_key), user) in users.into_iter().zip(found) {
            let Some(user) = user else { continue };
            let credentials = Credentials { access_key, secret_key };
            let stem = Names::of(&cx.tenant).child(&format!("user-{}", slug(&credentials.access_key)));
            let name = self.add_secret(cx, &declarations, &stem, &credentials).await?;
            let mut keys = Vec::new();
            for (access_key, key) in export.access_keys.extract_if(.., |_, key| key.parent == credentials.access_key) {
                let stem = format!("{name}-key-{}", short_digest(&access_key));
                let credentials = Credentials { access_key, secret_key: key.secret_key };
                let name = self.add_secret(cx, &declarations, &stem, &credentials).await?;
                keys.push(iam::AccessKey { name, ..Default::default() });
            }
            self.entries.users.push(iam::User {
                name,
                policies: Some(user.policies.into_iter().collect()),
                groups: Some(Vec::from_iter(user.groups)).filter(|groups| !groups.is_empty()),
                disabled: (!user.enabled).then_some(true),
                access_keys: Some(keys).filter(|keys| !keys.is_empty()),
                ..Default::default()
            });
        }
        let metrics = cx.secret(&Names::of(&cx.tenant).metrics_secret()).await?;
        export.access_keys.retain(|key, _| metrics.as_ref().and_then(|it| it.text("accessKey")) != Some(key));
        if !export.access_keys.is_empty() {
            let count = export.access_keys.len();
            self.omissions.push(format!("access keys of root, of LDAP users or of users declared already: {count}"));
        }

        for ((holder, name), policies) in export.mappings.into_iter().filter(|_| connection.info.services.has_ldap()) {
            if !policies.is_empty() && is_new(Kind::LdapBinding, &dn::label(holder, &name)) {
                let (user, group) = if holder == Holder::User { (Some(name), None) } else { (None, Some(name)) };
                let policies = policies.into_iter().collect();
                self.entries.ldap_bindings.push(iam::LdapBinding { user, group, policies, ..Default::default() });
            }
        }

        let mut names = Vec::from_iter(client.buckets().await.map_err(failed)?);
        names.retain(|name| is_new(Kind::Bucket, name));
        for (bucket, omitted) in each(&names, |name| buckets::import(client, name)).await.map_err(failed)? {
            if bucket.tags.iter().any(|tags| tags.contains_key(CLAIM_TAG)) {
                self.omissions.push(format!("Bucket {}: it was made for a BucketClaim", bucket.name));
                continue;
            }
            let why = |setting| format!("the {setting} of Bucket {}: a Tenant cannot state it exactly", bucket.name);
            self.omissions.extend(omitted.into_iter().map(why));
            self.entries.buckets.push(bucket);
        }
        Ok(())
    }

    /// Adds a Secret and returns its name. It avoids the name of a Secret with other content, which would mean another
    /// user.
    async fn add_secret(
        &mut self,
        cx: &Context,
        declarations: &Declarations<'_>,
        stem: &str,
        credentials: &Credentials,
    ) -> Result<String, Interrupted> {
        let (data, mut name, mut number) = (secret_data(credentials), stem.to_owned(), 1);
        loop {
            let stored = cx.secret(&name).await?;
            let differs = stored.is_some_and(|it| data.iter().any(|(key, value)| it.text(key) != Some(value)));
            let is_declared = [Kind::User, Kind::AccessKey].into_iter().any(|kind| declarations.declares(kind, &name));
            if !differs && !is_declared && !self.secrets.contains_key(&name) {
                self.secrets.insert(name.clone(), data);
                return Ok(name);
            }
            number += 1;
            name = format!("{stem}-{number}");
        }
    }

    /// Returns whether it left anything out.
    fn leave_out_what_would_change(&mut self, report: &Report) -> bool {
        let entries = &mut self.entries;
        // A disabled user's password cannot be tried, so the controller writes it, and it is the same.
        let is_idle = |change: &&crate::Change| {
            change.parts == BTreeSet::from(["password"])
                && entries.users.iter().any(|user| user.name == change.label && user.disabled == Some(true))
        };
        let writes =
            report.changes.iter().filter(|it| matches!(it.verb, Verb::Created | Verb::Updated) && !is_idle(it));
        let why = |it: &crate::Change| {
            format!("declaring it would change its {}", Vec::from_iter(it.parts.clone()).join(", "))
        };
        let mut faults = Vec::from_iter(writes.map(|it| (it.kind, &it.label, why(it))));
        // An entry that only waits for another is checked again once that other has been left out.
        let pending = report.outcomes.iter().filter_map(|it| Some((it, it.problem.as_ref()?)));
        let pending = pending.filter(|(_, problem)| problem.reason != crate::Reason::DependencyPending);
        faults.extend(pending.map(|(it, problem)| (it.kind, &it.label, problem.message.clone())));

        let before = entries.clone();
        for (kind, label, why) in faults {
            let bare = iam::Bucket { name: label.clone(), ..Default::default() };
            let mut what = format!("{kind} {label}");
            match kind {
                Kind::Policy => entries.policies.retain(|it| it.name != *label),
                Kind::Group => entries.groups.retain(|it| it.name != *label),
                Kind::User => entries.users.retain(|it| it.name != *label),
                Kind::AccessKey => {
                    let lists = entries.users.iter_mut().filter_map(|user| user.access_keys.as_mut());
                    lists.for_each(|keys| keys.retain(|it| it.name != *label));
                }
                Kind::LdapBinding => entries
                    .ldap_bindings
                    .retain(|it| dn::subjects(it).all(|(holder, name)| dn::label(holder, name) != *label)),
                _ if entries.buckets.contains(&bare) => entries.buckets.retain(|it| *it != bare),
                _ => {
                    entries.buckets.iter_mut().filter(|it| it.name == *label).for_each(|it| *it = bare.clone());
                    what = format!("the settings of {what}");
                }
            }
            self.omissions.push(format!("{what}: {why}"));
        }
        let declarations = Declarations::of(entries);
        self.secrets
            .retain(|name, _| declarations.declares(Kind::User, name) || declarations.declares(Kind::AccessKey, name));
        *entries != before
    }
}

fn short_digest(text: &str) -> String {
    digest(&text).chars().take(8).collect()
}

/// A user's name as part of a Secret's.
fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let plain: String = Vec::from_iter(words).join("-").to_ascii_lowercase().chars().take(60).collect();
    match plain.trim_end_matches('-') {
        "" => short_digest(name),
        plain => plain.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_user_gives_a_name_that_a_secret_can_have() {
        assert_eq!(["alice", "Ada.Lovelace@example.com", "_x_"].map(slug), ["alice", "ada-lovelace-example-com", "x"]);
        assert_eq!(slug("山田太郎").len(), 8);
    }
}
