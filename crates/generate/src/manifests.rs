//! `deploy/install.yaml`, and the objects of the kustomize bases.

use crate::{
    output::{Files, HEADER},
    source::{Part, Result, Source},
};

const NOTE: &str = "\
#
# The operator applies the CRDs when it starts. They are not in this file, so deleting it leaves them, and Tenants serve on.
# Keep Tenants out of namespace tenantry-system, which is in this file.
#
";

pub fn add(source: &Source, files: &mut Files) -> Result<()> {
    files.text("deploy/install.yaml", format!("{HEADER}{NOTE}{}", source.text));

    let base = |name: &str| format!("deploy/kustomize/{name}/generated.yaml");
    files.yaml(base("crds"), &source.crds)?;
    files.yaml(base("operator"), source.parts(&[Part::Operator]))?;
    files.yaml(base("cluster-rights"), source.parts(&[Part::ClusterRights]))?;
    files.yaml(base("all-namespaces"), source.parts(&[Part::Namespace, Part::TenantRights, Part::UserRoles]))?;
    files.yaml(base("watched-namespace"), &source.roles()?)
}
