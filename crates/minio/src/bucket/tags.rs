use std::collections::BTreeMap;

use crate::{Client, Error, xml::Element};

pub type Tags = BTreeMap<String, String>;

pub(super) fn write(tags: &Tags) -> impl Iterator<Item = Element> {
    tags.iter().map(|(key, value)| Element::new("Tag").field("Key", key).field("Value", value))
}

pub(super) fn take(parent: &mut Element) -> Tags {
    parent.take_all("Tag").into_iter().map(|mut tag| (tag.take_text(&["Key"]), tag.take_text(&["Value"]))).collect()
}

impl Client {
    pub async fn bucket_tags(&self, bucket: &str) -> Result<Tags, Error> {
        let mut document = self.setting(bucket, "tagging", "NoSuchTagSet").await?;
        Ok(take(&mut document.take(&["TagSet"]).unwrap_or_default()))
    }

    pub async fn set_bucket_tags(&self, bucket: &str, tags: &Tags) -> Result<(), Error> {
        let document = Element::new("Tagging").with([Element::new("TagSet").with(write(tags))]);
        self.set(bucket, "tagging", (!tags.is_empty()).then_some(document)).await
    }
}
