//! The identities that a server on loopback cannot have. `tests/server/who_can.rs` has the others.

use serde_json::{Value, json};
use tenantry_api::{binding::PolicyBinding, self_service::names};
use tenantry_minio::iam::{Holder, Identities, User};
use tenantry_runtime::digest;

use super::{Question, Use, grantees::Server};
use crate::preview::Owners;

fn policy(effect: &str, resource: &str) -> Value {
    json!({"Statement": [{"Effect": effect, "Action": ["s3:GetObject"], "Resource": [format!("arn:aws:s3:::{resource}")]}]})
}

#[derive(Default)]
struct Case {
    identities: Identities,
    owners: Owners,
    bindings: Vec<PolicyBinding>,
    has_ldap: bool,
    root: Option<&'static str>,
}

impl Case {
    fn new() -> Self {
        let policies = [("all", policy("Allow", "logs/*")), ("no-a", policy("Deny", "logs/a/*"))];
        let policies = policies.map(|(name, document)| (name.into(), document)).into();
        Self { identities: Identities { policies, ..Identities::default() }, root: Some("admin"), ..Self::default() }
    }

    fn user(&mut self, name: &str, policy: &str) {
        let user = User { enabled: true, policies: [policy.into()].into(), ..User::default() };
        self.identities.users.insert(name.into(), user);
    }

    fn key(&mut self, name: &str, parent: &str, mut key: Value) {
        (key["parent"], key["secretKey"], key["status"]) = (parent.into(), "s".into(), "on".into());
        self.identities.access_keys.insert(name.into(), serde_json::from_value(key).unwrap());
    }

    fn bind(&mut self, name: &str, account: &str, policy: &str) {
        let spec = json!({"application": {"namespace": "shop", "serviceaccount": account}, "policies": [policy]});
        let binding = json!({"metadata": {"name": name, "uid": name, "generation": 1}, "spec": spec});
        self.bindings.push(serde_json::from_value(binding).unwrap());
    }

    /// Everyone but root, with what is left out of the first right.
    fn readers(&self) -> Vec<String> {
        let Self { identities, owners, bindings, has_ldap, root } = self;
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let server = Server { identities, bucket_policy: None, has_ldap: *has_ldap, now };
        let answer = server.answer(&Question { wanted: Use::Read, bucket: "logs", root: *root, owners, bindings });
        let line = |it: &super::Grantee| {
            let except = String::from_iter(it.rights[0].objects.except.iter().map(|it| format!(" -{it}")));
            format!("{:?} {}{except}", it.kind, it.name)
        };
        answer.grantees.iter().skip(1).map(line).collect()
    }
}

#[test]
fn a_key_counts_until_it_expires() {
    let mut case = Case::new();
    case.key("past", "admin", json!({"expiration": "2029-12-31T23:59:59Z"}));
    case.key("future", "admin", json!({"expiration": "2030-01-01T00:00:01Z"}));
    case.key("never", "admin", json!({"expiration": "1970-01-01T00:00:00Z", "sessionPolicy": {"Statement": null}}));
    assert_eq!(case.readers(), ["AccessKey future", "AccessKey never"]);
}

#[test]
fn a_directorys_names_and_their_keys_have_the_policies_of_their_bindings() {
    let mut case = Case { has_ldap: true, ..Case::new() };
    for (holder, name, policy) in [(Holder::Group, "CN=Ops", "all"), (Holder::User, "cn=ben", "no-a")] {
        case.identities.mappings.insert((holder, name.into()), [policy.into()].into());
    }
    case.key("bens", "cn=ben", json!({"groups": ["cn=ops"], "claims": {"ldapUser": "cn=ben"}}));
    case.key("adas", "cn=ada", json!({"claims": {"ldapUser": "cn=ada"}}));
    assert_eq!(case.readers(), ["AccessKey bens -a/*", "LdapGroup CN=Ops"]);
}

#[test]
fn a_key_whose_policies_cannot_be_known_is_listed() {
    let mut case = Case::new();
    case.identities.mappings.insert((Holder::User, "known".into()), ["no-a".into()].into());
    case.key("of-a-role", "known", json!({"claims": {"sub": "a", "roleArn": "r"}}));
    case.key("of-a-token", "other", json!({"claims": {"sub": "b"}}));
    case.key("mapped", "known", json!({"claims": {"sub": "a"}}));
    case.key("orphan", "earlier-root", json!({}));
    assert_eq!(case.readers(), ["AccessKey of-a-role", "AccessKey of-a-token"]);
    case.root = None;
    assert_eq!(case.readers().last().unwrap(), "AccessKey orphan");
}

#[test]
fn an_accounts_bindings_count_together_and_stand_for_their_parent_user() {
    let mut case = Case::new();
    case.bind("a", "billing", "all");
    case.bind("b", "billing", "no-a");
    case.bind("c", "cart", "all");
    case.bind("d", "idle", "no-a");
    case.user(&format!("tenantry-sts-v1-0-{}", digest(&[("c", 1)])), "all");
    case.user("tenantry-sts-v1-0-stale", "all");
    assert_eq!(case.readers(), ["User tenantry-sts-v1-0-stale", "PolicyBinding a,b -a/*", "PolicyBinding c"]);
}

#[test]
fn a_teams_users_are_listed_once_under_its_object() {
    let mut case = Case::new();
    let record =
        json!({"key": {"uid": "u", "serial": 2, "delivered": true}, "items": [["User", names::user("u", 1), {}]]});
    let account = json!({"key": {"uid": "v", "serial": 1, "serviceAccount": "app", "delivered": true}});
    case.owners = Owners::default().with_teams(vec![("BucketClaim", "c", record), ("BucketAccess", "a", account)]);
    case.identities.policies.insert(names::policy("v"), policy("Allow", "logs/*"));
    [1, 2].into_iter().for_each(|serial| case.user(&names::user("u", serial), "all"));
    assert_eq!(case.readers(), ["BucketClaim team/c"]);
    case.has_ldap = true;
    assert_eq!(case.readers(), ["BucketClaim team/c", "BucketAccess team/a"]);
}
