//! The annotations that keep Helm, Argo CD and Flux from deleting an object.

use serde_json::{Value, json};
use tenantry_api::{StringMap, names};

pub const HELM_POLICY: &str = "helm.sh/resource-policy";
pub const KEEP: &str = "keep";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

/// Every tool's annotation is set, since not each of them shows on an object that it tracks.
pub fn wanted(present: &StringMap) -> StringMap {
    let options = present.get(ARGO_OPTIONS).into_iter().flat_map(|it| it.split(',')).map(str::trim);
    let others = options.filter(|it| !it.is_empty() && !it.starts_with("Prune=") && !it.starts_with("Delete="));
    let argo = Vec::from_iter(others.chain(["Prune=false", "Delete=false"])).join(",");
    [(HELM_POLICY.into(), KEEP.into()), (ARGO_OPTIONS.into(), argo), (FLUX_PRUNE.into(), "disabled".into())].into()
}

/// The annotations of a merge patch that takes an object's marks back to what they are now.
pub fn restoring(present: &StringMap) -> Value {
    wanted(present).into_keys().map(|key| (key.clone(), json!(present.get(&key)))).collect()
}

/// Whether a label or an annotation says who manages an object, and so has no place in a Tenant.
pub fn is_mark(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let tools = ["helm.sh", "argoproj.io", "fluxcd.io", "kubectl.kubernetes.io", "tenantry.dev", "v1.min.io"];
    [names::MANAGED_BY, "chart", "heritage"].contains(&key) || tools.iter().any(|tool| domain.ends_with(tool))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_sync_options_stay_and_the_way_back_restores_them() {
        let present = StringMap::from([(ARGO_OPTIONS.into(), "Replace=true, Prune=confirm".into())]);
        let marked = wanted(&present);
        assert_eq!(marked[ARGO_OPTIONS], "Replace=true,Prune=false,Delete=false");
        assert_eq!(wanted(&marked), marked);
        let annotations = json!({ARGO_OPTIONS: "Replace=true, Prune=confirm", HELM_POLICY: null, FLUX_PRUNE: null});
        assert_eq!(restoring(&present), annotations);
    }
}
