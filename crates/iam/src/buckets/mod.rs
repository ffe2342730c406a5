//! Buckets and their settings: how each one is validated, read, compared, written and imported.

mod lifecycle;

use std::net::Ipv4Addr;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use lifecycle::days;
pub use lifecycle::lifecycle_rules;
use serde_json::Value;
use tenantry_api::{iam, names::is_dns_label, non_empty, quantity};
use tenantry_minio::{
    Client, Error,
    bucket::{
        Encryption, Lifecycle, LifecycleRule, Notification, Notifications, ObjectLock, Period, Retention,
        RetentionMode, Tags, Versioning,
    },
};

use crate::{
    Problem, Reason,
    item::require,
    policy::{Document, Scope},
    server::Server,
};

#[derive(Clone, Default, Hash)]
pub struct Bucket {
    pub object_lock: Option<bool>,
    /// Only the declared settings, in the order in which they are applied.
    pub settings: Vec<Setting>,
}

/// The value of one setting. The record's fingerprints depend on the order of the variants, so add a new one last.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Setting {
    Encryption(Encryption),
    Versioning(Versioning),
    Retention(Option<Retention>),
    /// Bytes, or 0 for no limit.
    Quota(u64),
    Lifecycle(Lifecycle),
    Tags(Tags),
    Notifications(Notifications),
    /// `None` is private.
    Policy(Option<Document>),
}

/// The parts of a bucket in MinIO that its entry declares.
#[derive(Default)]
pub struct StoredBucket {
    pub object_lock: bool,
    /// The settings other than the policy.
    pub settings: Vec<Setting>,
    pub policy: Option<Value>,
}

impl Bucket {
    pub fn is_versioned(&self) -> bool {
        self.object_lock == Some(true) || self.settings.contains(&Setting::Versioning(Versioning::Enabled))
    }

    pub fn lifecycle(&self) -> Option<&Lifecycle> {
        self.settings.iter().find_map(|it| if let Setting::Lifecycle(rules) = it { Some(rules) } else { None })
    }
}

impl Setting {
    /// What status and Events call the setting.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Encryption(_) => "encryption",
            Self::Versioning(_) => "versioning",
            Self::Retention(_) => "retention",
            Self::Quota(_) => "quota",
            Self::Lifecycle(_) => "lifecycle",
            Self::Tags(_) => "tags",
            Self::Notifications(_) => "notifications",
            Self::Policy(_) => "anonymous access policy",
        }
    }

    pub async fn write(&self, client: &Client, bucket: &str) -> Result<(), Error> {
        match self {
            Self::Encryption(encryption) => client.set_bucket_encryption(bucket, encryption).await,
            Self::Versioning(state) => client.set_bucket_versioning(bucket, *state == Versioning::Enabled).await,
            Self::Retention(retention) => client.set_bucket_retention(bucket, *retention).await,
            Self::Quota(bytes) => client.set_bucket_quota(bucket, *bytes).await,
            Self::Lifecycle(rules) => client.set_bucket_lifecycle(bucket, rules).await,
            Self::Tags(tags) => client.set_bucket_tags(bucket, tags).await,
            Self::Notifications(all) => client.set_bucket_notifications(bucket, all).await,
            Self::Policy(it) => client.set_bucket_policy(bucket, it.as_ref().map(Document::to_json).as_ref()).await,
        }
    }

    /// Whether this value has to be written to bucket `name`. `stored` is `None` if the bucket is about to be created.
    pub fn is_due(&self, name: &str, stored: Option<&StoredBucket>, has_object_lock: bool) -> bool {
        match (self, stored) {
            (Self::Retention(_), _) if !has_object_lock => false,
            (Self::Policy(None), _) => stored.is_some_and(|bucket| bucket.policy.is_some()),
            (Self::Policy(Some(document)), Some(bucket)) => {
                !bucket.policy.iter().any(|stored| document.matches(stored, Scope::Bucket(name)))
            }
            (Self::Versioning(Versioning::Enabled), None) => !has_object_lock,
            (_, None) if self.is_cleared() => false,
            _ => stored.is_none_or(|bucket| !bucket.settings.contains(self)),
        }
    }

    /// Whether this is the value that a new bucket has.
    fn is_cleared(&self) -> bool {
        match self {
            Self::Lifecycle(rules) => rules.is_empty(),
            Self::Tags(tags) => tags.is_empty(),
            Self::Notifications(all) => all.is_empty(),
            other => matches!(other, Self::Encryption(Encryption::None) | Self::Retention(None) | Self::Quota(0)),
        }
    }

    /// Whether writing this value lets MinIO do something that no later write can undo.
    pub fn is_irreversible(&self) -> bool {
        match self {
            Self::Lifecycle(rules) => !rules.is_empty(),
            Self::Versioning(state) => *state != Versioning::Enabled,
            Self::Retention(retention) => retention.is_some(),
            _ => false,
        }
    }

    /// What the user should do when MinIO refuses this value with the error `code`.
    pub fn remedy(&self, code: &str) -> (Reason, &'static str) {
        let remedy = match self {
            Self::Policy(_) => return (Reason::InvalidPolicy, "correct the document"),
            Self::Notifications(_) => {
                "each target must be configured (notificationTargets, or MINIO_NOTIFY_*), and each event known and named once for a target"
            }
            Self::Encryption(_) => "the KMS must hold the key",
            Self::Lifecycle(_) if code == "InvalidStorageClass" => "declare the tier under tiers, or correct its name",
            _ => "correct that setting",
        };
        (Reason::InvalidSetting, remedy)
    }
}

/// `is_appended` says that a policy gives `Append` on the bucket, `is_closed` that some entry gives it `anonymous:
/// None`.
pub fn validate(entry: &iam::Bucket, server: &Server, is_appended: bool, is_closed: bool) -> Result<Bucket, Problem> {
    check_name(&entry.name)?;
    let notifications = |all: &[_]| all.iter().map(|it| notification(it, server)).collect::<Result<_, _>>();
    let settings = [
        entry.encryption.as_ref().map(|it| encryption(it, server).map(Setting::Encryption)),
        entry.versioning.map(|it| versioning(it, entry, is_appended).map(Setting::Versioning)),
        entry.retention.as_ref().map(|it| retention(it).map(Setting::Retention)),
        entry.quota.as_ref().map(|it| quota(it).map(Setting::Quota)),
        entry.lifecycle.as_deref().map(|it| Result::from_iter(lifecycle_rules(it, server)).map(Setting::Lifecycle)),
        entry.tags.clone().map(|it| Ok(Setting::Tags(it))),
        entry.notifications.as_deref().map(|all| notifications(all).map(Setting::Notifications)),
        anonymous_access(entry).transpose().map(|access| access.map(|it| Setting::Policy(it.filter(|_| !is_closed)))),
    ];
    Ok(Bucket { object_lock: entry.object_lock, settings: settings.into_iter().flatten().collect::<Result<_, _>>()? })
}

/// Reads the settings that are `wanted`, and no others. Object lock is read if it is declared, or retention is. Of a
/// bucket that `is_new`, only what was written is read.
pub async fn read(client: &Client, name: &str, wanted: &Bucket, is_new: bool) -> Result<StoredBucket, Error> {
    let retains = wanted.settings.iter().any(|it| matches!(it, Setting::Retention(_)));
    let needs_lock = retains || wanted.object_lock.is_some();
    let lock = if needs_lock { client.bucket_object_lock(name).await? } else { ObjectLock::default() };
    let mut bucket = StoredBucket { object_lock: lock.enabled, ..StoredBucket::default() };
    for setting in &wanted.settings {
        bucket.settings.push(match setting {
            Setting::Policy(None) if is_new => continue,
            _ if is_new && setting.is_cleared() => setting.clone(),
            Setting::Encryption(_) => Setting::Encryption(client.bucket_encryption(name).await?),
            Setting::Versioning(_) => Setting::Versioning(client.bucket_versioning(name).await?),
            Setting::Retention(_) => Setting::Retention(lock.retention),
            Setting::Quota(_) => Setting::Quota(client.bucket_quota(name).await?),
            Setting::Lifecycle(_) => Setting::Lifecycle(client.bucket_lifecycle(name).await?),
            Setting::Tags(_) => Setting::Tags(client.bucket_tags(name).await?),
            Setting::Notifications(_) => Setting::Notifications(client.bucket_notifications(name).await?),
            Setting::Policy(_) => {
                bucket.policy = client.bucket_policy(name).await?;
                continue;
            }
        });
    }
    Ok(bucket)
}

/// Describes a bucket in MinIO as an entry of a Tenant. Also returns the names of the settings that an entry cannot
/// state exactly. The entry omits those, so the controller leaves them alone.
pub async fn import(client: &Client, name: &str) -> Result<(iam::Bucket, Vec<&'static str>), Error> {
    let mut entry = iam::Bucket { name: name.into(), ..iam::Bucket::default() };
    let mut omitted = Vec::new();

    let lock = client.bucket_object_lock(name).await?;
    entry.object_lock = lock.enabled.then_some(true);
    entry.retention = lock.retention.and_then(retention_entry);
    omitted.extend((lock.retention.is_some() && entry.retention.is_none()).then_some("retention"));
    match client.bucket_versioning(name).await? {
        Versioning::Off => {}
        Versioning::Enabled => entry.versioning = Some(iam::Versioning::Enabled),
        Versioning::Suspended => entry.versioning = Some(iam::Versioning::Suspended),
        Versioning::Partial => omitted.push("versioning"),
    }
    entry.quota = Some(client.bucket_quota(name).await?).filter(|bytes| *bytes > 0).map(quota_entry);
    match client.bucket_lifecycle(name).await?.into_iter().map(lifecycle_entry).collect::<Option<Vec<_>>>() {
        Some(rules) => entry.lifecycle = Some(rules).filter(|rules| !rules.is_empty()),
        None => omitted.push("lifecycle"),
    }
    entry.tags = Some(client.bucket_tags(name).await?).filter(|tags| !tags.is_empty());
    entry.encryption = encryption_entry(client.bucket_encryption(name).await?);
    let notifications: Vec<_> = client.bucket_notifications(name).await?.into_iter().map(notification_entry).collect();
    entry.notifications = Some(notifications).filter(|all| !all.is_empty());
    match client.bucket_policy(name).await? {
        None => {}
        Some(stored) if Document::download(name).matches(&stored, Scope::Bucket(name)) => {
            entry.anonymous = Some(iam::Anonymous::Download);
        }
        Some(stored) if Document::parse(&stored, Scope::Bucket(name)).is_ok() => {
            entry.policy = Some(iam::PolicyDocument(stored));
        }
        Some(_) => omitted.push("policy"),
    }
    Ok((entry, omitted))
}

pub fn check_name(name: &str) -> Result<(), Problem> {
    require(
        (3..=63).contains(&name.len()) && name.split('.').all(is_dns_label),
        Reason::InvalidName,
        format!(
            "{name:?} is not a valid bucket name; use 3 to 63 of a-z, 0-9, '-' and '.', with a letter or digit at each \
             end and beside each dot"
        ),
    )?;
    require(
        name != "minio" && name.parse::<Ipv4Addr>().is_err(),
        Reason::InvalidName,
        format!("bucket name {name} is reserved, as are minio and all IP addresses; choose another"),
    )
}

fn encryption(entry: &iam::Encryption, server: &Server) -> Result<Encryption, Problem> {
    let wanted = match (entry.algorithm, non_empty(&entry.key_id)) {
        (None, None) => return Ok(Encryption::None),
        (Some(iam::EncryptionAlgorithm::Aes256), None) => Encryption::Aes256,
        (Some(iam::EncryptionAlgorithm::Kms), Some(key)) => Encryption::kms(key),
        _ => return Err(invalid("encryption takes algorithm AES256 alone, or algorithm aws:kms with a keyId")),
    };
    let message = "encryption needs a KMS, and MinIO reports none; configure one (MINIO_KMS_*), or remove encryption";
    require(server.has_kms, Reason::KmsNotConfigured, message).map(|()| wanted)
}

fn versioning(wanted: iam::Versioning, entry: &iam::Bucket, is_appended: bool) -> Result<Versioning, Problem> {
    match wanted {
        iam::Versioning::Enabled => Ok(Versioning::Enabled),
        iam::Versioning::Suspended if entry.object_lock == Some(true) => {
            Err(invalid("objectLock needs versioning; remove versioning: Suspended"))
        }
        iam::Versioning::Suspended if is_appended => {
            Err(invalid("a policy gives Append on it, which needs versioning; remove that, or versioning: Suspended"))
        }
        iam::Versioning::Suspended => Ok(Versioning::Suspended),
    }
}

fn retention(entry: &iam::Retention) -> Result<Option<Retention>, Problem> {
    let (mode, count) = match (entry.mode, entry.days) {
        (None, None) => return Ok(None),
        (Some(iam::RetentionMode::Governance), Some(count)) => (RetentionMode::Governance, count),
        (Some(iam::RetentionMode::Compliance), Some(count)) => (RetentionMode::Compliance, count),
        _ => return Err(invalid("retention needs both mode and days; write {} to clear it")),
    };
    let days = days(count, 1..=36_500).map_err(|fault| invalid(format!("retention {fault}")))?;
    Ok(Some(Retention { mode, period: Period::Days(days) }))
}

pub fn quota(size: &Quantity) -> Result<u64, Problem> {
    let bytes = quantity::bytes(size).filter(|bytes| i64::try_from(*bytes).is_ok());
    bytes.ok_or_else(|| invalid(format!("quota {:?} is not a size; write it as 100Gi, or 0 for none", size.0)))
}

fn notification(entry: &iam::Notification, server: &Server) -> Result<Notification, Problem> {
    let arn = &match (tenantry_api::non_empty(&entry.target), entry.arn.as_str()) {
        (Some(name), "") => target_arn(name, server)?,
        (None, arn) if !arn.is_empty() => arn.into(),
        _ => return Err(invalid("give each notification either a target or an arn".to_owned())),
    };
    let ["arn", "minio", "sqs", region, id, target] = arn.split(':').collect::<Vec<_>>()[..] else {
        return Err(invalid(format!("{arn:?} is not a notification target; write it as arn:minio:sqs::NAME:webhook")));
    };
    require(
        !entry.events.is_empty(),
        Reason::InvalidSetting,
        format!("the notification to {arn} has no events; add one, such as s3:ObjectCreated:*"),
    )?;
    // MinIO reports every target in its own region, and refuses another only if it has one.
    let region = if region.is_empty() || server.region.is_empty() { &server.region } else { region };
    Ok(Notification {
        arn: format!("arn:minio:sqs:{region}:{id}:{target}"),
        events: entry.events.iter().cloned().collect(),
        prefix: entry.prefix.clone().unwrap_or_default(),
        suffix: entry.suffix.clone().unwrap_or_default(),
    })
}

fn target_arn(name: &str, server: &Server) -> Result<String, Problem> {
    let id = tenantry_api::settings::minio_name(name);
    let kinds = server.targets.as_ref().map(|all| Vec::from_iter(all.iter().filter(|it| it.0 == id).map(|it| &*it.1)));
    match kinds.as_deref().unwrap_or(&["webhook"]) {
        [kind] => Ok(format!("arn:minio:sqs::{id}:{kind}")),
        [] => Err(Reason::UnknownTarget.because(format!(
            "the servers have no notification target {name:?}; add it to the Tenant's notificationTargets, or wait until \
             they have restarted with it"
        ))),
        _ => Err(invalid(format!("several notification targets are called {name:?}; write the arn of one"))),
    }
}

/// The bucket policy, if the entry states one. The inner `None` is private.
pub fn anonymous_access(entry: &iam::Bucket) -> Result<Option<Option<Document>>, Problem> {
    let is_empty = |document: &Value| match document {
        Value::String(text) => matches!(text.trim(), "" | "{}"),
        other => other.as_object().is_some_and(|fields| fields.is_empty()),
    };
    let document = match (entry.anonymous, &entry.policy) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(invalid("anonymous and policy both set the bucket's policy; keep one")),
        (Some(iam::Anonymous::None), None) => None,
        (Some(iam::Anonymous::Download), None) => Some(Document::download(&entry.name)),
        (None, Some(policy)) if is_empty(&policy.0) => None,
        (None, Some(policy)) => Some(
            Document::parse(&policy.0, Scope::Bucket(&entry.name))
                .map_err(|error| Reason::InvalidPolicy.because(format!("policy: {error}")))?,
        ),
    };
    Ok(Some(document))
}

fn invalid(message: impl Into<String>) -> Problem {
    Reason::InvalidSetting.because(message)
}

/// Uses the largest unit that loses no byte.
fn quota_entry(bytes: u64) -> Quantity {
    let units = [(50, "Pi"), (40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")];
    let (bits, unit) = units.into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits).unwrap_or((0, ""));
    Quantity(format!("{}{unit}", bytes >> bits))
}

fn retention_entry(Retention { mode, period }: Retention) -> Option<iam::Retention> {
    let Period::Days(days) = period else { return None };
    let mode = match mode {
        RetentionMode::Governance => iam::RetentionMode::Governance,
        RetentionMode::Compliance => iam::RetentionMode::Compliance,
    };
    Some(iam::Retention { mode: Some(mode), days: Some(days.try_into().ok()?) })
}

fn text(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn lifecycle_entry(rule: LifecycleRule) -> Option<iam::LifecycleRule> {
    let days = |count: Option<u32>| count.map(i32::try_from).transpose().ok();
    let transition = match rule.transition {
        Some((count, tier)) => Some(iam::Transition { days: count.try_into().ok()?, tier }),
        None => None,
    };
    let entry = iam::LifecycleRule {
        id: Some(text(rule.id)?),
        prefix: text(rule.prefix),
        tags: Some(rule.tags).filter(|tags| !tags.is_empty()),
        expire_days: days(rule.expire_days)?,
        noncurrent_expire_days: days(rule.noncurrent_expire_days)?,
        expire_delete_markers: rule.expire_delete_markers.then_some(true),
        transition,
    };
    (!rule.foreign).then_some(entry)
}

fn encryption_entry(encryption: Encryption) -> Option<iam::Encryption> {
    let (algorithm, key_id) = match encryption {
        Encryption::None => return None,
        Encryption::Aes256 => (iam::EncryptionAlgorithm::Aes256, None),
        Encryption::Kms { key } => (iam::EncryptionAlgorithm::Kms, Some(key)),
    };
    Some(iam::Encryption { algorithm: Some(algorithm), key_id })
}

fn notification_entry(Notification { arn, events, prefix, suffix }: Notification) -> iam::Notification {
    iam::Notification {
        target: None,
        arn,
        events: events.into_iter().collect(),
        prefix: text(prefix),
        suffix: text(suffix),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(yaml: &str) -> Result<Vec<Setting>, Problem> {
        validate(&serde_saphyr::from_str(&format!("{{name: logs, {yaml}}}")).unwrap(), &Server::default(), true, false)
            .map(|it| it.settings)
    }

    #[test]
    fn names_follow_s3() {
        for name in ["abc", "a.b-c", "1.2.3", &"a".repeat(63)] {
            assert_eq!(check_name(name), Ok(()));
        }
        for name in ["", "ab", "Logs", "a_b", "a..b", "a.-b", "-ab", "ab.", "a/b", "a*b", "minio", "10.0.0.1"] {
            assert_eq!(check_name(name).unwrap_err().reason, Reason::InvalidName, "{name}");
        }
    }

    #[test]
    fn omitted_is_unmanaged_and_empty_is_cleared() {
        assert_eq!(check("region: eu").unwrap(), []);
        let cleared = check("encryption: {}, retention: {}, lifecycle: [], tags: {}, notifications: [], policy: {}");
        assert_eq!(
            cleared.unwrap(),
            [
                Setting::Encryption(Encryption::None),
                Setting::Retention(None),
                Setting::Lifecycle(Lifecycle::new()),
                Setting::Tags(Tags::new()),
                Setting::Notifications(Notifications::new()),
                Setting::Policy(None),
            ]
        );
    }

    #[test]
    fn a_setting_that_cannot_work_names_itself() {
        for (yaml, expected) in [
            ("quota: 10GB", "quota \"10GB\""),
            ("retention: {days: 3}", "both mode and days"),
            ("objectLock: true, versioning: Suspended", "remove versioning"),
            ("encryption: {algorithm: 'aws:kms'}", "with a keyId"),
            ("lifecycle: [{prefix: a}]", "rule-1 does nothing"),
            ("lifecycle: [{expireDays: 0}]", "use 1 to"),
            ("retention: {mode: Compliance, days: 36501}", "use 1 to 36500"),
            ("quota: 8Ei", "not a size"),
            ("versioning: Suspended", "gives Append"),
            ("lifecycle: [{id: rule-2, expireDays: 1}, {expireDays: 2}]", "id of another"),
            ("lifecycle: [{expireDays: 1, expireDeleteMarkers: true}]", "rule of its own"),
            ("notifications: [{events: [x]}]", "either a target or an arn"),
            ("notifications: [{target: a, arn: b, events: [x]}]", "either a target or an arn"),
            ("notifications: [{arn: hook, events: [x]}]", "not a notification target"),
            ("notifications: [{arn: 'arn:minio:sqs::a:webhook', events: []}]", "no events"),
            ("anonymous: None, policy: {}", "keep one"),
            ("policy: {Statement: {Effect: Allow, Action: 's3:*', Resource: '*'}}", "needs a Principal"),
        ] {
            let message = check(yaml).err().unwrap().message;
            assert!(message.contains(expected), "{yaml}: {message}");
        }
    }

    #[test]
    fn a_quota_is_never_rounded() {
        assert_eq!([5 << 30, 1536 << 20, 1000].map(|bytes| quota_entry(bytes).0), ["5Gi", "1536Mi", "1000"]);
    }

    #[test]
    fn what_an_entry_would_state_differently_is_left_out() {
        let plain = LifecycleRule { id: "a".into(), expire_days: Some(1), ..LifecycleRule::default() };
        assert!(lifecycle_entry(plain.clone()).is_some());
        assert_eq!(lifecycle_entry(LifecycleRule { foreign: true, ..plain }), None);
        assert_eq!(retention_entry(Retention { mode: RetentionMode::Compliance, period: Period::Years(1) }), None);
    }
}
