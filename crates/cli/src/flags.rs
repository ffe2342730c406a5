//! The flags that several commands share. Doc comments here are their help.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};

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
