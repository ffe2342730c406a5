use std::collections::BTreeSet;

use crate::{Client, Error, error::NO_SUCH_BUCKET, xml::Element};

pub type Notifications = BTreeSet<Notification>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Notification {
    /// The target's ARN. MinIO fills in an empty region with its own.
    pub arn: String,
    pub events: BTreeSet<String>,
    pub prefix: String,
    pub suffix: String,
}

impl Notification {
    pub(super) fn read(mut queue: Element) -> Self {
        let events = queue.take_all("Event").into_iter().map(|event| event.text).collect();
        let mut notification = Self { arn: queue.take_text(&["Queue"]), events, ..Self::default() };
        for mut rule in queue.take(&["Filter", "S3Key"]).unwrap_or_default().take_all("FilterRule") {
            let is_prefix = rule.take_text(&["Name"]) == "prefix";
            *if is_prefix { &mut notification.prefix } else { &mut notification.suffix } = rule.take_text(&["Value"]);
        }
        notification
    }

    pub(super) fn write(&self) -> Element {
        let rules = [("prefix", &self.prefix), ("suffix", &self.suffix)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| Element::new("FilterRule").field("Name", name).field("Value", value));
        let queue = Element::new("QueueConfiguration")
            .field("Queue", &self.arn)
            .with([Element::new("Filter").with([Element::new("S3Key").with(rules)])]);
        self.events.iter().fold(queue, |queue, event| queue.field("Event", event))
    }
}

impl Client {
    pub async fn bucket_notifications(&self, bucket: &str) -> Result<Notifications, Error> {
        let mut document = self.setting(bucket, "notification", NO_SUCH_BUCKET).await?;
        Ok(document.take_all("QueueConfiguration").into_iter().map(Notification::read).collect())
    }

    pub async fn set_bucket_notifications(&self, bucket: &str, notifications: &Notifications) -> Result<(), Error> {
        let document = Element::new("NotificationConfiguration").with(notifications.iter().map(Notification::write));
        self.set(bucket, "notification", Some(document)).await
    }
}
