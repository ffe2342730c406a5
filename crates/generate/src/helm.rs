//! The charts' metadata and defaults, and the objects that the operator's templates start from.

use crate::{
    output::{Files, HEADER, documents},
    source::{Part, Result, Source, at, file_name, text},
};

const OBJECTS: &str = "deploy/helm/tenantry/generated";

pub fn add(source: &Source, files: &mut Files) -> Result<()> {
    for chart in ["tenantry", "tenant"] {
        let metadata = source.template(&format!("{chart}-chart.yaml"))?;
        files.text(format!("deploy/helm/{chart}/Chart.yaml"), format!("{HEADER}{metadata}"));
    }
    files.text("deploy/helm/tenantry/values.yaml", values(source)?);

    files.own(OBJECTS);
    let parts = [Part::Operator, Part::TenantRights, Part::ClusterRights, Part::UserRoles];
    let others = [
        source.manifests("deploy/monitoring/operator.yaml")?,
        source.manifests("deploy/monitoring/alerts.yaml")?,
        source.roles()?.into(),
    ];
    for object in source.crds.iter().chain(source.parts(&parts)).chain(others.iter().flatten()) {
        files.yaml(format!("{OBJECTS}/{}", file_name(object)?), [object])?;
    }
    files.text(format!("{OBJECTS}/dashboard.json"), source.file("deploy/monitoring/dashboard.json")?);
    Ok(())
}

fn values(source: &Source) -> Result<String> {
    let container = source.container()?;
    let (repository, _) = text(&container, "/image")?.rsplit_once(':').ok_or("the operator's image has no tag")?;
    let resources = documents([at(&container, "/resources")?])?;
    let values = source
        .template("tenantry-values.yaml")?
        .replace("$REPOSITORY", repository)
        .replace("$PULL_POLICY", text(&container, "/imagePullPolicy")?)
        .replace("$REPLICAS", &at(&source.object(Part::Operator, "Deployment")?, "/spec/replicas")?.to_string())
        .replace("$RESOURCES", &resources.trim_end().replace('\n', "\n  "));
    Ok(format!("{HEADER}{values}"))
}
