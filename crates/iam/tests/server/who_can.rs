//! What the plugin says of access, against what the server does with each identity's own requests.

use serde_json::{Value, json};
use tenantry_iam::preview::{Answer, Grantee, GranteeKind, Operation, Owners, Question, Use, who_can};
use tenantry_minio::{
    Credentials,
    iam::{Holder, Limits, confining},
};

use crate::support::{Minio, PASSWORD, S3, Tenant, synced};

const OBJECTS: [&str; 5] = ["top", "a/x", "a/b/x.gz", "b/x", "variable/x"];

const DECLARED: &str = "
policies: [{name: docs, buckets: [{name: logs, prefix: a/, access: Read}]}]
users:
- {name: alice, policies: [readwrite], accessKeys: [{name: reader, policy: docs}]}
- {name: bob, policies: [docs]}
- {name: carol, policies: [readwrite], disabled: true}
buckets: [{name: logs}]
";

/// Users that are made by hand, each with a policy of its name.
const USERS: [(&str, &str); 16] = [
    ("whole", "Allow s3:* logs, Allow s3:* logs/*"),
    ("objects", "Allow s3:* logs/*"),
    ("bare", "Allow s3:ListBucket logs, Allow s3:GetObject logs"),
    ("elsewhere", "Allow s3:* logs2/*, Allow s3:* log"),
    ("wildcards", "Allow s3:Get* l?g*, Allow s3:PutObject */b/*"),
    ("suffix", "Allow s3:GetObject logs/*.gz"),
    ("versions", "Allow s3:GetObjectVersion logs/*, Allow s3:ListBucketVersions logs"),
    ("denied", "Allow s3:* *, Deny s3:* logs/a/*, Deny s3:DeleteObject *"),
    ("shut-out", "Allow s3:* *, Deny s3:* logs*"),
    ("all-but", "Allow s3:GetObject !logs/a/*"),
    ("nothing-but", "Allow s3:* *, Deny s3:* !logs/b/*"),
    ("variable", "Allow s3:* logs/${aws:username}/*"),
    ("own-bucket", "Allow s3:* ${aws:username}/*"),
    ("if-tls", "Allow s3:GetObject logs/* if"),
    ("unless-tls", "Allow s3:GetObject logs/*, Deny s3:GetObject logs/* if"),
    ("publisher", "Allow s3:PutBucketPolicy logs"),
];

/// Statements as `Effect action resource`, with `!` before a NotResource and `if` after one that needs TLS.
fn document(text: &str) -> Value {
    let statement = |text: &str| {
        let words = Vec::from_iter(text.split(' '));
        let (key, name) = words[2].strip_prefix('!').map_or(("Resource", words[2]), |it| ("NotResource", it));
        let mut statement = json!({"Effect": words[0], "Action": [words[1]], key: [format!("arn:aws:s3:::{name}")]});
        if words.len() > 3 {
            statement["Condition"] = json!({"Bool": {"aws:SecureTransport": "true"}});
        }
        statement
    };
    json!({"Version": "2012-10-17", "Statement": Vec::from_iter(text.split(", ").map(statement))})
}

async fn ask(minio: &Minio, owners: &Owners, wanted: Use) -> Answer {
    let client = Minio::client(minio.address);
    let question = Question { wanted, bucket: "logs", root: Some("root"), owners, bindings: &[] };
    who_can(&client, &client.info().await.unwrap(), &question).await.unwrap()
}

fn find<'a>(answer: &'a Answer, name: &str) -> Option<&'a Grantee> {
    answer.grantees.iter().find(|it| it.name == name)
}

async fn can(s3: &S3, login: (&str, &str), operation: Operation, object: &str) -> bool {
    let (path, prefix) = (format!("logs/{object}"), object.replace('/', "%2F"));
    match operation {
        Operation::Download => s3.can(login, "GET", &path).await,
        Operation::Upload => s3.can(login, "PUT", &path).await,
        Operation::Delete => {
            s3.can(login, "DELETE", &path).await && s3.can(("root", "root-password"), "PUT", &path).await
        }
        Operation::List => {
            s3.can(login, "GET", &format!("logs?prefix={prefix}")).await
                || s3.can(login, "GET", &format!("logs?prefix={prefix}&versions=")).await
        }
    }
}

/// Requires that the login can do all that is said to be certain, and nothing that is not said to be possible.
async fn verify(s3: &S3, answers: &[(Use, Answer)], name: &str, login: (&str, &str)) {
    for (wanted, answer) in answers {
        let grantee = find(answer, name);
        for (operation, object) in wanted.operations().into_iter().flat_map(|it| OBJECTS.map(|object| (it, object))) {
            let rights = || grantee.iter().flat_map(|it| &it.rights).filter(|it| it.operation == operation);
            let is_said = match can(s3, login, operation, object).await {
                true => rights().any(|it| it.objects.may_contain(object)),
                false => !rights().any(|it| it.objects.contain(object)),
            };
            assert!(is_said, "{name} {operation:?} {object}: {grantee:#?}");
        }
    }
}

#[tokio::test]
async fn each_identity_can_do_what_is_said_of_it_and_no_more() {
    let minio = Minio::start().await;
    let (mut tenant, client, s3) = (Tenant::new(&minio), Minio::client(minio.address), S3::new(minio.address));
    synced(tenant.apply(DECLARED).await);
    for object in OBJECTS {
        assert!(s3.can(("root", "root-password"), "PUT", &format!("logs/{object}")).await);
    }
    let attach = async |holder, name: &str, policy: &str| {
        client.set_policies(holder, name, &[policy.into()].into()).await.unwrap();
    };
    for (name, statements) in USERS {
        client.put_policy(name, &document(statements)).await.unwrap();
        client.put_user(&Credentials::new(name, PASSWORD), true).await.unwrap();
        attach(Holder::User, name, name).await;
    }
    let members = [("member", "staff", "whole"), ("curbed", "interns", "denied"), ("former", "closed", "whole")];
    for (user, group, policy) in members {
        client.put_user(&Credentials::new(user, PASSWORD), true).await.unwrap();
        client.join_group(group, user).await.unwrap();
        attach(Holder::Group, group, policy).await;
    }
    attach(Holder::User, "curbed", "whole").await;
    client.disable_group("closed").await.unwrap();
    let limited = |text| Some(confining(document(text)));
    let keys = [
        ("key-of-root", "root", None),
        ("limited-root", "root", limited("Allow s3:GetObject logs/b/*")),
        ("key-of-member", "member", None),
        ("narrowed", "denied", limited("Allow s3:* logs/a*, Allow s3:* logs/b/*")),
        ("key-of-variable", "variable", None),
        ("astray", "whole", limited("Allow s3:* other/*")),
        ("loose", "whole", Some(document("Allow s3:* other/*"))),
        ("turned-off", "whole", None),
        ("key-of-disabled", "suffix", None),
    ];
    for (name, user, policy) in keys.clone() {
        let (key, limits) = (Credentials::new(name, PASSWORD), Limits { policy, expires: None });
        client.create_access_key(user, &key, &limits).await.unwrap();
    }
    client.disable_access_key("turned-off", None).await.unwrap();
    let mut public = document("Allow s3:GetObject logs/b/*, Allow s3:ListBucket logs, Allow s3:PutObject logs/*");
    for (index, principal) in ["*", "*", "elsewhere"].into_iter().enumerate() {
        public["Statement"][index]["Principal"] = json!({"AWS": [principal]});
    }
    client.set_bucket_policy("logs", Some(&public)).await.unwrap();

    let owners = Owners::of(tenant.record());
    let both = async || {
        [(Use::Read, ask(&minio, &owners, Use::Read).await), (Use::Write, ask(&minio, &owners, Use::Write).await)]
    };
    let answers = both().await;
    for name in USERS.map(|it| it.0).into_iter().chain(members.map(|it| it.0)).chain(keys.map(|it| it.0)) {
        verify(&s3, &answers, name, (name, PASSWORD)).await;
    }
    for name in ["alice", "bob", "carol", "reader"] {
        verify(&s3, &answers, &format!("secret/{name}"), (name, PASSWORD)).await;
    }
    verify(&s3, &answers, "anyone", ("", "")).await;
    verify(&s3, &answers, "root", ("root", "root-password")).await;

    let [(_, read), _] = &answers;
    for name in ["elsewhere", "shut-out", "own-bucket", "former", "closed", "astray", "turned-off", "secret/carol"] {
        assert_eq!(find(read, name), None);
    }
    let conditional = read.grantees.iter().filter(|it| it.rights.iter().any(|it| it.objects.conditional));
    assert_eq!(Vec::from_iter(conditional.map(|it| &*it.name)), ["if-tls", "unless-tls"]);
    let of = |name| find(read, name).unwrap();
    assert_eq!(
        [&of("publisher").indirect, &of("loose").indirect],
        [&["s3:PutBucketPolicy"], &["admin:CreateServiceAccount"]]
    );
    assert_eq!(
        (of("staff").kind, of("staff").made_by_hand, of("secret/bob").made_by_hand),
        (GranteeKind::Group, true, false)
    );
    assert_eq!(
        (Vec::from_iter(&of("member").policies), &*of("secret/reader").notes[0]),
        (vec![&"whole".into()], "a key of secret/alice")
    );
    assert!(read.policies.contains("readonly") && !read.policies.contains("writeonly"), "{:?}", read.policies);

    client.disable_user("suffix").await.unwrap();
    let answers = both().await;
    for name in ["suffix", "key-of-disabled"] {
        verify(&s3, &answers, name, (name, PASSWORD)).await;
    }

    // A disabled group shuts its members out altogether, which MinIO does not promise, so they are still listed.
    attach(Holder::User, "former", "whole").await;
    assert!(!can(&s3, ("former", PASSWORD), Operation::Download, "top").await);
    let read = ask(&minio, &owners, Use::Read).await;
    assert_eq!(find(&read, "former").unwrap().notes, ["MinIO may refuse it while its group closed is disabled"]);
}
