//! Upgrading the operator from release 0.1.0.

mod schema;
mod state;

use tenantry_e2e::{Mc, Story, json, wait};

const READ_PUBLISHED: &str = "mc cat s3/reports/published/summary";
const READ_DRAFT: &str = "mc cat s3/reports/draft";
const WRITE_REPORT: &str = "echo a >/tmp/a; mc cp /tmp/a s3/reports/published/new";
const WRITE_SCRATCH: &str = "echo a >/tmp/a; mc cp /tmp/a s3/scratch/new";
const ADMINISTER: &str = "mc admin user list s3";
const ACTIONS: [&str; 5] = [READ_PUBLISHED, READ_DRAFT, WRITE_REPORT, WRITE_SCRATCH, ADMINISTER];

/// A Secret's name, a client with the credentials that it held before the upgrade, and all that these may do.
type Identity = (&'static str, Mc, &'static [&'static str]);

fn identities(story: &Story) -> [Identity; 5] {
    let admin = story.secret("admin");
    [
        ("acme-root", story.root(), &ACTIONS),
        ("admin", story.mc(&admin["CONSOLE_ACCESS_KEY"], &admin["CONSOLE_SECRET_KEY"]), &ACTIONS),
        ("app", story.user("app"), &[READ_PUBLISHED, READ_DRAFT, WRITE_REPORT]),
        ("auditor", story.user("auditor"), &[READ_PUBLISHED, WRITE_SCRATCH]),
        ("dashboard", story.user("dashboard"), &[READ_PUBLISHED]),
    ]
}

/// Each action that fails though it is allowed, or that is not allowed and ends in anything but a denial.
fn surprises(identities: &[Identity]) -> Vec<String> {
    let is_denial = |error: &str| ["Access Denied", "Insufficient permissions"].iter().any(|it| error.contains(it));
    let mut found = Vec::new();
    for (secret, client, allowed) in identities {
        for action in ACTIONS {
            match (client.try_sh(action), allowed.contains(&action)) {
                (Ok(_), true) => {}
                (Err(error), false) if is_denial(&error) => {}
                (outcome, _) => found.push(format!("{secret}: {action}: {outcome:?}")),
            }
        }
    }
    found
}

#[test]
fn a_released_tenant_keeps_its_pods_its_credentials_and_its_records() {
    let story = state::restore();
    let identities = identities(&story);
    let [(_, root, _), _, (_, app, _), (_, auditor, _), (_, dashboard, _)] = &identities;
    wait("the Service to take writes", || root.can_store("scratch"));
    let users = || root.sh("mc admin user list s3").lines().count();
    let secrets = || ["acme-root", "acme-internal-ca", "acme-tls", "app", "dashboard"].map(|name| story.secret(name));
    let (processes, held) = (story.processes(), secrets());
    let settle = || {
        wait("both controllers to settle", || {
            assert!(!story.is("Stalled"), "{:?}", story.condition("Stalled"));
            assert_eq!(story.processes(), processes);
            let is_idle = story.condition("Reconciling").is_some_and(|it| it["status"] == "False");
            is_idle && story.is("Ready") && !story.is("Degraded") && story.is("IAMSynced")
        });
    };

    story.hand_over();
    settle();
    assert_eq!(surprises(&identities), [""; 0]);
    assert_eq!((users(), root.json("version info s3/reports")["versioning"]["status"].take()), (3, json!("Enabled")));
    assert!(secrets() == held, "a credential or certificate was replaced");

    // Only the record says that the operator made these. Without it they would count as adopted, and be retained.
    story.edit(|spec| {
        spec["users"][0]["accessKeys"] = json!([]);
        spec["users"].as_array_mut().unwrap().retain(|user| user["name"] != "auditor");
    });
    settle();
    wait("the user and the key to go", || {
        users() == 2 && [auditor, dashboard].iter().all(|it| it.try_sh(READ_PUBLISHED).is_err())
    });
    assert_eq!(app.sh(READ_DRAFT), "draft\n");
    assert_eq!(story.processes(), processes);
}
