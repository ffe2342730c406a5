//! What one team cannot do to another.

use tenantry_api::self_service::names;
use tenantry_e2e::{Mc, Story, Team, Value, json, wait};

use super::{ACCESS, CLAIM, access_to, amend};

/// Two teams on one Tenant. Each has a bucket with an object `hello`, and its key in Secret `s3`.
pub struct Neighbours {
    story: Story,
    pub owner: Team,
    rival: Team,
    /// The owner's bucket and key.
    theirs: (String, Mc),
    /// The rival's bucket and key.
    own: (String, Mc),
}

/// A status without its times, and with `name` taken out of it.
fn anonymous(mut status: Value, name: &str) -> String {
    status["conditions"][0]["lastTransitionTime"].take();
    status.to_string().replace(name, "NAME")
}

impl Neighbours {
    /// The claims are `<x>/b-c` and `<x>-b/c`.
    pub fn whose_names_collide(story: &Story) -> Self {
        let owner = story.team();
        let rival = story.team_in(Story::begin_in(format!("{}-b", owner.namespace)));
        let [theirs, own] = [(&owner, "b-c"), (&rival, "c")].map(|(team, claim)| {
            let (bucket, key) = (team.bound(claim, json!({"secretName": "s3"})), story.user_from(team, "s3"));
            assert!(key.can_store(&bucket));
            (bucket, key)
        });
        assert_ne!(theirs.0, own.0);
        assert_eq!(theirs.0.rsplit_once('-').unwrap().0, own.0.rsplit_once('-').unwrap().0);
        Self { story: story.clone(), owner, rival, theirs, own }
    }

    #[track_caller]
    fn assert_out_of_reach(key: &Mc, bucket: &str) {
        for command in ["mc ls s3/BUCKET", "mc cat s3/BUCKET/hello", "mc -q cp /tmp/hello s3/BUCKET/planted"] {
            assert!(key.is_denied(&command.replace("BUCKET", bucket)), "{command} was not denied for {bucket}");
        }
    }

    pub fn cannot_use_or_reconfigure_each_others_buckets(&self) {
        for ((own, key), (other, _)) in [(&self.own, &self.theirs), (&self.theirs, &self.own)] {
            assert_eq!(key.buckets(), [own.as_str()]);
            Self::assert_out_of_reach(key, other);
        }
        let ((own, key), theirs) = (&self.own, &self.theirs.0);
        assert!(key.is_denied(&format!("mc rm s3/{theirs}/hello")) && key.is_denied("mc ls s3/declared"));
        for command in [
            "mc rb s3/BUCKET",
            "mc version enable s3/BUCKET",
            "mc anonymous set public s3/BUCKET",
            "mc tag set s3/BUCKET owner=me",
            "mc ilm rule add --expire-days 1 s3/BUCKET",
            "mc quota clear s3/BUCKET",
        ] {
            assert!(key.is_denied(&command.replace("BUCKET", theirs)), "{command} was not denied");
            // `mc rb` refuses a bucket that it finds objects in before it asks the server.
            let is_checked_by_mc = command.starts_with("mc rb");
            assert!(is_checked_by_mc || key.is_denied(&command.replace("BUCKET", own)), "{command} on its own bucket");
        }
    }

    pub fn cannot_make_buckets_keys_or_users(&self) {
        let (key, name) = (&self.own.1, &self.rival.secret("s3")["AWS_ACCESS_KEY_ID"]);
        for command in [
            "mc mb s3/another",
            "mc admin user list s3",
            "mc admin user add s3 another of-my-own-choice",
            &format!("mc admin policy attach s3 readwrite --user {name}"),
            // MinIO allows these two unless a policy denies them.
            &format!("mc admin user svcacct add s3 {name}"),
            &format!("mc admin user add s3 {name} of-my-own-choice"),
        ] {
            assert!(key.is_denied(command), "{command} was not denied");
        }
    }

    pub fn cannot_grant_themselves_consent(&self) {
        let (tenant, owner, own) = (&self.story.namespace, &self.owner.namespace, &self.rival.namespace);
        for command in [
            format!("--namespace {tenant} annotate tenant acme by=rival"),
            format!("--namespace {owner} annotate bucketclaim b-c by=rival"),
            format!("--namespace {owner} get secret s3"),
            format!("label namespace {own} by=rival"),
        ] {
            let refusal = self.rival.user().kubectl(&command.split(' ').collect::<Vec<_>>(), b"").unwrap_err();
            assert!(refusal.contains("Forbidden"), "{refusal}");
        }
    }

    pub fn get_nothing_through_a_prefix(&self) {
        let (rival, own, theirs) = (&self.rival, &self.own.0, &self.theirs.0);
        let grant = |prefix: &str| json!({"claim": "c", "access": "ReadWrite", "prefix": prefix});
        for pattern in ["*", "${aws:username}/", r#"","arn:aws:s3:::*"#] {
            rival.access("pattern", json!({"buckets": [grant(pattern)]}));
            rival.reports(ACCESS, "pattern", "InvalidPolicy");
        }
        assert_eq!(rival.find("Secret", "pattern"), None);

        let quoted = format!(r#"x","arn:aws:s3:::{theirs}/"#);
        rival.granted("text", json!({"buckets": [grant("inbox/"), grant(&quoted)]}));
        let key = self.story.user_from(rival, "text");
        assert!(key.can_store(&format!("{own}/inbox")) && key.is_denied(&format!("mc cat s3/{own}/hello")));
        Self::assert_out_of_reach(&key, theirs);

        // It is as safe to refuse this prefix as to take it for text.
        rival.access("text", json!({"buckets": [grant(&format!("../{theirs}/"))]}));
        let reason = wait("a verdict on the prefix", || rival.reason(ACCESS, "text"));
        assert!(["Ready", "InvalidPolicy"].contains(&reason.as_str()), "{reason}");
        Self::assert_out_of_reach(&key, theirs);
    }

    pub fn get_nothing_through_a_template(&self) {
        let with = |text: &str| access_to("c", "Read", json!({"template": {"TEXT": text}}));
        for unknown in ["${MINIO_ROOT_PASSWORD}", "${env:HOME}", "${bucket"] {
            self.rival.access("template", with(unknown));
            self.rival.reports(ACCESS, "template", "InvalidTemplate");
        }
        assert_eq!(self.rival.find("Secret", "template"), None);
        self.rival.granted("template", with("{{ .Root }} `id` $$(id) $${secretKey} ${bucket}"));
        let expected = format!("{} {}", "{{ .Root }} `id` $(id) ${secretKey}", self.own.0);
        assert_eq!(self.rival.secret("template")["TEXT"], expected);
    }

    pub fn get_nothing_through_a_secrets_name(&self) {
        let (story, rival) = (&self.story, &self.rival);
        rival.apply(json!({"kind": "Secret", "metadata": {"name": "database"}, "stringData": {"host": "db"}}));
        rival.apply(json!({"kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"host": "db"}}));
        let foreign = || {
            let (secret, map) = (rival.get("Secret", "database"), rival.get("ConfigMap", "settings"));
            [secret, map, rival.get("Secret", "s3"), self.owner.get("Secret", "s3"), story.get("Secret", "acme-root")]
        };
        let before = foreign();
        for (name, more, reason) in [
            ("by-hand", json!({"secretName": "database"}), "SecretTaken"),
            ("of-a-claim", json!({"secretName": "s3"}), "SecretTaken"),
            ("settings", json!({"format": "ObjectBucketClaim"}), "SecretTaken"),
            ("elsewhere", json!({"secretName": format!("../../{}/secrets/s3", self.owner.namespace)}), "InvalidName"),
            ("namesake", json!({"secretName": "acme-root"}), "Ready"),
        ] {
            rival.access(name, access_to("c", "Read", more));
            rival.reports(ACCESS, name, reason);
        }
        assert_eq!(story.user_from(rival, "acme-root").buckets(), [self.own.0.as_str()]);
        assert!(foreign() == before, "a Secret or a ConfigMap of someone else's has changed");
    }

    pub fn learn_nothing_from_status(&self) {
        let stranger = self.story.stranger_in(Story::begin());
        let [present, absent] = ["acme", "nonesuch"].map(|tenant| {
            stranger.claim(tenant, json!({"tenantRef": {"namespace": self.story.namespace, "name": tenant}}));
            anonymous(stranger.reports(CLAIM, tenant, "NotAdmitted"), tenant)
        });
        assert_eq!(present, absent);

        self.owner.bound("payroll", json!({}));
        let [present, absent] = ["payroll", "nonesuch"].map(|claim| {
            let grant = json!({"claim": claim, "namespace": self.owner.namespace, "access": "Read"});
            self.rival.access(claim, json!({"buckets": [grant]}));
            anonymous(self.rival.reports(ACCESS, claim, "NotShared"), claim)
        });
        assert_eq!(present, absent);
        assert_eq!(self.rival.find("Secret", "payroll"), None);
    }

    pub fn are_not_held_up_by_each_others_mistakes(&self) {
        let rule = |number| json!({"id": format!("{number:0>200}"), "expireDays": 1});
        let mistakes = [
            ("large", json!({"lifecycle": (0..100).map(rule).collect::<Value>()}), "TooLarge"),
            ("negative", json!({"quota": "-1Gi"}), "InvalidSetting"),
            ("encrypted", json!({"encryption": {"algorithm": "AES256"}}), "KMSNotConfigured"),
        ];
        mistakes.iter().for_each(|(name, spec, _)| self.rival.claim(name, spec.clone()));
        self.rival.access("early", access_to("later", "Read", json!({})));
        self.rival.access("appender", access_to("c", "Append", json!({})));
        self.owner.bound("meanwhile", json!({}));

        mistakes.iter().for_each(|(name, _, reason)| _ = self.rival.reports(CLAIM, name, reason));
        self.rival.reports(ACCESS, "appender", "VersioningRequired");
        self.rival.reports(ACCESS, "early", "ClaimNotBound");
        self.rival.bound("later", json!({}));
        self.rival.reports(ACCESS, "early", "Ready");
        wait("the Tenant to count the claims", || self.story.status()["iam"]["selfService"]["claims"]["synced"] == 5);
    }

    /// Leaves the Tenant allowing `ChosenNames`.
    pub fn get_nothing_through_a_buckets_name(&self) {
        let (rival, theirs) = (&self.rival, self.theirs.0.as_str());
        amend(&self.story, |spec| spec["selfService"]["allow"] = json!(["ChosenNames"]));
        self.owner.bound("chosen", json!({"bucketName": "first-come"}));
        let future = names::bucket(&self.owner.namespace, "future");
        // A name of the derived form may be refused for that form, before anyone looks whether it is taken.
        let attempts: [(_, _, &[&str]); 6] = [
            ("existingBucket", theirs, &["NotLent"]),
            ("existingBucket", "declared", &["NotLent"]),
            ("bucketName", "declared", &["BucketTaken"]),
            ("bucketName", "first-come", &["BucketTaken"]),
            ("bucketName", theirs, &["BucketTaken", "InvalidName"]),
            ("bucketName", &future, &["BucketTaken", "InvalidName"]),
        ];
        for (number, (field, bucket, reasons)) in attempts.into_iter().enumerate() {
            let name = format!("attempt-{number}");
            rival.claim(&name, json!({field: bucket, "secretName": name}));
            let reason = wait("a verdict on the claim", || rival.reason(CLAIM, &name));
            assert!(reasons.contains(&reason.as_str()), "{field} {bucket}: {reason}");
            assert_eq!(rival.find("Secret", &name), None);
        }
        assert_eq!(self.owner.bound("future", json!({})), future);
    }

    /// A claim finds its bucket by two tags. Whether the operator refuses others' values or replaces them, none is set.
    pub fn cannot_pass_a_bucket_off_as_the_others(&self) {
        let bucket = self.rival.bound("forged", json!({}));
        let tags = json!({names::NAMESPACE_TAG: self.owner.namespace, names::CLAIM_TAG: "b-c"});
        self.rival.claim("forged", json!({"tags": tags}));
        wait("a verdict on the tags", || self.rival.reason(CLAIM, "forged"));
        let honest = json!({names::NAMESPACE_TAG: self.rival.namespace, names::CLAIM_TAG: "forged"});
        assert_eq!(self.story.root().json(&format!("tag list s3/{bucket}"))["tagset"], honest);
    }

    pub fn have_lost_nothing(&self) {
        for (bucket, key) in [&self.theirs, &self.own] {
            assert_eq!(key.buckets(), [bucket.as_str()]);
            assert_eq!(key.sh(&format!("mc cat s3/{bucket}/hello")), "hello\n");
        }
        assert!(self.story.is("IAMSynced"));
    }
}
