//! Bindings, with OpenLDAP and real logins.

use tenantry_e2e::{
    Story, images, json,
    sts::{AUDIENCE, form},
};

use super::{await_event, await_pending, declare, environment};

const DIRECTORY: &str = r#"
mkdir /tmp/db
cat >/tmp/slapd.conf <<END
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix dc=example
rootdn cn=admin,dc=example
rootpw admin-password
directory /tmp/db
END
{
  printf 'dn: dc=example\nobjectClass: domain\n\n'
  for unit in people groups; do printf 'dn: ou=%s,dc=example\nobjectClass: organizationalUnit\n\n' $unit; done
  for name in Ada Ben Cy; do
    printf 'dn: cn=%s,ou=people,dc=example\nobjectClass: person\nsn: x\nuserPassword: password\n\n' $name
  done
  printf 'dn: cn=Ops Team,ou=groups,dc=example\nobjectClass: groupOfNames\nmember: cn=Ben,ou=people,dc=example\n'
} | slapadd -f /tmp/slapd.conf
exec slapd -d 0 -f /tmp/slapd.conf -h ldap://:1389"#;

const SETTINGS: &[(&str, &str)] = &[
    ("MINIO_IDENTITY_LDAP_SERVER_ADDR", "ldap:1389"),
    ("MINIO_IDENTITY_LDAP_SERVER_INSECURE", "on"),
    ("MINIO_IDENTITY_LDAP_LOOKUP_BIND_DN", "cn=admin,dc=example"),
    ("MINIO_IDENTITY_LDAP_LOOKUP_BIND_PASSWORD", "admin-password"),
    ("MINIO_IDENTITY_LDAP_USER_DN_SEARCH_BASE_DN", "ou=people,dc=example"),
    ("MINIO_IDENTITY_LDAP_USER_DN_SEARCH_FILTER", "(cn=%s)"),
    ("MINIO_IDENTITY_LDAP_GROUP_SEARCH_BASE_DN", "ou=groups,dc=example"),
    ("MINIO_IDENTITY_LDAP_GROUP_SEARCH_FILTER", "(member=%d)"),
];

/// Logs in with a directory's password, and runs `mc` with the temporary credentials.
fn can(story: &Story, user: &str, arguments: &str) -> bool {
    let form =
        format!("Action=AssumeRoleWithLDAPIdentity&Version=2011-06-15&LDAPUsername={user}&LDAPPassword=password");
    let script = format!(
        r#"answer=$(wget -qO- --post-data '{form}' http://minio/)
        field() {{ echo "$answer" | sed -n "s|.*<$1>\(.*\)</$1>.*|\1|p"; }}
        echo note >/tmp/note
        MC_HOST_s3="http://$(field AccessKeyId):$(field SecretAccessKey):$(field SessionToken)@minio" mc {arguments}"#
    );
    story.try_sh(&script).is_ok()
}

#[test]
fn directory_users_and_groups_have_exactly_their_policies() {
    let (write, read) = ("cp /tmp/note s3/logs/", "cat s3/logs/note");
    let story = Story::begin();
    story.serve("ldap", &images::ldap(), 1389, DIRECTORY);
    let grant = |name: &str, access: &str| json!({"name": name, "buckets": [{"name": "logs", "access": access}]});
    let declared = json!({
        "env": environment(SETTINGS),
        "buckets": [{"name": "logs"}],
        "policies": [grant("logs-rw", "ReadWrite"), grant("logs-ro", "Read")],
        "users": [{"name": "local", "generate": true}],
        "groups": [{"name": "local"}],
        "ldapBindings": [
            {"user": "CN=ada, OU=People, DC=example", "policies": ["logs-rw"]},
            {"group": "cn=ops team,ou=groups,dc=example", "policies": ["logs-ro"]},
            {"user": "cn=Ada,ou=people,dc=example", "policies": ["consoleAdmin"]},
            {"user": "cn=nobody,ou=people,dc=example", "policies": ["logs-ro"]},
        ],
    });
    declare(&story, "2s", declared);
    story.ready();
    let pending = [
        "Group local: LDAPEnabled",
        "User local: LDAPEnabled",
        "LDAPBinding user:cn=ada,ou=people,dc=example: Duplicate",
        "LDAPBinding user:cn=nobody,ou=people,dc=example: NotInDirectory",
    ];
    await_pending(&story, &pending);
    story.edit(|spec| {
        (spec["users"], spec["groups"]) = (json!([]), json!([]));
        spec["ldapBindings"].as_array_mut().unwrap().truncate(2);
    });
    story.synced();
    assert!(can(&story, "Ada", write) && !can(&story, "Ada", "mb s3/other"));
    assert!(can(&story, "Ben", read) && !can(&story, "Ben", write) && !can(&story, "Cy", read));

    let root = story.root();
    root.sh("mc idp ldap policy attach s3 readwrite --group 'cn=Ops Team,ou=groups,dc=example'");
    root.sh("mc idp ldap policy detach s3 logs-rw --user cn=Ada,ou=people,dc=example");
    await_event(&story, "DriftRepaired: LDAPBinding group:cn=ops team,ou=groups,dc=example (policies)");
    await_event(&story, "DriftRepaired: LDAPBinding user:cn=ada,ou=people,dc=example");
    assert!(can(&story, "Ada", write) && !can(&story, "Ben", write));

    // Ada leaves the directory before her binding goes, and Cy holds a policy that the Tenant drops.
    story.kubectl("exec ldap -- ldapdelete -x -H ldap://localhost:1389 -D cn=admin,dc=example -w admin-password cn=Ada,ou=people,dc=example");
    root.sh("mc idp ldap policy attach s3 logs-ro --user cn=Cy,ou=people,dc=example");
    story.edit(|spec| (spec["ldapBindings"], spec["policies"]) = (json!([]), json!([])));
    await_pending(&story, &["Policy logs-ro: PolicyInUse"]);
    assert!(can(&story, "Cy", read) && !can(&story, "Ben", read));
    root.sh("mc idp ldap policy detach s3 logs-ro --user cn=Cy,ou=people,dc=example");
    story.synced();
    assert!(!root.sh("mc admin policy list s3; mc idp ldap policy entities s3").contains("logs-"));
    assert_eq!(story.count_events("DriftRepaired"), 2);

    // In the form of MinIO's own operator, a directory's user is made an administrator, once.
    story.put_secret("cy", &[("CONSOLE_ACCESS_KEY", "cn=Cy,ou=people,dc=example"), ("CONSOLE_SECRET_KEY", "")]);
    story.edit(|spec| spec["users"] = json!([{"name": "cy"}]));
    story.synced();
    assert!(can(&story, "Cy", "mb s3/by-cy"));
    root.sh("mc idp ldap policy detach s3 consoleAdmin --user cn=Cy,ou=people,dc=example; mc rb --force s3/logs");
    await_event(&story, "DriftRepaired: Bucket logs");
    story.synced();
    assert!(!can(&story, "Cy", "mb s3/again"));
    a_team_gets_a_bucket_and_is_told_to_use_sts(&story);
}

fn a_team_gets_a_bucket_and_is_told_to_use_sts(story: &Story) {
    story.edit(|spec| spec["selfService"] = story.self_service(json!({})));
    let team = story.team();
    team.claim("data", json!({"secretName": "data"}));
    let bucket = team.reports("BucketClaim", "data", "LDAPEnabled")["bucketName"].take();
    assert_eq!(team.find("Secret", "data"), None);
    team.granted("app", json!({"buckets": [{"claim": "data", "access": "ReadWrite"}], "serviceAccountName": "app"}));
    team.apply(json!({"kind": "ServiceAccount", "metadata": {"name": "app"}}));
    let (form, target) = (form(&team.token("app", AUDIENCE)), format!("/sts/{}", story.namespace));
    let session = story.sts_replicas()[0].post(&target, &form).unwrap();
    story.as_session(&session, &format!("echo hi | mc pipe s3/{}/note", bucket.as_str().unwrap())).unwrap();
    assert!(story.as_session(&session, "mc ls s3/logs").is_err());
}

#[test]
fn local_accounts_dropped_under_ldap_do_not_return_without_it() {
    let story = Story::begin();
    let user = json!({
        "name": "app", "generate": true, "policies": ["rw"], "groups": ["team"],
        "accessKeys": [{"name": "key", "generate": true}],
    });
    let declared = json!({
        "buckets": [{"name": "logs"}],
        "policies": [{"name": "rw", "buckets": [{"name": "logs", "access": "ReadWrite"}]}],
        "groups": [{"name": "team", "policies": ["rw"]}],
        "users": [user],
    });
    declare(&story, "2s", declared);
    story.serve("ldap", &images::ldap(), 1389, DIRECTORY);
    story.synced();
    story.put_secret("directory", &[("password", "admin-password")]);
    let directory = json!({
        "address": "ldap:1389", "tls": "None", "bindDN": "cn=nobody,dc=example",
        "bindPasswordSecret": {"name": "directory", "key": "password"},
        "userSearch": {"baseDNs": ["ou=people,dc=example"], "filter": "(cn=%s)"},
        "groupSearch": {"baseDNs": ["ou=groups,dc=example"], "filter": "(member=%d)"},
    });
    story.edit(|spec| spec["identity"] = json!({"ldap": directory}));
    story.says("Stalled", "PreflightFailed", "Invalid Credentials");
    story.edit(|spec| spec["identity"]["ldap"]["bindDN"] = "cn=admin,dc=example".into());
    story.reports("TargetsOnline", "Online");
    await_pending(&story, &["Group team: LDAPEnabled", "User app: LDAPEnabled", "AccessKey key: LDAPEnabled"]);
    story.edit(|spec| ["policies", "groups", "users"].into_iter().for_each(|list| spec[list] = json!([])));
    await_pending(&story, &["User app: LDAPEnabled", "Group team: LDAPEnabled", "Policy rw: PolicyInUse"]);

    let servers = story.processes();
    story.edit(|spec| spec["identity"] = json!({}));
    story.restarted(&servers);
    story.synced();
    assert_eq!(story.root().sh("mc admin user list s3; mc admin group list s3").trim(), "");
}
