//! `deploy/install.yaml`, and the objects of the kustomize bases.

use crate::{
    Result,
    output::{Files, HEADER, documents},
    source::{Part, Source},
};

const WARNING: &str = "\
#
# Deleting the CRDs in this file deletes every Tenant. To remove the operator alone:
#   kubectl delete -f install.yaml -l 'app.kubernetes.io/component!=crd'
";

pub fn add(source: &Source, files: &mut Files) -> Result<()> {
    files.text("deploy/install.yaml", format!("{HEADER}{WARNING}{}---\n{}", documents(&source.crds)?, source.text));

    let base = |name: &str| format!("deploy/kustomize/{name}/generated.yaml");
    files.yaml(base("crds"), &source.crds)?;
    files.yaml(base("operator"), source.parts(&[Part::Operator]))?;
    files.yaml(base("cluster-rights"), source.parts(&[Part::ClusterRights]))?;
    files.yaml(base("all-namespaces"), source.parts(&[Part::Namespace, Part::TenantRights, Part::UserRoles]))?;
    files.yaml(base("watched-namespace"), &source.roles()?)
}
