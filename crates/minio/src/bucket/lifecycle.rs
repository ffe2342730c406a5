use std::collections::BTreeSet;

use super::{Tags, tags};
use crate::{Client, Error, xml::Element};

/// The order of rules has no meaning.
pub type Lifecycle = BTreeSet<LifecycleRule>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LifecycleRule {
    pub id: String,
    pub prefix: String,
    pub tags: Tags,
    pub expire_days: Option<u32>,
    pub expire_delete_markers: bool,
    pub noncurrent_expire_days: Option<u32>,
    /// Days, and the tier's name.
    pub transition: Option<(u32, String)>,
    /// The stored rule is disabled, or says more than these fields can. It is never written.
    pub foreign: bool,
}

impl LifecycleRule {
    pub(super) fn read(mut rule: Element) -> Self {
        let mut filter = rule.take(&["Filter"]).unwrap_or_default();
        let mut all = filter.take(&["And"]).unwrap_or_default();
        // The XML can have the prefix in any of three places.
        let prefix = [&mut rule, &mut filter, &mut all].map(|parent| parent.take_text(&["Prefix"])).concat();
        let tier = rule.take_text(&["Transition", "StorageClass"]);
        let transition_days = rule.take_value(&["Transition", "Days"]).unwrap_or(0);
        let enabled = rule.take_text(&["Status"]) == "Enabled";
        Self {
            id: rule.take_text(&["ID"]),
            prefix,
            tags: tags::take(&mut filter).into_iter().chain(tags::take(&mut all)).collect(),
            expire_days: rule.take_value(&["Expiration", "Days"]),
            expire_delete_markers: rule.take_value(&["Expiration", "ExpiredObjectDeleteMarker"]).unwrap_or(false),
            noncurrent_expire_days: rule.take_value(&["NoncurrentVersionExpiration", "NoncurrentDays"]),
            transition: (!tier.is_empty()).then_some((transition_days, tier)),
            foreign: !enabled || [rule, filter, all].iter().any(Element::has_content),
        }
    }

    pub(super) fn write(&self) -> Element {
        let prefix = Some(&self.prefix).filter(|prefix| !prefix.is_empty());
        let terms = |name| Element::new(name).optional("Prefix", prefix).with(tags::write(&self.tags));
        // MinIO wants `And` around several terms, and refuses it around one.
        let several = usize::from(prefix.is_some()) + self.tags.len() > 1;
        let filter = if several { Element::new("Filter").with([terms("And")]) } else { terms("Filter") };
        let expiration = Element::new("Expiration")
            .optional("Days", self.expire_days)
            .optional("ExpiredObjectDeleteMarker", self.expire_delete_markers.then_some(true));
        let noncurrent =
            Element::new("NoncurrentVersionExpiration").optional("NoncurrentDays", self.noncurrent_expire_days);
        let transition = (self.transition.iter())
            .map(|(days, tier)| Element::new("Transition").field("Days", days).field("StorageClass", tier));
        Element::new("Rule")
            .field("ID", &self.id)
            .field("Status", "Enabled")
            .with([filter])
            .with([expiration, noncurrent].into_iter().filter(Element::has_content))
            .with(transition)
    }
}

impl Client {
    pub async fn bucket_lifecycle(&self, bucket: &str) -> Result<Lifecycle, Error> {
        let mut document = self.setting(bucket, "lifecycle", "NoSuchLifecycleConfiguration").await?;
        Ok(document.take_all("Rule").into_iter().map(LifecycleRule::read).collect())
    }

    /// Every tier that the bucket's rules name, also in what [`LifecycleRule`] cannot say.
    pub async fn bucket_tiers(&self, bucket: &str) -> Result<BTreeSet<String>, Error> {
        let mut document = self.setting(bucket, "lifecycle", "NoSuchLifecycleConfiguration").await?;
        let tiers = |mut rule: Element| {
            ["Transition", "NoncurrentVersionTransition"].map(|action| rule.take_text(&[action, "StorageClass"]))
        };
        Ok(document.take_all("Rule").into_iter().flat_map(tiers).filter(|tier| !tier.is_empty()).collect())
    }

    pub async fn set_bucket_lifecycle(&self, bucket: &str, rules: &Lifecycle) -> Result<(), Error> {
        let document = Element::new("LifecycleConfiguration").with(rules.iter().map(LifecycleRule::write));
        self.set(bucket, "lifecycle", (!rules.is_empty()).then_some(document)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &str) -> LifecycleRule {
        let rule = format!("<Rule><ID>a</ID><Status>Enabled</Status>{body}</Rule>");
        LifecycleRule::read(Element::parse(rule.as_bytes()).unwrap())
    }

    #[test]
    fn every_spelling_of_a_filter_reads_the_same() {
        for none in ["<Filter/>", "<Prefix/>", "<Filter><Prefix></Prefix></Filter>"] {
            assert_eq!(read(none), read(""));
        }
        assert_eq!(read("<Prefix>a/</Prefix>"), read("<Filter><Prefix>a/</Prefix></Filter>"));
        assert_ne!(read("<Prefix>a/</Prefix>"), read("<Prefix>a/ </Prefix>"));
    }

    #[test]
    fn a_rule_that_says_more_is_foreign() {
        assert!(
            !read("<Expiration><Days>1</Days><ExpiredObjectAllVersions>false</ExpiredObjectAllVersions></Expiration>")
                .foreign
        );
        assert!(
            read("<Expiration><Days>1</Days><ExpiredObjectAllVersions>true</ExpiredObjectAllVersions></Expiration>")
                .foreign
        );
        assert!(read("<Filter><And><ObjectSizeLessThan>9</ObjectSizeLessThan></And></Filter>").foreign);
    }

    #[test]
    fn a_transition_round_trips() {
        let rule = LifecycleRule { id: "a".into(), transition: Some((0, "COLD".into())), ..LifecycleRule::default() };
        assert_eq!(LifecycleRule::read(rule.write()), rule);
    }
}
