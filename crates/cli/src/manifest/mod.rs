//! Manifests, read and checked as kubectl, the API server and the operator would in turn.

mod claims;
mod external;
mod files;
mod schema;

use std::{collections::BTreeMap, fmt, path::PathBuf};

pub use claims::ClaimedBucket;
use clap::Args;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tenantry_api::{
    StringMap, Tenant,
    external::ExternalTenant,
    self_service::{BucketAccess, BucketClaim, crds},
    validate::{Invalid, validate},
};
use tenantry_iam::preview;
use tenantry_runtime::Source;
use tenantry_tenant::{Options, preview::Supplied};

use crate::{consent::Place, exit::Failure, lookup::Kind, operator::Overrides};

#[derive(Args)]
pub struct Files {
    /// A YAML or JSON file, a directory of them, or - for standard input. May be repeated
    #[arg(short, long, required = true, value_name = "FILE")]
    pub filename: Vec<PathBuf>,
    /// Read subdirectories too
    #[arg(short = 'R', long)]
    pub recursive: bool,
    #[command(flatten)]
    pub operator: Overrides,
}

/// Something wrong or doubtful in a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    pub severity: Severity,
    pub file: String,
    /// Such as `Tenant acme`. Empty if the remark is about the file.
    pub object: String,
    /// The field's path. Empty if the remark is about the whole object.
    pub path: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        let parts = [severity, &self.file, &self.object, &self.path, &self.message];
        f.write_str(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": "))
    }
}

/// A Tenant that fits the schema.
pub struct Declared {
    pub file: String,
    pub tenant: Tenant,
    /// As it was written, with its namespace filled in.
    pub written: Value,
}

/// An ExternalTenant, a BucketClaim or a BucketAccess that fits the schema.
pub struct Written<K> {
    pub file: String,
    pub object: K,
    /// As it was written, with its namespace filled in.
    pub document: Value,
    pub names_namespace: bool,
}

impl<K: DeserializeOwned> Written<K> {
    fn of(file: &str, document: Value, names_namespace: bool) -> serde_json::Result<Self> {
        Ok(Self { file: file.into(), object: K::deserialize(&document)?, document, names_namespace })
    }
}

impl<K: Kind> Written<K> {
    fn remark(&self, preview::Remark { path, message, is_error }: preview::Remark) -> Remark {
        let severity = if is_error { Severity::Error } else { Severity::Warning };
        let object = format!("{} {}", K::kind(&()), Place::of(&self.object).name);
        Remark { severity, file: self.file.clone(), object, path, message }
    }
}

#[derive(Default)]
pub struct Manifests {
    pub tenants: Vec<Declared>,
    pub externals: Vec<Written<ExternalTenant>>,
    pub claims: Vec<Written<BucketClaim>>,
    pub accesses: Vec<Written<BucketAccess>>,
    /// The labels of the Namespaces in the files.
    pub namespaces: BTreeMap<String, StringMap>,
    /// How many objects of the operator's kinds were found, valid or not.
    pub checked: usize,
    pub remarks: Vec<Remark>,
    /// The Secrets and ConfigMaps in the files, by namespace.
    supplied: BTreeMap<String, Supplied>,
    /// The last file that has each object, by its kind, namespace and name.
    declared_in: BTreeMap<[String; 3], String>,
}

impl Manifests {
    /// Objects that name no namespace are in `namespace`. Kinds that the operator does not read are passed over.
    pub fn read(files: &Files, namespace: &str) -> Result<Self, Failure> {
        let mut manifests = Self::default();
        for (file, bytes) in files::read(&files.filename, files.recursive)? {
            match files::documents(&bytes) {
                Ok(documents) => documents.into_iter().for_each(|it| manifests.add(&file, it, namespace)),
                Err(problem) => manifests.refuse(&file, "", "", problem),
            }
        }
        if manifests.checked == 0 && !manifests.has_errors() {
            manifests.refuse(
                "",
                "",
                "",
                "found no Tenant, ExternalTenant, BucketClaim or BucketAccess; check --filename".into(),
            );
        }
        Ok(manifests)
    }

    pub fn has_errors(&self) -> bool {
        self.remarks.iter().any(|remark| remark.severity == Severity::Error)
    }

    /// The Secrets and ConfigMaps that come with a Tenant.
    pub fn supplied(&self, tenant: &Tenant) -> Supplied {
        self.supplied.get(tenant.namespace()).cloned().unwrap_or_default()
    }

    fn refuse(&mut self, file: &str, object: &str, path: &str, message: String) {
        let (file, object, path) = (file.into(), object.into(), path.into());
        self.remarks.push(Remark { severity: Severity::Error, file, object, path, message });
    }

    fn add(&mut self, file: &str, mut document: Value, default_namespace: &str) {
        let text = |pointer| document.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (version, kind, name) = (text("/apiVersion"), text("/kind"), text("/metadata/name"));
        let namespace = Some(text("/metadata/namespace")).filter(|it| !it.is_empty());
        let names_namespace = namespace.is_some();
        let namespace = namespace.unwrap_or_else(|| default_namespace.into());
        let object = format!("{kind} {name}").trim().to_owned();
        let group = version.split_once('/').map_or("", |(group, _)| group);
        let crd = match (group, kind.as_str()) {
            ("" | "minio.min.io" | "tenantry.dev", "BucketClaim") => crds::bucket_claim(),
            ("" | "minio.min.io" | "tenantry.dev", "BucketAccess") => crds::bucket_access(),
            ("" | "minio.min.io" | "tenantry.dev", "ExternalTenant") => tenantry_api::external::crd(),
            ("tenantry.dev", "Backup") => tenantry_api::backup::crd(),
            ("minio.min.io", _) | ("" | "tenantry.dev", "Tenant") => tenantry_api::crd::tenant(),
            ("sts.min.io", _) => tenantry_api::binding::crd(),
            ("tenantry.dev", _) if document.pointer("/spec/endpoint").is_some() => tenantry_api::external::crd(),
            ("tenantry.dev", _) if document.pointer("/spec/buckets").is_some() => crds::bucket_access(),
            ("tenantry.dev", _) => crds::bucket_claim(),
            ("", "Namespace") => {
                let labels = document.pointer("/metadata/labels").and_then(|it| StringMap::deserialize(it).ok());
                return drop(self.namespaces.insert(name, labels.unwrap_or_default()));
            }
            ("", "Secret" | "ConfigMap") => {
                let supplied = self.supplied.entry(namespace).or_default();
                match source(&kind, &document) {
                    Ok(source) if kind == "Secret" => drop(supplied.secrets.insert(name, source)),
                    Ok(source) => drop(supplied.config_maps.insert(name, source)),
                    Err((path, problem)) => self.refuse(file, &object, path, problem.into()),
                }
                return;
            }
            (_, "") if document.pointer("/spec/pools").is_some() => tenantry_api::crd::tenant(),
            _ => return,
        };

        self.checked += 1;
        let faults = schema::check(&crd, &mut document);
        if !faults.is_empty() || kind == "PolicyBinding" || kind == "Backup" {
            return faults.into_iter().for_each(|(path, problem)| self.refuse(file, &object, &path, problem));
        }
        if let Some(metadata) = document.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.insert("namespace".into(), namespace.as_str().into());
        }
        if let Some(earlier) = self.declared_in.insert([kind.clone(), namespace, name], file.into()) {
            let message = format!("{earlier} declares it too, and whichever is applied last holds");
            let (file, object, path) = (file.into(), object.clone(), String::new());
            self.remarks.push(Remark { severity: Severity::Warning, file, object, path, message });
        }
        let outcome = match kind.as_str() {
            "ExternalTenant" => Written::of(file, document, names_namespace).map(|it| self.externals.push(it)),
            "BucketClaim" => Written::of(file, document, names_namespace).map(|it| self.claims.push(it)),
            "BucketAccess" => Written::of(file, document, names_namespace).map(|it| self.accesses.push(it)),
            _ => Tenant::deserialize(&document)
                .map(|tenant| self.tenants.push(Declared { file: file.into(), tenant, written: document })),
        };
        outcome.unwrap_or_else(|error| self.refuse(file, &object, "", error.to_string()));
    }

    /// Puts each Tenant through both controllers, as a new one. Returns the objects that they would make.
    pub fn dry_run(&mut self, options: &Options) -> Vec<Value> {
        let mut objects = Vec::new();
        for Declared { file, tenant, .. } in &self.tenants {
            let supplied = self.supplied.get(tenant.namespace()).cloned().unwrap_or_default();
            let mut remark = |is_error: bool, path: &str, message: String| {
                let severity = if is_error { Severity::Error } else { Severity::Warning };
                let (file, object) = (file.clone(), format!("Tenant {}", tenant.name()));
                self.remarks.push(Remark { severity, file, object, path: path.into(), message });
            };
            if let Err(Invalid::Field { path, problem }) = validate(tenant) {
                remark(true, &path, problem);
            } else {
                match tenantry_tenant::preview::render(tenant, options, &supplied) {
                    Ok(made) => {
                        objects.extend(made.objects);
                        made.warnings.into_iter().for_each(|it| remark(false, field_of(tenant, &it), it.message));
                    }
                    Err(problems) => {
                        problems.into_iter().for_each(|it| remark(true, field_of(tenant, &it), it.message))
                    }
                }
            }
            tenantry_backup::validate(&tenant.spec).into_iter().for_each(|it| remark(true, "", it.message));
            for it in preview::check(&tenant.spec, &supplied.secrets, &supplied.config_maps) {
                remark(it.is_error, &it.path, it.message);
            }
        }
        objects
    }
}

/// The field that one of the tenant controller's problems leads back to.
fn field_of(tenant: &Tenant, problem: &tenantry_tenant::preview::Finding) -> &'static str {
    let spec = &tenant.spec;
    let names_variable = spec.env.iter().any(|variable| problem.message.contains(&variable.name));
    match problem.reason.as_str() {
        "InvalidRootCredentials" if spec.root_credentials.is_some() => "spec.rootCredentials",
        "InvalidRootCredentials" | "InvalidEnvironment" | "InvalidParity" => {
            if names_variable || spec.configuration.is_none() { "spec.env" } else { "spec.configuration" }
        }
        "FieldDeprecated" => "spec.credsSecret",
        _ => "spec",
    }
}

fn source(kind: &str, object: &Value) -> Result<Source, (&'static str, &'static str)> {
    let (encoded, plain) = if kind == "Secret" { ("data", "stringData") } else { ("binaryData", "data") };
    let field = |name| object.get(name).unwrap_or_default();
    let binary = Option::<BTreeMap<String, String>>::deserialize(field(encoded)).ok().and_then(|values| {
        // Kubernetes overlooks the line breaks that `base64` puts in.
        let decode = |text: String| ByteString::deserialize(Value::from(text.replace(['\r', '\n'], ""))).ok();
        values.into_iter().flatten().map(|(key, text)| Some((key, decode(text)?.0))).collect::<Option<Vec<_>>>()
    });
    let text =
        Option::<StringMap>::deserialize(field(plain)).map_err(|_| (plain, "a value is not a string; quote it"))?;
    let binary = binary.ok_or((encoded, "a value is not base64; encode it"))?;
    let text = text.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
    Ok(Source { data: binary.into_iter().chain(text).collect(), ..Source::default() })
}
