use std::net::Ipv4Addr;

use serde_json::Value;
use tenantry_api::{iam, names::is_dns_label, non_empty, quantity};
use tenantry_minio::bucket::{
    Encryption, Lifecycle, Notification, Notifications, Period, Retention, RetentionMode, Tags, Versioning,
};

use super::{lifecycle::days, lifecycle_rules};
use crate::{
    Problem, Reason,
    item::require,
    policy::{Document, Scope},
    server::Server,
};

#[derive(Clone, Default, Hash)]
pub struct Bucket {
    pub object_lock: Option<bool>,
    /// Only those declared, in the order in which they are applied.
    pub settings: Vec<Setting>,
}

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

impl Bucket {
    pub fn is_versioned(&self) -> bool {
        self.object_lock == Some(true) || self.settings.contains(&Setting::Versioning(Versioning::Enabled))
    }

    pub fn lifecycle(&self) -> Option<&Lifecycle> {
        self.settings.iter().find_map(|it| if let Setting::Lifecycle(rules) = it { Some(rules) } else { None })
    }
}

impl Setting {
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
}

fn invalid(message: impl Into<String>) -> Problem {
    Reason::InvalidSetting.because(message)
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

/// `is_appended` says that a policy gives `Append` on it, and `is_closed` that an entry of its name has `anonymous: None`.
pub fn bucket(entry: &iam::Bucket, server: &Server, is_appended: bool, is_closed: bool) -> Result<Bucket, Problem> {
    check_name(&entry.name)?;
    let settings = [
        entry.encryption.as_ref().map(|it| encryption(it, server).map(Setting::Encryption)),
        entry.versioning.map(|it| versioning(it, entry, is_appended).map(Setting::Versioning)),
        entry.retention.as_ref().map(|it| retention(it).map(Setting::Retention)),
        entry.quota.as_ref().map(|it| {
            let bytes = quantity::bytes(it).filter(|bytes| i64::try_from(*bytes).is_ok()).map(Setting::Quota);
            bytes.ok_or_else(|| invalid(format!("quota {:?} is not a size; write it as 100Gi, or 0 for none", it.0)))
        }),
        entry
            .lifecycle
            .as_deref()
            .map(|it| lifecycle_rules(it, server).into_iter().collect::<Result<_, _>>().map(Setting::Lifecycle)),
        entry.tags.clone().map(|it| Ok(Setting::Tags(it))),
        (entry.notifications.as_ref()).map(|all| {
            all.iter().map(|it| notification(it, server)).collect::<Result<_, _>>().map(Setting::Notifications)
        }),
        anonymous_access(entry).transpose().map(|access| access.map(|it| Setting::Policy(it.filter(|_| !is_closed)))),
    ];
    Ok(Bucket { object_lock: entry.object_lock, settings: settings.into_iter().flatten().collect::<Result<_, _>>()? })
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

fn notification(entry: &iam::Notification, server: &Server) -> Result<Notification, Problem> {
    let arn = &entry.arn;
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

#[cfg(test)]
mod tests {
    use super::*;

    fn check(yaml: &str) -> Result<Bucket, Problem> {
        bucket(&serde_saphyr::from_str(&format!("{{name: logs, {yaml}}}")).unwrap(), &Server::default(), true, false)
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
        assert_eq!(check("region: eu").unwrap().settings, []);
        let cleared = check("encryption: {}, retention: {}, lifecycle: [], tags: {}, notifications: [], policy: {}");
        assert_eq!(
            cleared.unwrap().settings,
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
            ("notifications: [{arn: hook, events: [x]}]", "not a notification target"),
            ("notifications: [{arn: 'arn:minio:sqs::a:webhook', events: []}]", "no events"),
            ("anonymous: None, policy: {}", "keep one"),
            ("policy: {Statement: {Effect: Allow, Action: 's3:*', Resource: '*'}}", "needs a Principal"),
        ] {
            let message = check(yaml).err().unwrap().message;
            assert!(message.contains(expected), "{yaml}: {message}");
        }
    }
}
