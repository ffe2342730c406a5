//! Carries out a step.

use tenantry_minio::{
    Client, Error,
    bucket::{Contents, ReplicationRule},
};

use crate::plan::Step;

pub async fn apply(client: &Client, name: &str, step: &Step) -> Result<(), Error> {
    match step {
        Step::PutPolicy(document) => client.put_policy(name, document).await,
        Step::RemovePolicy => client.remove_policy(name).await,

        Step::CreateGroup => client.create_group(name).await,
        Step::EnableGroup => client.enable_group(name).await,
        Step::RemoveGroup => client.remove_group(name).await,

        Step::CreateUser { credentials, enabled }
        | Step::SetPassword { credentials, enabled }
        | Step::SetStatus { credentials, enabled } => client.put_user(credentials, *enabled).await,
        Step::SetPolicies(holder, policies) => client.set_policies(*holder, name, policies).await,
        Step::SetPoliciesWhileDisabled(policies) => client.set_disabled_users_policies(name, policies).await,
        Step::Join(group) => client.join_group(group, name).await,
        Step::Leave(group) => client.leave_group(group, name).await,
        Step::DisableUser => client.disable_user(name).await,
        Step::RemoveUser => match client.remove_user(name).await {
            // The name has passed to an access key, so the user is gone.
            Err(error) if error.code() == Some("XMinioIAMActionNotAllowed") => Ok(()),
            other => other,
        },

        Step::CreateKey { parent, credentials, limits } => client.create_access_key(parent, credentials, limits).await,
        Step::UpdateKey { credentials, limits, .. } => client.update_access_key(credentials, limits).await,
        Step::DisableKey(policy) => client.disable_access_key(name, policy.as_ref()).await,
        Step::RemoveKey => client.remove_access_key(name).await,

        Step::Bind { holder, dn, policies } => client.attach_ldap_policies(*holder, dn, policies).await,
        Step::Unbind { holder, dn, policies } => client.detach_ldap_policies(*holder, dn, policies).await,

        Step::CreateBucket { object_lock } => client.create_bucket(name, *object_lock).await,
        Step::Set(setting) => setting.write(client, name).await,
        // MinIO refuses force on a bucket with object lock even when it is empty, so force comes second.
        Step::RemoveBucket(contents) => match client.remove_bucket(name, Contents::Keep).await {
            Err(error) if error.code() == Some("BucketNotEmpty") && *contents == Contents::Destroy => {
                client.remove_bucket(name, Contents::Destroy).await
            }
            other => other,
        },

        Step::AddTier { tier, credentials, reclaim } => client.add_tier(name, tier, credentials, *reclaim).await,
        Step::SetTierCredentials { credentials, .. } => client.set_tier_credentials(name, credentials).await,
        Step::RemoveTier => client.remove_tier(name).await,

        Step::SetRules(rules) => client.set_replication_rules(name, rules).await,
        Step::Connect { arn, destination, credentials, rules, .. } => {
            let arn = match arn {
                Some(arn) => arn.clone(),
                None => client.put_target(name, None, destination, credentials).await?,
            };
            let mut all = client.replication_rules(name).await?;
            all.retain(|stored| rules.iter().all(|rule| rule.id != stored.id));
            all.extend(rules.iter().map(|rule| ReplicationRule { arn: arn.clone(), ..rule.clone() }));
            client.set_replication_rules(name, &all).await
        }
        Step::SetTargetCredentials { arn, destination, credentials, .. } => {
            client.put_target(name, Some(arn), destination, credentials).await.map(drop)
        }
        Step::RemoveTarget(arn) => client.remove_target(name, arn).await,
    }
}
