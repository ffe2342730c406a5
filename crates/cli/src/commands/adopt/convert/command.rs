//! What a container's command line tells the server. No message quotes it, since a script may hold a password.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::Container;
use tenantry_api::{Logging, StringMap, names::SERVER_PORT};
use tenantry_tenant::preview::Finding;

use super::variables::Variables;
use crate::commands::adopt::remarks::Refusal;

/// Flags for which MinIO also reads `MINIO_<FLAG>`.
const AS_VARIABLES: [&str; 15] = [
    "shutdown-timeout",
    "idle-timeout",
    "read-header-timeout",
    "conn-user-timeout",
    "interface",
    "dns-cache-ttl",
    "max-idle-conns-per-host",
    "crossdomain-xml",
    "memlimit",
    "send-buf-size",
    "recv-buf-size",
    "log-dir",
    "log-size",
    "log-prefix",
    "listeners",
];
const SWITCHES: [&str; 6] = ["json", "quiet", "anonymous", "compat", "no-compat", "log-compress"];
const BITNAMI_CONSOLE_PORT: &str = "9001";

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    /// Whether the image's entrypoint makes the command line out of variables, as Bitnami's does.
    pub is_implied: bool,
    /// Whether a script runs other commands too.
    pub does_more: bool,
    pub certificates: Option<PathBuf>,
    pub console_port: Option<i32>,
    pub logging: Logging,
    /// The other flags, as variables.
    pub variables: StringMap,
}

impl Command {
    pub fn of(container: &Container, variables: &Variables) -> Result<Self, Finding> {
        let words = words(container, variables)?;
        let verb = words.iter().position(|word| ["server", "gateway"].contains(&word.as_str()));
        if verb.and_then(|at| words.get(at)).is_some_and(|word| word == "gateway") {
            return Err(Refusal::GatewayMode.because(
                "the server is a gateway, and keeps its objects in another store; copy them to a new Tenant with mc mirror",
            ));
        }
        let (before, after) = words.split_at(verb.unwrap_or_default());
        let start = before.iter().rposition(|word| ["minio", "silo"].contains(&file_name(word))).unwrap_or_default();
        let (prelude, global) = before.split_at(start);
        let own = after.split(|word| ["&&", "||", "&", "|", ";"].contains(&word.as_str())).next().unwrap_or_default();
        let is_wrapper = |word: &String| word == "exec" || word.ends_with("entrypoint.sh");
        let mut command = Self {
            is_implied: verb.is_none(),
            does_more: own.len() < after.len() || !prelude.iter().all(is_wrapper),
            ..Self::default()
        };

        let text = |name: &str| variables.get(name).map(String::from);
        let (mut address, mut console) = (text("MINIO_ADDRESS"), text("MINIO_CONSOLE_ADDRESS"));
        if command.is_implied {
            address = text("MINIO_API_PORT_NUMBER").or(address);
            console = text("MINIO_CONSOLE_PORT_NUMBER").or(console).or(Some(BITNAMI_CONSOLE_PORT.into()));
            command.certificates = text("MINIO_CERTS_DIR").map(Into::into);
        }
        let mut rest = global.iter().chain(own);
        while let Some(word) = rest.next() {
            let Some(flag) = word.strip_prefix('-').map(|it| it.trim_start_matches('-')) else { continue };
            let (flag, value) = match flag.split_once('=') {
                Some((flag, value)) => (flag, value),
                None if SWITCHES.contains(&flag) || flag.is_empty() => (flag, "true"),
                None => (flag, rest.next().map(String::as_str).unwrap_or_default()),
            };
            let is_on = (value == "true").then_some(true);
            match flag {
                "" | "compat" => {}
                "address" => address = Some(value.into()),
                "console-address" => console = Some(value.into()),
                "certs-dir" | "S" => command.certificates = Some(value.into()),
                "config-dir" | "C" => drop(command.certificates.get_or_insert(Path::new(value).join("certs"))),
                "json" => command.logging.json = is_on,
                "quiet" => command.logging.quiet = is_on,
                "anonymous" => command.logging.anonymous = is_on,
                _ if AS_VARIABLES.contains(&flag) || flag == "log-compress" => {
                    let name = format!("MINIO_{}", flag.replace('-', "_").to_ascii_uppercase());
                    command.variables.insert(name, value.into());
                }
                _ => {
                    return Err(Refusal::SettingUnsupported
                        .because(format!("a Tenant cannot give its servers the flag --{flag}; remove it first")));
                }
            }
        }

        let port = |address: String| address.rsplit(':').next()?.trim_end_matches(';').parse::<i32>().ok();
        command.console_port = console.and_then(port);
        match address.and_then(port).filter(|port| *port != i32::from(SERVER_PORT)) {
            Some(port) => Err(Refusal::SettingUnsupported.because(format!(
                "the server listens on port {port}, and a Tenant's listen on {SERVER_PORT}; move it there first, \
                 which its Service's port need not follow"
            ))),
            None => Ok(command),
        }
    }
}

/// The command and its arguments, or the words of the script that a shell is given.
fn words(container: &Container, variables: &Variables) -> Result<Vec<String>, Finding> {
    let given = container.command.iter().chain(&container.args).flatten();
    let words = Vec::from_iter(given.map(|word| variables.expand(word).0));
    let [shell, options @ ..] = words.as_slice() else { return Ok(words) };
    if !["sh", "bash", "ash", "dash"].contains(&file_name(shell)) {
        return Ok(words);
    }
    let script = options.iter().skip_while(|word| !(word.starts_with('-') && word.contains('c')));
    let script = script.skip(1).find(|word| !word.starts_with('-')).map(|it| it.replace("\\\n", ""));
    let Some(script) = script else { return Ok(options.into()) };
    let substituted = |word: String| {
        let known = variables.all.keys().rev().filter_map(|name| Some((name, variables.get(name)?)));
        known.fold(word, |word, (name, value)| {
            word.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        })
    };
    let words = shlex::split(&script).ok_or_else(|| {
        Refusal::SettingUnsupported.because("the container's script cannot be read; start the server without one first")
    })?;
    Ok(words.into_iter().map(substituted).collect())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
