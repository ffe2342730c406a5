//! What Kubernetes' built-in roles may do with Tenants and PolicyBindings.

use tenantry_e2e::{Story, wait};

#[test]
fn the_built_in_roles_cover_tenants_and_bindings_but_not_their_status() {
    let story = Story::begin();
    for role in ["view", "edit", "admin"] {
        story.kubectl(&format!("create rolebinding {role} --clusterrole {role} --user {role}"));
    }
    let may = |user: &str, what: &str| {
        story.try_kubectl(&format!("auth can-i --as {user} {what}").split(' ').collect::<Vec<_>>(), b"").is_ok()
    };
    for kind in ["tenants.minio.min.io", "policybindings.sts.min.io"] {
        wait("the bindings to take effect", || may("admin", &format!("create {kind}")));
        let rights =
            |user| ["list", "create", "patch --subresource status"].map(|verb| may(user, &format!("{verb} {kind}")));
        assert_eq!([rights("view"), rights("edit")], [[true, false, false], [true, true, false]], "{kind}");
    }
}
