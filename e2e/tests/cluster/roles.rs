//! What Kubernetes' built-in roles may do with Tenantry's kinds.

use tenantry_e2e::{Story, wait};

#[test]
fn the_built_in_roles_cover_every_kind_but_not_its_status() {
    let story = Story::begin();
    for role in ["view", "edit", "admin"] {
        story.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {role}"));
    }
    let may = |user: &str, what: &str| {
        story.try_kubectl(&format!("auth can-i --as {user} {what}").split(' ').collect::<Vec<_>>(), b"").is_ok()
    };
    for crd in tenantry_api::installed::all_crds() {
        let kind = crd["metadata"]["name"].as_str().unwrap();
        wait("the bindings to take effect", || may("admin", &format!("create {kind}")));
        let rights =
            |user| ["list", "create", "patch --subresource status"].map(|verb| may(user, &format!("{verb} {kind}")));
        assert_eq!([rights("view"), rights("edit")], [[true, false, false], [true, true, false]], "{kind}");
    }
}
