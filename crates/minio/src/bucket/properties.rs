//! What holds for every setting's XML document, with no server.

use proptest::{
    collection::{btree_map, btree_set, vec},
    option,
    prelude::*,
    sample::{Index, select},
};

use super::*;

/// Markup, outer whitespace, words that mean something elsewhere in a document, and any character at all.
fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "false|true|Enabled|0|[ \t\r\n]{0,2}",
        "([ \t\r\n<>&'\"aé😀\u{85}\u{2028}\u{feff}]|&amp;|&#13;|\\]\\]>|<!--|</Rule>){1,5}",
        vec(any::<char>(), 0..6).prop_map(String::from_iter),
    ]
}

fn name() -> impl Strategy<Value = String> {
    text().prop_filter("a name is not empty", |name| !name.is_empty())
}

fn number() -> impl Strategy<Value = u32> {
    prop_oneof![0..3u32, any::<u32>()]
}

fn tag_set() -> impl Strategy<Value = Tags> {
    btree_map(name(), text(), 0..3)
}

prop_compose! {
    fn lifecycle_rule()(
        (id, prefix, tags) in (text(), text(), tag_set()),
        expire_days in option::of(number()),
        expire_delete_markers in any::<bool>(),
        noncurrent_expire_days in option::of(number()),
        transition in option::of((number(), name())),
    ) -> LifecycleRule {
        LifecycleRule {
            id, prefix, tags, expire_days, expire_delete_markers, noncurrent_expire_days, transition, foreign: false,
        }
    }
}

prop_compose! {
    fn notification()(
        (arn, prefix, suffix) in (text(), text(), text()),
        events in btree_set(text(), 0..3),
    ) -> Notification {
        Notification { arn, events, prefix, suffix }
    }
}

prop_compose! {
    fn replication_rule()(
        (id, priority, arn, prefix) in (text(), number(), text(), text()),
        (delete_markers, version_deletes, existing_objects) in any::<(bool, bool, bool)>(),
    ) -> ReplicationRule {
        let selection = Selection { prefix, delete_markers, version_deletes, existing_objects };
        ReplicationRule { id, priority, arn, selection, foreign: None }
    }
}

fn encryption() -> impl Strategy<Value = Encryption> {
    let kms = ("(arn:aws:kms:){0,2}", text()).prop_map(|(arn, key)| Encryption::kms(&(arn + &key)));
    prop_oneof![1 => select(vec![Encryption::None, Encryption::Aes256]), 4 => kms]
}

fn retention() -> impl Strategy<Value = Option<Retention>> {
    let mode = select(vec![RetentionMode::Governance, RetentionMode::Compliance]);
    let period = prop_oneof![number().prop_map(Period::Days), number().prop_map(Period::Years)];
    option::of((mode, period).prop_map(|(mode, period)| Retention { mode, period }))
}

fn document() -> impl Strategy<Value = String> {
    let element = prop_oneof![
        lifecycle_rule().prop_map(|rule| rule.write()),
        notification().prop_map(|notification| notification.write()),
        replication_rule().prop_map(|rule| rule.write()),
        encryption().prop_filter_map("it has a document", |encryption| encryption.write()),
        retention().prop_map(ObjectLock::write),
        any::<bool>().prop_map(Versioning::write),
    ];
    element.prop_map(|element| element.to_string())
}

fn through_text(element: Element) -> Element {
    Element::parse(element.to_string().as_bytes()).unwrap()
}

proptest! {
    #[test]
    fn a_lifecycle_rule_reads_back(rule in lifecycle_rule()) {
        prop_assert_eq!(LifecycleRule::read(through_text(rule.write())), rule);
    }

    #[test]
    fn tags_read_back(set in tag_set()) {
        prop_assert_eq!(tags::take(&mut through_text(Element::new("TagSet").with(tags::write(&set)))), set);
    }

    #[test]
    fn a_notification_reads_back(notification in notification()) {
        prop_assert_eq!(Notification::read(through_text(notification.write())), notification);
    }

    #[test]
    fn encryption_reads_back(encryption in encryption()) {
        prop_assert_eq!(Encryption::read(encryption.write().map(through_text).unwrap_or_default()), encryption);
    }

    #[test]
    fn retention_reads_back(retention in retention()) {
        let read = ObjectLock::read(through_text(ObjectLock::write(retention)));
        prop_assert_eq!(read, ObjectLock { enabled: true, retention });
    }

    #[test]
    fn versioning_reads_back_and_any_excluded_prefix_is_noticed(enabled: bool, excluded in option::of(name())) {
        let expected = match (enabled, &excluded) {
            (true, None) => Versioning::Enabled,
            (true, Some(_)) => Versioning::Partial,
            (false, _) => Versioning::Suspended,
        };
        let excluded = excluded.map(|prefix| Element::new("ExcludedPrefixes").field("Prefix", prefix));
        let document = Versioning::write(enabled).field("ExcludeFolders", false).with(excluded);
        prop_assert_eq!(Versioning::read(through_text(document)), expected);
    }

    #[test]
    fn a_replication_rule_reads_back(rule in replication_rule()) {
        prop_assert_eq!(ReplicationRule::read(through_text(rule.write()), ""), rule);
    }

    #[test]
    fn a_replication_rule_keeps_any_tag_it_was_given(rule in replication_rule(), key in name(), value in text()) {
        let tag = Element::new("Tag").field("Key", key).field("Value", value);
        let stored = rule.write().to_string().replace("</Filter>", &format!("{tag}</Filter>"));
        let read = ReplicationRule::read(Element::parse(stored.as_bytes()).unwrap(), "");
        prop_assert_eq!(read.write().to_string(), stored);
    }

    #[test]
    fn a_document_cut_short_is_refused(document in document(), end: Index) {
        prop_assert!(Element::parse(&document.as_bytes()[..end.index(document.len())]).is_err());
    }

    #[test]
    fn no_damage_makes_a_reader_panic(
        document in document(),
        damage in vec((any::<Index>(), "|<|&|&#x?[0-9]{1,9};|<!\\[CDATA\\[|<Days>-1</Days>|.", 0..2usize), 1..4),
    ) {
        // Damage inside a tag seldom gets past the parser, so it goes after one.
        let mut pieces: Vec<_> = document.split_inclusive('>').map(String::from).collect();
        for (place, junk, lost) in damage {
            let place = place.index(pieces.len());
            pieces.splice(place..place + lost, [junk]);
        }
        if let Ok(element) = Element::parse(pieces.concat().as_bytes()) {
            LifecycleRule::read(element.clone()).write();
            Notification::read(element.clone()).write();
            ReplicationRule::read(element.clone(), "").write();
            Encryption::read(element.clone()).write();
            ObjectLock::read(element.clone());
            Versioning::read(element);
        }
    }
}
