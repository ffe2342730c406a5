//! Over random edits, valid and broken: between any two writes to MinIO each credential can do no more than the old or
//! the new spec allows, once settled no more than the new one, and no object is gone unless the spec asked for that.
//! `SEED` chooses the edits, and `EDITS` how many.

mod model;

use std::{collections::BTreeSet, pin::pin};

use futures::future::join_all;
use model::{BUCKETS, KEY, METHODS, Model, Rights, USERS};
use tenantry_iam::Report;

use crate::support::{Minio, Proxy, S3, Tenant, pending};

const ROOT: (&str, &str) = ("root", "root-password");
/// After so many edits, all mistakes are mended, and everyone must be able to do all that the spec allows.
const MEND_EVERY: u64 = 5;

type Login = (&'static str, String);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

async fn rights(s3: &S3, (name, password): &Login) -> Rights {
    let requests = METHODS.into_iter().flat_map(|method| BUCKETS.map(|bucket| (method, bucket)));
    let tried = requests.map(async |(method, bucket)| {
        let object = if method == "GET" { "kept" } else { "written" };
        s3.can((name, password), method, &format!("{bucket}/{object}")).await.then_some((method, bucket))
    });
    join_all(tried).await.into_iter().flatten().collect()
}

async fn filled(s3: &S3) -> BTreeSet<&'static str> {
    rights(s3, &(ROOT.0, ROOT.1.into()))
        .await
        .into_iter()
        .filter(|(method, _)| *method == "GET")
        .map(|it| it.1)
        .collect()
}

/// Requires that nobody can do more than one of `models` allows. A new password opens the account as it is, and an old one
/// nothing that came after it.
async fn assert_within(s3: &S3, logins: &BTreeSet<Login>, models: &[&Model], story: &str) {
    for login in logins {
        let last = models.iter().rposition(|model| model.password(login.0) == login.1);
        let known = models.iter().take(last.map_or(0, |last| last + 1));
        let allowed = Rights::from_iter(known.flat_map(|model| model.allows(login.0, &model.password(login.0))));
        assert_eq!(&rights(s3, login).await - &allowed, Rights::new(), "{login:?} {story}");
    }
}

fn declare(tenant: &mut Tenant, model: &Model) {
    tenant.edit(&model.spec().to_string());
    tenant.sources = Default::default();
    for name in USERS.into_iter().chain([KEY]).filter(|name| !model.missing_secrets.contains(name)) {
        tenant.login(name, name, &model.password(name));
    }
}

#[tokio::test]
async fn no_edit_gives_more_than_either_spec_or_destroys_what_was_not_asked_for() {
    let seed = setting("SEED", 1);
    let (mut rng, mut model) = (fastrand::Rng::with_seed(seed), Model::default());
    let specs = (0..=setting("EDITS", 60)).map(|number| {
        let is_mended = number % MEND_EVERY == 0;
        (0..rng.usize(1..=4)).for_each(|_| model.edit(&mut rng));
        if is_mended {
            model.mend(&mut rng);
        }
        model.commit();
        (model.clone(), is_mended)
    });
    follow(specs, &format!("seed {seed}")).await;
}

#[tokio::test]
async fn a_user_that_gets_its_policy_back_gives_nothing_to_a_key_whose_limit_changes() {
    let specs = [("p", "p", true), ("a,b", "p", false), ("p", "q", true)];
    follow(specs.map(|(user, key, is_mended)| (Model::with_key(user, key), is_mended)), "three").await;
}

/// Applies each spec in turn. Each comes with whether it is free of mistakes.
async fn follow(specs: impl IntoIterator<Item = (Model, bool)>, name: &str) {
    let minio = Minio::start().await;
    let ((proxy, mut writes), s3) = (Proxy::stepping(minio.address).await, S3::new(minio.address));
    let mut tenant = Tenant::new(&minio);
    tenant.address = proxy.address;
    let (mut old, mut edits, mut looks) = (Model::default(), 0, 0);

    for (new, is_mended) in specs {
        declare(&mut tenant, &new);
        let story = format!("at edit {edits} of {name},\nfrom {old:?}\n\nto {new:?}");
        let passwords = |name| [&old, &new].map(|model| (name, model.password(name)));
        let logins = USERS.into_iter().chain([KEY, ""]).flat_map(passwords).collect();
        let before = filled(&s3).await;

        let report: Report = {
            let mut pass = pin!(tenant.sweep());
            loop {
                tokio::select! {
                    report = &mut pass => break report,
                    Some(write) = writes.recv() => {
                        assert_within(&s3, &logins, &[&old, &new], &story).await;
                        looks += 1;
                        drop(write);
                    }
                }
            }
        };
        assert_within(&s3, &logins, &[&new], &format!("once settled {story}")).await;
        let gone = Vec::from_iter(&before - &filled(&s3).await);
        assert!(gone.iter().all(|bucket| old.deletes(&new, bucket)), "{gone:?} lost objects {story}");

        join_all(BUCKETS.map(async |bucket| s3.can(ROOT, "PUT", &format!("{bucket}/kept")).await)).await;
        if is_mended {
            assert_eq!(pending(&report), [""; 0], "{story}");
            for login in &logins {
                assert_eq!(rights(&s3, login).await, new.allows(login.0, &login.1), "{login:?} once mended {story}");
            }
        }
        (old, edits) = (new, edits + 1);
    }
    assert!(looks > edits, "only {looks} writes were seen");
}
