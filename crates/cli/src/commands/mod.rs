//! The commands, and the command line that chooses one. Doc comments here are its help.

pub mod adopt;
pub mod backup;
pub mod heal;
pub mod import;
pub mod migrate;
pub mod plan;
pub mod render;
pub mod report;
pub mod restart;
pub mod status;
pub mod usage;
pub mod validate;
pub mod who_can;

use clap::{Parser, Subcommand};

use crate::{
    flags::{Access, Format, Shell},
    manifest::Files,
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
    /// Show tenants, BucketClaims and BucketAccesses, and the remedy for each problem
    Status(status::Flags),
    /// List the buckets by size, with their objects, quotas and owners
    Usage(usage::Flags),
    /// List everyone who can read or write a bucket
    WhoCan(who_can::Flags),
    /// Write an archive for a bug report, with no credential in it
    Report(report::Flags),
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
    /// Turn a StatefulSet or Deployment that runs MinIO into a Tenant, on the same drives
    Adopt(adopt::Flags),
    /// Approve a pending restart, or else replace the servers one at a time
    Restart(restart::Flags),
    /// Check every object, and repair those that a drive lacks
    Heal(heal::Flags),
    /// Start a backup of a Tenant now
    Backup(backup::start::Flags),
    /// List the backups in a target, or print the Tenant that one holds
    Backups(backup::list::Flags),
    /// Bring one bucket or prefix back into a running Tenant
    Restore(backup::restore::Flags),
    /// Print a completion script for kubectl-tenantry, or with `kubectl` the helper that completes `kubectl tenantry`
    Completion { shell: Shell },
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
