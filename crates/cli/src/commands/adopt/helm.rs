//! Helm's record of a release. `helm uninstall` looks for `helm.sh/resource-policy` there, and not on the live object.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Read, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectMeta, Patch, PatchParams},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_saphyr::DuplicateKeyPolicy;
use tenantry_runtime::{Doing, pages};
use tenantry_tenant::preview::Finding;

use super::{
    marks::{HELM_POLICY, KEEP},
    object::Object,
    remarks::{Refusal, Remarks},
};
use crate::{cluster::Cluster, exit::Failure};

const KEY: &str = "release";
const MAX_BYTES: u64 = 64 << 20;
const RELEASE_NAME: &str = "meta.helm.sh/release-name";
/// Flux keeps a release's record beside the HelmRelease, which may be in another namespace.
const FLUX_NAMESPACE: &str = "helm.toolkit.fluxcd.io/namespace";

/// What changes in the latest revision of one release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub release: String,
    pub namespace: String,
    pub secret: String,
    /// Each document of the manifest that changes, before and after.
    pub documents: BTreeMap<String, String>,
    /// What `helm uninstall` still deletes.
    #[serde(skip)]
    pub deleted: Vec<String>,
}

/// The edits that keep `kept`, in whichever releases have them.
pub async fn edits(
    cluster: &Cluster,
    workload: &ObjectMeta,
    kept: &BTreeSet<Object>,
    remarks: &mut Remarks,
) -> Result<Vec<Edit>, Failure> {
    let of_flux = workload.labels.as_ref().and_then(|it| it.get(FLUX_NAMESPACE));
    let of_flux = of_flux.filter(|it| tenantry_api::names::is_dns_label(it));
    let mut latest = BTreeMap::new();
    for namespace in BTreeSet::from_iter(of_flux.into_iter().chain([&cluster.namespace])) {
        let api = Api::<Secret>::namespaced(cluster.client.clone(), namespace);
        let params = ListParams::default().labels("owner=helm,status notin (superseded,uninstalled)");
        let mut all = pages::list(&api, &params, Some).await.doing(|| format!("list Helm's Secrets in {namespace}"))?;
        all.sort_by_key(|it| it.labels().get("version").and_then(|it| it.parse::<u64>().ok()));
        latest.extend(all.into_iter().map(|it| ((namespace, it.labels().get("name").cloned()), it)));
    }
    let own = workload.annotations.as_ref().and_then(|it| it.get(RELEASE_NAME));
    let mut edits = Vec::new();
    for secret in latest.values() {
        edits.extend(remarks.or_refuse(Edit::of(secret, &cluster.namespace, kept, own)).flatten());
    }
    if let Some(name) = own.filter(|name| !edits.iter().any(|it| it.release == **name)) {
        remarks.note(format!(
            "no Secret holds Helm release {name}; if Helm stores it elsewhere, never uninstall it, as that deletes the claims"
        ));
    }
    Ok(edits)
}

impl Edit {
    /// `None` if the release has none of `kept`. `own` is the release that the workload names.
    fn of(
        secret: &Secret,
        namespace: &str,
        kept: &BTreeSet<Object>,
        own: Option<&String>,
    ) -> Result<Option<Self>, Finding> {
        let name = secret.labels().get("name").cloned().unwrap_or_default();
        let refusal = |problem: &str| Refusal::ReleaseUnsafe.because(format!("Helm release {name} {problem}"));
        let unreadable = || refusal(&format!("cannot be read; repair or delete Secret {}", secret.name_any()));
        let Some(release) = decode(secret) else {
            return if own == Some(&name) { Err(unreadable()) } else { Ok(None) };
        };
        let text = |path: &str| release.pointer(path).and_then(Value::as_str).unwrap_or_default();

        let (mut documents, mut deleted, mut has_kept) = (BTreeMap::new(), Vec::new(), false);
        for document in split(text("/manifest")) {
            // As Helm reads it. Charts often write a label twice.
            let options =
                serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins, legacy_octal_numbers: true };
            let mut object = match serde_saphyr::from_str_with_options::<Value>(document, options) {
                Ok(object) => object,
                Err(_) if kept.iter().any(|it| mentions(document, it)) => return Err(unreadable()),
                Err(_) => continue,
            };
            let items = object.get("items").and_then(Value::as_array).into_iter().flatten();
            let is_kept = items.chain([&object]).any(|item| {
                let (kind, name, place) = identity(item);
                let place = if place.is_empty() { text("/namespace") } else { place };
                place == namespace && kept.iter().any(|it| it.kind.to_string() == kind && it.name == name)
            });
            has_kept |= is_kept;
            let (kind, name, _) = identity(&object);
            let policy = object.pointer("/metadata/annotations").and_then(|it| it.get(HELM_POLICY));
            if policy.is_some_and(|it| it == KEEP) || kind.is_empty() {
                continue;
            } else if !is_kept {
                deleted.push(format!("{kind} {name}"));
                continue;
            }
            annotate(&mut object);
            let comments = document.lines().take_while(|line| line.starts_with('#')).map(|line| format!("{line}\n"));
            // JSON is YAML, and leaves Helm's parser no doubt about any value.
            documents.insert(document.into(), format!("{}{object}", String::from_iter(comments)));
        }
        if has_kept && text("/info/status").starts_with("pending") {
            return Err(refusal("is being installed, upgraded or rolled back; let that finish"));
        }
        let (namespace, secret) = (secret.namespace().unwrap_or_default(), secret.name_any());
        Ok(has_kept.then_some(Self { release: name, namespace, secret, documents, deleted }))
    }

    pub async fn apply(&self, cluster: &Cluster) -> Result<(), Failure> {
        self.rewrite(cluster, self.documents.iter().collect()).await
    }

    pub async fn revert(&self, cluster: &Cluster) -> Result<(), Failure> {
        self.rewrite(cluster, self.documents.iter().map(|(before, after)| (after, before)).collect()).await
    }

    async fn rewrite(&self, cluster: &Cluster, changes: BTreeMap<&String, &String>) -> Result<(), Failure> {
        let (api, name) = (Api::<Secret>::namespaced(cluster.client.clone(), &self.namespace), &self.secret);
        let Some(secret) = api.get_opt(name).await.doing(|| format!("read Secret {name}"))? else { return Ok(()) };
        let data = rewritten(&secret, &changes).ok_or_else(|| {
            Failure::Problem(format!("Helm's record in Secret {name} is damaged; repair or delete it"))
        })?;
        let patch = json!({"metadata": {"resourceVersion": secret.resource_version()}, "data": {KEY: data}});
        let written = api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        Ok(written.map(drop).doing(|| format!("write Secret {name}"))?)
    }
}

fn rewritten(secret: &Secret, changes: &BTreeMap<&String, &String>) -> Option<ByteString> {
    let mut release = decode(secret)?;
    let manifest = release.get_mut("manifest")?;
    let documents = split(manifest.as_str()?).into_iter().map(|document| {
        let changed = changes.iter().find(|(from, _)| **from == document).map(|(_, to)| to.as_str());
        format!("---\n{}\n", changed.unwrap_or(document))
    });
    *manifest = String::from_iter(documents).into();
    encode(&release)
}

/// The documents of a manifest, as Helm divides it.
fn split(manifest: &str) -> Vec<&str> {
    let documents = manifest.trim().trim_start_matches("---").split("\n---");
    documents.map(str::trim).filter(|it| !it.is_empty()).collect()
}

fn mentions(document: &str, object: &Object) -> bool {
    document.contains(&format!("kind: {}", object.kind)) && document.contains(&object.name)
}

fn identity(object: &Value) -> (&str, &str, &str) {
    let text = |path: &str| object.pointer(path).and_then(Value::as_str).unwrap_or_default();
    (text("/kind"), text("/metadata/name"), text("/metadata/namespace"))
}

fn annotate(object: &mut Value) -> Option<()> {
    let mut place = object;
    for key in ["metadata", "annotations"] {
        place = place.as_object_mut()?.entry(key).or_insert(Value::Null);
        if !place.is_object() {
            *place = json!({});
        }
    }
    place.as_object_mut()?.insert(HELM_POLICY.into(), KEEP.into()).map(drop)
}

/// Helm stores JSON, compressed with gzip, in Base64 of its own.
fn decode(secret: &Secret) -> Option<Value> {
    let bytes = BASE64_STANDARD.decode(&secret.data.as_ref()?.get(KEY)?.0).ok()?;
    let mut text = Vec::new();
    let unpacked = GzDecoder::new(bytes.as_slice()).take(MAX_BYTES).read_to_end(&mut text);
    serde_json::from_slice(if unpacked.is_ok() { &text } else { &bytes }).ok()
}

fn encode(release: &Value) -> Option<ByteString> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::best());
    packer.write_all(release.to_string().as_bytes()).ok()?;
    Some(ByteString(BASE64_STANDARD.encode(packer.finish().ok()?).into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::adopt::object::Kind;

    const MANIFEST: &str = "---\n# Source: store/claim.yaml\nkind: PersistentVolumeClaim\nmetadata:\n  name: store\n  \
        labels: {a: b}\n  labels: {a: c}\n  annotations:\n---\nkind: ConfigMap\nmetadata: {name: store}\ndata:\n  script: |\n    \
        ---\n    x\n---\nkind: Service\nmetadata: {name: store, namespace: other}\n---\nkind: List\nitems:\n- kind: Service\n  \
        metadata: {name: store}\n";

    fn secret(manifest: &str, status: &str) -> Secret {
        let release = json!({"name": "store", "namespace": "ns", "manifest": manifest, "info": {"status": status}});
        let metadata = json!({"name": "record", "namespace": "ns", "labels": {"name": "store"}});
        serde_json::from_value(json!({"metadata": metadata, "data": {KEY: encode(&release)}})).unwrap()
    }

    fn edit(secret: &Secret) -> Result<Option<Edit>, Finding> {
        let kept = [Kind::PersistentVolumeClaim.named("store"), Kind::Service.named("store")];
        Edit::of(secret, "ns", &kept.into(), Some(&"store".into()))
    }

    #[test]
    fn only_what_is_kept_changes_and_the_way_back_restores_it() {
        let mut secret = secret(MANIFEST, "deployed");
        let first = edit(&secret).unwrap().unwrap();
        assert_eq!(first.deleted, ["ConfigMap store", "Service store"]);
        assert_eq!(first.documents.len(), 2);

        secret.data = Some([(KEY.into(), rewritten(&secret, &first.documents.iter().collect()).unwrap())].into());
        let release = decode(&secret).unwrap();
        let claim =
            split(release["manifest"].as_str().unwrap())[0].strip_prefix("# Source: store/claim.yaml\n").unwrap();
        let metadata = json!({"name": "store", "labels": {"a": "c"}, "annotations": {HELM_POLICY: KEEP}});
        assert_eq!(serde_json::from_str::<Value>(claim).unwrap()["metadata"], metadata);
        assert_eq!(edit(&secret).unwrap().unwrap().documents, BTreeMap::new());

        let back = first.documents.iter().map(|(before, after)| (after, before)).collect();
        secret.data = Some([(KEY.into(), rewritten(&secret, &back).unwrap())].into());
        assert_eq!(decode(&secret).unwrap()["manifest"], MANIFEST);
    }

    #[test]
    fn a_release_that_is_busy_or_unreadable_is_refused_unless_it_is_unrelated() {
        let mut damaged = secret(MANIFEST, "deployed");
        damaged.data = Some([(KEY.into(), ByteString(b"?".into()))].into());
        let broken = secret("kind: Service\nmetadata: {name: store", "deployed");
        for secret in [secret(MANIFEST, "pending-upgrade"), damaged, broken] {
            assert_eq!(edit(&secret).unwrap_err().reason, "ReleaseUnsafe");
        }
        assert_eq!(edit(&secret("kind: Service\nmetadata: {name: other}", "pending-upgrade")), Ok(None));
    }
}
