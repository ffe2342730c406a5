//! Taking a tenant over from MinIO's operator never widens access.

use tenantry_iam::{Depth, Difference, Reason, Report, differing_users_in};

use crate::support::{Minio, PASSWORD, Tenant, pending, synced};

const USERS: [&str; 5] = ["intact", "deleted", "disabled", "rekeyed", "demoted"];
const SPEC: &str = "users: [{name: intact}, {name: deleted}, {name: disabled}, {name: rekeyed}, {name: demoted}]";
const BY_HAND: &str = "set-by-hand";

fn console_secret(tenant: &mut Tenant, name: &str, password: &str) {
    tenant.secret(name, &[("CONSOLE_ACCESS_KEY", name), ("CONSOLE_SECRET_KEY", password)]);
}

/// Administrators as MinIO's operator makes them, four of which someone has since cut back.
async fn upstream() -> Minio {
    let minio = Minio::start().await;
    let root = minio.root();
    for name in USERS {
        root.run(&format!("admin user add m {name} {PASSWORD}"));
        root.run(&format!("admin policy attach m consoleAdmin --user {name}"));
    }
    root.run("admin user remove m deleted");
    root.run("admin user disable m disabled");
    root.run(&format!("admin user add m rekeyed {BY_HAND}"));
    root.run("admin policy detach m consoleAdmin --user demoted");
    minio
}

fn taken_over(minio: &Minio) -> Tenant {
    let mut tenant = Tenant::new(minio);
    tenant.taken_over = true;
    tenant.edit(SPEC);
    USERS.iter().for_each(|name| console_secret(&mut tenant, name, PASSWORD));
    tenant
}

fn administers(minio: &Minio, name: &str, password: &str) -> bool {
    minio.login(name, password).can("admin user list m")
}

fn administrators(minio: &Minio, password: &str) -> Vec<&'static str> {
    USERS.into_iter().filter(|name| administers(minio, name, password)).collect()
}

fn left_as_found(report: &Report) -> Vec<&str> {
    let differing = report.outcomes.iter().filter(|it| it.warning.iter().any(|it| it.reason == Reason::LeftAsFound));
    differing.map(|it| it.label.as_str()).collect()
}

#[tokio::test]
async fn users_stay_as_found_until_their_secrets_change() {
    let minio = upstream().await;
    let mut tenant = taken_over(&minio);
    let requests = minio.trace(async {
        let foreseen = differing_users_in(&tenant.spec, &tenant.sources, &Minio::client(minio.address)).await.unwrap();
        let kinds = [Difference::Missing, Difference::Disabled, Difference::OtherPassword, Difference::OtherPolicies];
        assert_eq!(foreseen, USERS[1..].iter().map(ToString::to_string).zip(kinds).collect::<Vec<_>>());
        for depth in [Depth::Sweep, Depth::Changes(&Default::default()), Depth::Sweep] {
            let report = tenant.pass(depth).await.unwrap();
            assert_eq!((left_as_found(&report), pending(&report)), (USERS[1..].to_vec(), vec![]));
            assert_eq!(report.status().warnings.unwrap()[0].reason, "LeftAsFound");
        }
    });
    assert_eq!(requests.await.iter().find(|(method, _)| method != "GET"), None);
    assert_eq!(administrators(&minio, PASSWORD), ["intact"]);
    assert!(administers(&minio, "rekeyed", BY_HAND));

    // Neither a later revocation nor a Secret that is only written out differently undoes anything.
    minio.root().run("admin user remove m intact");
    console_secret(&mut tenant, "deleted", &format!("{PASSWORD}\n"));
    assert_eq!(left_as_found(&tenant.sweep().await), USERS);

    USERS.iter().for_each(|name| console_secret(&mut tenant, name, "second-password"));
    assert_eq!(left_as_found(&tenant.sweep().await), [""; 0]);
    assert_eq!(administrators(&minio, "second-password"), USERS[..4], "policies are never given back");

    // From here on they follow their Secrets, even back to the first password.
    USERS.iter().for_each(|name| console_secret(&mut tenant, name, PASSWORD));
    synced(tenant.sweep().await);
    assert_eq!(administrators(&minio, PASSWORD), USERS[..4]);
}

#[tokio::test]
async fn an_entry_that_gains_a_field_or_comes_later_is_an_ordinary_one() {
    let minio = upstream().await;
    let mut tenant = taken_over(&minio);
    synced(tenant.sweep().await);

    let mistaken = SPEC.replace("name: deleted", "name: deleted, policies: [typo]");
    assert_eq!(pending(&tenant.apply(&mistaken).await), ["User deleted: UnknownPolicy"]);
    assert_eq!(left_as_found(&tenant.apply(SPEC).await), USERS[1..], "an edit that never worked changes nothing");

    console_secret(&mut tenant, "added", PASSWORD);
    let edited = "users: [{name: deleted, policies: [readwrite]}, {name: rekeyed, policies: []}, {name: added}]";
    synced(tenant.apply(edited).await);
    assert!(minio.login("deleted", PASSWORD).can("mb m/made") && administers(&minio, "added", PASSWORD));
    assert!(!administers(&minio, "rekeyed", BY_HAND));
    assert_eq!(administrators(&minio, PASSWORD), ["intact"], "a removed entry leaves its user");
}

#[tokio::test]
async fn neither_a_crash_nor_a_late_secret_brings_a_user_back() {
    let minio = upstream().await;
    for writes in 0.. {
        let mut tenant = taken_over(&minio);
        tenant.sources = Default::default();
        tenant.store.write_limit = Some(writes);
        let missing = tenant.pass(Depth::Sweep).await;
        assert!(missing.iter().all(|report| pending(report).len() == USERS.len()));
        USERS.iter().for_each(|name| console_secret(&mut tenant, name, PASSWORD));
        let was_cut = tenant.pass(Depth::Sweep).await.is_err();

        tenant.store.write_limit = None;
        assert_eq!(left_as_found(&tenant.sweep().await), USERS[1..], "{writes}");
        if !was_cut {
            assert!(writes >= 3, "only {writes} writes were seen");
            break;
        }
    }
    assert_eq!(administrators(&minio, PASSWORD), ["intact"]);
}
