//! The command line. Doc comments are its help.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    commands::{heal, import, migrate, plan, restart, status},
    operator::Overrides,
};

const EXIT_CODES: &str = "Exit codes: 0 fine, 1 a problem was found, 2 wrong usage, 3 a file or the cluster could not be \
                          read, 4 there are changes (plan --exit-code), 5 timed out";

/// Inspect, check and operate the MinIO tenants that Tenantry runs.
#[derive(Parser)]
#[command(name = "kubectl-tenantry", bin_name = "kubectl tenantry", version, after_help = EXIT_CODES)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Command,
    /// Print data in place of text
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    #[command(flatten)]
    pub access: Access,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show a tenant's servers, drives, space and certificates, and the remedy for each problem
    Status(status::Flags),
    /// Check manifests, with no cluster
    Validate(Files),
    /// Print the objects that the operator would make for a new Tenant, with no cluster
    Render(Files),
    /// Show what applying manifests would change, and whether pods restart. Writes nothing
    Plan(plan::Flags),
    /// Print what was made by hand in MinIO as Tenant fields
    Import(import::Flags),
    /// Report what taking over from MinIO's operator would find, and the safe steps. Writes nothing
    Migrate(migrate::Flags),
    /// Approve a pending restart, or else replace the servers one at a time
    Restart(restart::Flags),
    /// Check every object, and repair those that a drive lacks
    Heal(heal::Flags),
    /// Print a completion script for kubectl-tenantry, or with `kubectl` the helper that completes `kubectl tenantry`
    Completion { shell: Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Kubectl,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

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

#[derive(Args, Default)]
#[command(next_help_heading = "Cluster, as for kubectl")]
pub struct Access {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig's cluster
    #[arg(long, global = true)]
    pub cluster: Option<String>,
    /// The kubeconfig's user
    #[arg(long, global = true)]
    pub user: Option<String>,
    /// The API server's URL
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token, in place of the user's credentials
    #[arg(long, global = true)]
    pub token: Option<String>,
    /// The CA that vouches for the API server
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_authority: Option<String>,
    /// Do not verify the API server's certificate
    #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// A group to impersonate. May be repeated
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    pub impersonate_groups: Vec<String>,
    /// How long one call to the API server may take, or 0 for no limit [default: 30s]
    #[arg(long, global = true, value_parser = duration, value_name = "DURATION")]
    pub request_timeout: Option<Duration>,
}

/// A bare number is seconds, as for kubectl.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| tenantry_api::duration::parse(text)).ok_or_else(|| "write a duration, such as 90s or 1h".into())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_manual_names_every_command_and_flag() {
        Flags::command().debug_assert();
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/plugin.md")).unwrap();
        let root = Flags::command();
        for command in root.get_subcommands() {
            assert!(page.contains(&format!("`{}", command.get_name())), "{}", command.get_name());
            for flag in command.get_arguments().chain(root.get_arguments()).filter_map(clap::Arg::get_long) {
                assert!(page.contains(&format!("--{flag}")), "--{flag}");
            }
        }
    }
}
