//! The loss of everything but the target.

use tenantry_e2e::{
    Cluster, Mc, Story, Value, Vault, json,
    manifests::{pool, spec},
    wait,
};

use super::{await_backup, create_and_interrupt_backup, create_backup};
use crate::plugin::plugin;

const BY_HAND: (&str, &str) = ("made-by-hand", "password-made-by-hand");
const FILL: &str = r#"
mkdir -p /tmp/in/folder; cd /tmp/in
for key in 'a space' ' leading' 'plus+per%20cent#?*[x]' 'ünï／‛' 'folder/nested' changed deleted; do echo "$key" >"$key"; done
: >empty; head -c 18000000 /dev/urandom >multipart
mc -q mirror . s3/photos >/dev/null
mc -q cp --attr 'Content-Type=text/x-odd;Origin=drill' --tags 'kind=odd' 'a space' s3/photos/described >/dev/null
mc -q mb s3/by-hand; mc version enable s3/by-hand; mc -q cp changed s3/by-hand/ >/dev/null
"#;

/// Every object's checksum, and what describes one of them.
fn contents(root: &Mc, claimed: &str) -> String {
    root.sh(&format!(
        "rm -rf /tmp/out; mkdir /tmp/out; cd /tmp/out
         for bucket in photos by-hand {claimed}; do mc -q mirror s3/$bucket $bucket >/dev/null; done
         find . -type f -exec sha256sum {{}} + | sort
         mc stat s3/photos/described | grep -E 'Content-Type|Origin' | tr -d ' ' | sort
         mc --json tag list s3/photos/described | grep -o '\"kind\":\"odd\"'"
    ))
}

fn keys(story: &Story, secret: &str) -> [String; 2] {
    let secret = story.secret(secret);
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|key| secret[key].clone())
}

#[test]
fn each_backup_restores_as_it_was_after_the_namespaces_are_lost() {
    let (vault, old) = (Vault::begin(), Story::begin());
    vault.hand_secrets_to(&old);
    old.put_secret("given", &[("accessKey", "given-user"), ("secretKey", "given-password")]);
    let declared = json!({
        "requestAutoCert": true,
        "kms": {"builtIn": {}},
        "buckets": [{"name": "photos", "quota": "1Gi"}],
        "policies": [{"name": "photos", "buckets": [{"name": "photos", "access": "ReadWrite"}]}],
        "users": [{"name": "app", "generate": true, "policies": ["photos"]}, {"name": "given", "policies": ["photos"]}],
        "selfService": old.self_service(json!({})),
        "backup": vault.at("acme", json!({})),
    });
    old.declare(spec(1, 1, declared));
    old.ready();
    old.synced();
    let (root, team) = (old.root(), old.team());
    let claimed = team.bound("ledger", json!({"secretName": "ledger"}));
    assert!(old.user_from(&team, "ledger").can_store(&claimed));
    root.sh(FILL);
    root.sh(&format!(
        "mc admin user add s3 {0} {1}; mc admin policy attach s3 readonly --user {0}",
        BY_HAND.0, BY_HAND.1
    ));

    let first = contents(&root, &claimed);
    let shown = plugin(&old, "backup --name first --wait", "").exits(0);
    assert!(shown.out.starts_with("Backup first is complete: 12 objects"), "{shown:?}");
    root.sh("mc rm s3/photos/deleted; echo other | mc pipe s3/photos/changed; echo new | mc pipe s3/photos/added");
    let second = contents(&root, &claimed);
    create_and_interrupt_backup(&old, "second");
    let status = await_backup(&old, "second", "Complete", "Verified");
    assert!(status["objects"] == 12 && status["progress"]["objectsCopied"].as_u64() <= Some(2), "{status}");

    let (old_root, app, claim_keys) = (old.secret("acme-root"), keys(&old, "app"), keys(&team, "ledger"));
    let ca = old.get("ConfigMap", "acme-ca")["data"].take();
    let key = old.secret("acme-encryption-key");
    old.kubectl(&format!("delete namespace {} --wait=false", old.namespace));
    team.delete_namespace();
    wait("the Tenant's namespace to go", || Cluster::get().find("", "Namespace", &old.namespace).is_none());

    // The latest backup, under its own manifest, in the same namespace and another shape.
    let new = Story::begin_in(old.namespace.clone());
    vault.hand_secrets_to(&new);
    let relay = vault.story.relay("acme-pool-0-0", 9000);
    let target =
        format!("backups --endpoint http://{} --bucket vault --prefix acme --credentials-secret vault", relay.address);
    let listed = plugin(&new, &format!("{target} -o json"), "").exits(0).json();
    assert_eq!([&listed["backups"][0]["name"], &listed["backups"][1]["name"]], ["first", "second"]);
    let mut tenant = plugin(&new, &format!("{target} --encryption-secret seal --manifest -o json"), "").exits(0).json();
    tenant["spec"]["restoreFrom"]["target"] = vault.at("acme", json!({}))["target"].take();
    tenant["spec"]["pools"] = json!([pool("other", 1, 4)]);
    new.apply(tenant);
    new.says("Ready", "Restoring", "being filled");
    wait("the Job that copies", || new.status()["backup"]["restore"]["progress"].is_object() || new.is("Restored"));
    if !new.is("Restored") {
        drop(new.try_kubectl(&["delete", "pods", "--selector", "tenantry.dev/job-for", "--wait=false"], b""));
    }
    new.ready();
    assert!(new.secret("acme-backup-record")["record.json"].contains("Done"), "Ready comes after the verification");
    new.synced();
    assert_eq!((new.secret("acme-root"), new.get("ConfigMap", "acme-ca")["data"].take()), (old_root.clone(), ca));
    assert_eq!(new.secret("acme-encryption-key"), key);
    assert_eq!((contents(&new.root(), &claimed), keys(&new, "app")), (second, app.clone()));
    have_their_old_rights(&new, &app);

    let again = new.team_in(Story::begin_in(team.namespace.clone()));
    assert_eq!(again.bound("ledger", json!({"secretName": "ledger"})), claimed);
    assert_eq!(keys(&again, "ledger"), claim_keys);
    let claimant = new.mc(&claim_keys[0], &claim_keys[1]);
    assert!(claimant.can_store(&claimed) && claimant.is_denied("mc ls s3/photos"));
    again.delete("BucketClaim", "ledger");
    wait("the restored key to end with its claim", || claimant.is_unknown());
    new.kubectl("delete tenant acme");

    // The earlier one, under another name and with a spec that declares nothing.
    let copy = Story::begin().named("copy");
    vault.hand_secrets_to(&copy);
    copy.put_secret("seal", &[("passphrase", "not the passphrase")]);
    copy.declare(spec(
        1,
        2,
        json!({"restoreFrom": vault.at("acme", json!({"backup": "first"})), "backup": vault.at("acme", json!({}))}),
    ));
    copy.reports("Restored", "WrongPassphrase");
    assert_eq!(copy.pods(), [Value::Null; 0]);
    vault.hand_secrets_to(&copy);
    copy.ready();
    copy.synced();
    assert_eq!((copy.secret("copy-root"), contents(&copy.root(), &claimed)), (old_root, first));
    have_their_old_rights(&copy, &app);
    assert_eq!(copy.secret("copy-encryption-key"), key);
    assert_eq!(copy.root().json("quota info s3/photos")["quota"], 1 << 30);

    create_backup(&copy, "over-the-original");
    await_backup(&copy, "over-the-original", "Failed", "PrefixTaken");
}

#[track_caller]
fn have_their_old_rights(story: &Story, [app, password]: &[String; 2]) {
    for writer in [story.mc(app, password), story.mc("given-user", "given-password")] {
        assert!(writer.can_store("photos") && writer.is_denied("mc cat s3/by-hand/changed"));
    }
    let reader = story.mc(BY_HAND.0, BY_HAND.1);
    assert_eq!(reader.sh("mc cat s3/by-hand/changed"), "changed\n");
    assert!(reader.is_denied("mc -q cp /tmp/hello s3/by-hand/"));
    assert_eq!(story.root().json("version info s3/by-hand")["versioning"]["status"], "Enabled");
}
