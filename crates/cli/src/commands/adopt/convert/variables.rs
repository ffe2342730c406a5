//! The variables that a server starts with, and where each comes from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use k8s_openapi::api::core::v1::{Container, EnvVar, EnvVarSource};
use regex::{Captures, Regex};
use tenantry_api::names::{ROOT_PASSWORD, ROOT_USER};
use tenantry_minio::Credentials;

use super::files::{File, Files};
use crate::commands::adopt::{
    found::Found,
    object::{Kind, Object},
};

pub const DEFAULT_ROOT: &str = "minioadmin";
pub const CONFIG_FILE: &str = "MINIO_CONFIG_ENV_FILE";
/// Each credential with its earlier name, and the file that MinIO's image reads it from.
const ROOT: [(&str, &str, &str); 2] =
    [(ROOT_USER, "MINIO_ACCESS_KEY", "access_key"), (ROOT_PASSWORD, "MINIO_SECRET_KEY", "secret_key")];

static REFERENCE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| Regex::new(r"\$\$|\$\(([^)]+)\)"));

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// The text in the manifest, before references in it are replaced.
    Literal(String),
    /// Text into which a Secret's value went.
    Derived,
    Key(Object, String),
    /// A line of the file that [`CONFIG_FILE`] names.
    ConfigFile,
    /// A field of the pod, or one of its resources.
    Pod(Box<EnvVarSource>),
}

#[derive(Clone)]
pub struct Variable {
    /// `None` if it differs from pod to pod.
    pub value: Option<String>,
    pub origin: Origin,
}

#[derive(Clone, Default)]
pub struct Variables {
    pub all: BTreeMap<String, Variable>,
    pub config_file: Option<File>,
    /// The files that the values came from.
    pub read: Vec<PathBuf>,
}

impl Variables {
    /// As the kubelet gives them to the container.
    pub fn of(found: &Found, container: &Container) -> Self {
        let mut variables = Self::default();
        for from in container.env_from.iter().flatten() {
            let secret = from.secret_ref.iter().map(|it| Kind::Secret.named(&it.name));
            for source in secret.chain(from.config_map_ref.iter().map(|it| Kind::ConfigMap.named(&it.name))) {
                for (key, value) in found.sources.get(&source).into_iter().flatten() {
                    let name = format!("{}{key}", from.prefix.as_deref().unwrap_or_default());
                    variables.all.insert(name, keyed(&source, key, value));
                }
            }
        }
        for entry in container.env.iter().flatten() {
            let resolved = variables.resolve(found, entry);
            variables.all.extend(resolved.map(|it| (entry.name.clone(), it)));
        }
        variables
    }

    /// Adds what MinIO itself reads when it starts, in its order, and gives root's credentials their present names.
    pub fn with_files(mut self, files: &Files) -> Self {
        for (name, earlier, default) in ROOT {
            for named in [earlier, name].map(|it| format!("{it}_FILE")) {
                let path = Path::new("/run/secrets").join(self.get(&named).unwrap_or(default));
                if let Some(file) = files.get(&path) {
                    self.all.insert(name.into(), keyed(&file.source, &file.key, &file.content));
                    self.read.push(path);
                }
            }
        }
        if let Some((path, file)) = self.get(CONFIG_FILE).and_then(|path| files.get_key_value(Path::new(path))) {
            for (name, value) in String::from_utf8_lossy(&file.content).lines().filter_map(assignment) {
                self.all.insert(name.into(), Variable { value: Some(value.into()), origin: Origin::ConfigFile });
            }
            self.config_file = Some(file.clone());
            self.read.push(path.clone());
        }
        for (name, earlier, _) in ROOT {
            let default = Variable { value: Some(DEFAULT_ROOT.into()), origin: Origin::Derived };
            let fallback = self.all.remove(earlier).unwrap_or(default);
            self.all.entry(name.into()).or_insert(fallback);
        }
        self
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all.get(name)?.value.as_deref().filter(|value| !value.is_empty())
    }

    pub fn root(&self) -> Credentials {
        let value = |name| self.get(name).unwrap_or_default().trim();
        Credentials::new(value(ROOT_USER), value(ROOT_PASSWORD))
    }

    /// Replaces each `$(NAME)`, as the kubelet does. Also returns the variables that went into the result.
    pub fn expand(&self, text: &str) -> (String, Vec<&Variable>) {
        let Ok(pattern) = &*REFERENCE else { return (text.into(), Vec::new()) };
        let mut used = Vec::new();
        let expanded = pattern.replace_all(text, |found: &Captures<'_>| {
            let Some(name) = found.get(1).map(|it| it.as_str()) else { return "$".into() };
            let variable = self.all.get(name);
            used.extend(variable);
            variable.and_then(|it| it.value.clone()).unwrap_or_else(|| format!("$({name})"))
        });
        (expanded.into(), used)
    }

    fn resolve(&self, found: &Found, entry: &EnvVar) -> Option<Variable> {
        let Some(from) = &entry.value_from else {
            let text = entry.value.clone().unwrap_or_default();
            let (value, used) = self.expand(&text);
            let is_open = |it: &&Variable| match &it.origin {
                Origin::Key(source, _) => source.kind != Kind::Secret,
                origin => *origin != Origin::Derived,
            };
            let origin = if used.iter().all(is_open) { Origin::Literal(text) } else { Origin::Derived };
            return Some(Variable { value: used.iter().all(|it| it.value.is_some()).then_some(value), origin });
        };
        let (source, key) = match (&from.secret_key_ref, &from.config_map_key_ref) {
            (Some(it), _) => (Kind::Secret.named(&it.name), &it.key),
            (_, Some(it)) => (Kind::ConfigMap.named(&it.name), &it.key),
            _ => {
                let is_namespace = from.field_ref.as_ref().is_some_and(|it| it.field_path == "metadata.namespace");
                let value = is_namespace.then(|| found.workload.namespace().into());
                return Some(Variable { value, origin: Origin::Pod(from.clone().into()) });
            }
        };
        Some(keyed(&source, key, found.sources.get(&source)?.get(key)?))
    }
}

fn keyed(source: &Object, key: &str, value: &[u8]) -> Variable {
    Variable { value: Some(String::from_utf8_lossy(value).into()), origin: Origin::Key(source.clone(), key.into()) }
}

/// A line of the form `[export ]NAME=value`, where the value may be in quotes.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    let (name, value) = line.strip_prefix("export").unwrap_or(line).trim().split_once('=')?;
    let unquoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    Some((name, unquoted.unwrap_or(value)))
}
