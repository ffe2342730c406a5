//! Over random edits, valid and broken: between any two writes to MinIO each credential can do no more than the old or
//! the new spec allows, once settled no more than the new one, and no object is gone unless the spec asked for that.
//! Some edits are interrupted and then taken back. `SEED` chooses the edits, and `EDITS` how many.

mod model;

use std::{collections::BTreeSet, pin::pin};

use futures::future::join_all;
use model::{BUCKETS, KEY, METHODS, Model, Rights, USERS};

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

/// What is special about a spec, or about the pass that applies it.
#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Any,
    /// The spec has no mistake.
    Mended,
    /// The pass ends when it first has something of its own to record.
    Interrupted,
}

#[tokio::test]
async fn no_edit_gives_more_than_either_spec_or_destroys_what_was_not_asked_for() {
    let seed = setting("SEED", 1);
    let [mut rng, mut taken_back] = [seed, !seed].map(fastrand::Rng::with_seed);
    let mut model = Model::default();
    let specs = (0..=setting("EDITS", 60)).flat_map(|number| {
        (0..rng.usize(1..=4)).for_each(|_| model.edit(&mut rng));
        if number % MEND_EVERY != 0 {
            model.commit();
            return vec![(model.clone(), Edit::Any)];
        }
        model.mend(&mut rng);
        model.commit();
        let mut other = model.clone();
        (0..taken_back.usize(2..=6)).for_each(|_| other.edit(&mut taken_back));
        other.commit();
        vec![(model.clone(), Edit::Mended), (other, Edit::Interrupted), (model.clone(), Edit::Mended)]
    });
    follow(specs, &format!("seed {seed}")).await;
}

#[tokio::test]
async fn a_user_that_gets_its_policy_back_gives_nothing_to_a_key_whose_limit_changes() {
    let specs = [("p", "p", Edit::Mended), ("a,b", "p", Edit::Any), ("p", "q", Edit::Mended)];
    follow(specs.map(|(user, key, edit)| (Model::with_key(user, key), edit)), "three").await;
}

#[tokio::test]
async fn an_edit_that_was_applied_but_not_recorded_is_taken_back_in_a_safe_order() {
    let (first, second) = (Model::with_key("q", "q"), Model::with_key("p", "q").with_policy("p", "three"));
    follow([(first.clone(), Edit::Mended), (second, Edit::Interrupted), (first, Edit::Mended)], "three").await;
}

/// Applies each spec in turn.
async fn follow(specs: impl IntoIterator<Item = (Model, Edit)>, name: &str) {
    let minio = Minio::start().await;
    let ((proxy, mut writes), s3) = (Proxy::stepping(minio.address).await, S3::new(minio.address));
    let mut tenant = Tenant::new(&minio);
    tenant.address = proxy.address;
    // The last spec that was applied in full, and those since.
    let (mut earlier, mut edits, mut looks) = (vec![Model::default()], 0, 0);

    for (new, edit) in specs {
        declare(&mut tenant, &new);
        let story = format!("at edit {edits} of {name},\nfrom {earlier:?}\n\nto {new:?}");
        let models = Vec::from_iter(earlier.iter().chain([&new]));
        let passwords = |name| models.iter().map(move |model| (name, model.password(name)));
        let logins = USERS.into_iter().chain([KEY, ""]).flat_map(passwords).collect();
        let before = filled(&s3).await;

        // The first write notes the generation.
        tenant.store.write_limit = (edit == Edit::Interrupted).then_some(tenant.store.writes + 1);
        let result = {
            let mut pass = pin!(tenant.try_sweep());
            loop {
                tokio::select! {
                    result = &mut pass => break result,
                    Some(write) = writes.recv() => {
                        assert_within(&s3, &logins, &models, &story).await;
                        looks += 1;
                        drop(write);
                    }
                }
            }
        };
        let gone = Vec::from_iter(&before - &filled(&s3).await);
        let was_asked_for = |bucket: &&str| earlier.iter().any(|old| old.deletes(&new, bucket));
        assert!(gone.iter().all(was_asked_for), "{gone:?} lost objects {story}");
        join_all(BUCKETS.map(async |bucket| s3.can(ROOT, "PUT", &format!("{bucket}/kept")).await)).await;
        edits += 1;
        if edit == Edit::Interrupted {
            assert_within(&s3, &logins, &models, &format!("once interrupted {story}")).await;
            earlier.push(new);
            continue;
        }

        let report = result.unwrap();
        assert_within(&s3, &logins, &[&new], &format!("once settled {story}")).await;
        if edit == Edit::Mended {
            assert_eq!(pending(&report), [""; 0], "{story}");
            for login in &logins {
                assert_eq!(rights(&s3, login).await, new.allows(login.0, &login.1), "{login:?} once mended {story}");
            }
        }
        earlier = vec![new];
    }
    assert!(looks > edits, "only {looks} writes were seen");
}
