use tenantry_minio::{StoredTier, TierCredentials};

use super::{Item, Plan, Situation, Step, step::address};
use crate::{Kind, Problem, Reason, item::require, record::Fingerprint, validate::Tier};

impl Item for Tier {
    const KIND: Kind = Kind::Tier;
    type Found = StoredTier;

    fn plan(&self, found: Option<&StoredTier>, situation: &Situation<'_>) -> Result<Plan, Problem> {
        let Self { tier, credentials } = self.clone();
        let mut plan = situation.claim(Self::KIND, found.is_some());
        let place = address(&tier.place);
        let sent = plan.entry.sent.get(&place).copied();
        let Some(found) = found else {
            // If this tier used the place before, the objects there are its own, and unreadable until it is back.
            plan.steps.push(Step::AddTier { tier, credentials, reclaim: sent.is_some() });
            return Ok(plan);
        };
        // MinIO would send new credentials to the address that it has.
        let message = format!(
            "MinIO has this tier at {}, and cannot move it, so it is left alone; declare it as it is, or use a new name",
            address(&found.tier.place)
        );
        require(found.tier.place == tier.place, Reason::TierMismatch, message)?;
        let options = [
            ("region", &tier.region, &found.tier.region),
            ("storageClass", &tier.storage_class, &found.tier.storage_class),
        ];
        let same = options.iter().try_for_each(|(field, wanted, stored)| {
            let message =
                format!("its {field} is {stored:?}, which MinIO cannot change; declare that, or omit {field}");
            require(wanted.is_empty() || wanted == stored, Reason::TierMismatch, message)
        });
        plan.obstacle = situation.tolerate(same, true)?;

        let has_other_key = matches!(&credentials, TierCredentials::Keys(keys) if keys.access_key != found.access_key);
        if has_other_key || sent != Some(Some(Fingerprint::of(&credentials))) {
            plan.entry.sent.insert(place, None);
            plan.steps.push(Step::SetTierCredentials { place: tier.place, credentials });
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use tenantry_minio::{Credentials, Remote, TierKind, TierPlace};

    use super::*;
    use crate::{fixtures::Fixture, record::Entry};

    fn wanted(url: &str, password: &str) -> Tier {
        let place =
            TierPlace { kind: TierKind::S3, endpoint: Remote::parse(url).ok(), bucket: "b".into(), prefix: "p".into() };
        let tier = tenantry_minio::Tier { place, region: String::new(), storage_class: String::new() };
        Tier { tier, credentials: TierCredentials::Keys(Credentials::new("key", password)) }
    }

    fn stored() -> StoredTier {
        StoredTier { tier: wanted("https://a", "").tier, access_key: "key".into() }
    }

    fn settled() -> Fixture {
        let plan = Fixture::new().plan(&wanted("https://a", "one"), None).unwrap();
        Fixture::recorded(Entry { sent: plan.steps.iter().filter_map(Step::sent).collect(), ..plan.entry })
    }

    #[test]
    fn credentials_never_go_to_another_address() {
        for (fixture, url) in [(Fixture::new(), "https://b"), (settled(), "https://b"), (settled(), "http://a")] {
            assert_eq!(fixture.plan(&wanted(url, "two"), Some(&stored())).unwrap_err().reason, Reason::TierMismatch);
        }
    }

    #[test]
    fn a_rotation_that_may_have_landed_is_not_forgotten() {
        assert_eq!(settled().plan(&wanted("https://a", "one"), Some(&stored())).unwrap().steps, []);
        let rotating = settled().plan(&wanted("https://a", "two"), Some(&stored())).unwrap();
        let back = Fixture::recorded(rotating.entry).plan(&wanted("https://a", "one"), Some(&stored())).unwrap();
        assert_eq!([rotating.steps.len(), back.steps.len()], [1, 1]);
    }

    #[test]
    fn only_a_place_that_the_tier_had_is_reclaimed() {
        let reclaims = |fixture: Fixture, url| {
            matches!(fixture.plan(&wanted(url, "one"), None).unwrap().steps[..], [Step::AddTier { reclaim: true, .. }])
        };
        assert!(reclaims(settled(), "https://a"));
        assert!(!reclaims(settled(), "https://b") && !reclaims(Fixture::recorded(Entry::default()), "https://a"));
    }

    #[test]
    fn a_region_that_cannot_change_does_not_stop_a_rotation() {
        let mut moved = wanted("https://a", "two");
        moved.tier.region = "eu".into();
        let plan = settled().plan(&moved, Some(&stored())).unwrap();
        assert_eq!((plan.steps.len(), plan.obstacle.unwrap().reason), (1, Reason::TierMismatch));
    }
}
