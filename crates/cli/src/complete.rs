//! Completion. For `kubectl tenantry`, kubectl runs `kubectl_complete-tenantry` with the words typed so far, and reads
//! one candidate a line and then a directive.

use std::{collections::BTreeSet, time::Duration};

use clap::{Arg, Command, CommandFactory};
use kube::api::ObjectMeta;
use tenantry_api::external::ExternalTenant;

use crate::{
    cluster::Cluster,
    commands::Flags,
    exit::{Exit, Failure},
    flags::{Access, Shell},
    output,
};

const HELPER: &str = "#!/bin/sh\nexec kubectl-tenantry __complete \"$@\"\n";
const FOR_EXTERNAL_TENANTS: [&str; 5] = ["status", "import", "usage", "who-can", "report"];
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
const OFFER_FILES: u8 = 0;
const NO_FILES: u8 = 4;

pub fn script(shell: Shell) -> Result<Exit, Failure> {
    let shell = match shell {
        Shell::Kubectl => return output::print(HELPER).map(|()| Exit::Fine),
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
        Shell::Powershell => clap_complete::Shell::PowerShell,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Flags::command(), "kubectl-tenantry", &mut script);
    output::print(String::from_utf8_lossy(&script)).map(|()| Exit::Fine)
}

/// The words to complete, if that is what this run is for. The helper may also be a link to this binary.
pub fn request() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let is_helper = words.next()?.trim_end_matches(".exe").ends_with("kubectl_complete-tenantry");
    (is_helper || words.next()? == "__complete").then(|| words.collect())
}

#[derive(Debug, PartialEq)]
enum Offer {
    Words(Vec<String>),
    Files,
    Tenants,
    /// Tenants and ExternalTenants.
    Targets,
    Namespaces,
}

pub async fn answer(words: &[String]) -> Result<Exit, Failure> {
    let (current, before) = words.split_last().map_or(("", words), |(current, before)| (current.as_str(), before));
    let (candidates, directive) = match offer(before, current) {
        Offer::Words(words) => (words, NO_FILES),
        Offer::Files => (Vec::new(), OFFER_FILES),
        live => {
            let found = tokio::time::timeout(LOOKUP_TIMEOUT, look_up(&live, before)).await;
            (found.ok().flatten().unwrap_or_default(), NO_FILES)
        }
    };
    let lines: String = candidates.iter().filter(|it| it.starts_with(current)).map(|it| format!("{it}\n")).collect();
    output::print(format_args!("{lines}:{directive}\n")).map(|()| Exit::Fine)
}

fn offer(before: &[String], current: &str) -> Offer {
    let mut root = Flags::command();
    root.build();
    let (mut command, mut awaited): (&Command, Option<&Arg>) = (&root, None);
    let mut position = 0;
    for word in before {
        if awaited.take().is_none() {
            position += usize::from(!command.has_subcommands() && !word.starts_with('-'));
            let is_named = |arg: &&Arg| {
                arg.get_long().is_some_and(|it| *word == format!("--{it}"))
                    || arg.get_short().is_some_and(|it| *word == format!("-{it}"))
            };
            let takes_next = |arg: &&Arg| arg.get_action().takes_values() && !arg.is_require_equals_set();
            awaited = command.get_arguments().find(is_named).filter(takes_next);
            command = command.find_subcommand(word).unwrap_or(command);
        }
    }
    let described = |word: String, help: Option<&clap::builder::StyledStr>| {
        format!("{word}\t{}", help.map(ToString::to_string).unwrap_or_default())
    };
    match awaited.or_else(|| command.get_positionals().nth(position).filter(|_| !current.starts_with('-'))) {
        Some(arg) => match arg.get_id().as_str() {
            "file" | "filename" | "kubeconfig" | "certificate_authority" => Offer::Files,
            "namespace" => Offer::Namespaces,
            "tenant" if FOR_EXTERNAL_TENANTS.contains(&command.get_name()) => Offer::Targets,
            "tenant" => Offer::Tenants,
            _ => Offer::Words(arg.get_possible_values().iter().map(|it| it.get_name().into()).collect()),
        },
        None if command.has_subcommands() && !current.starts_with('-') => {
            Offer::Words(command.get_subcommands().map(|it| described(it.get_name().into(), it.get_about())).collect())
        }
        None => {
            let flag = |arg: &Arg| Some(described(format!("--{}", arg.get_long()?), arg.get_help()));
            Offer::Words(command.get_arguments().filter_map(flag).collect())
        }
    }
}

async fn look_up(offer: &Offer, before: &[String]) -> Option<Vec<String>> {
    use clap::FromArgMatches;
    let words = std::iter::once("kubectl-tenantry").chain(before.iter().map(String::as_str));
    let typed = Flags::command().ignore_errors(true).try_get_matches_from(words).ok()?;
    let cluster = Cluster::connect(&Access::from_arg_matches(&typed).ok()?).await.ok()?;
    let namespace = (*offer != Offer::Namespaces).then_some(cluster.namespace.as_str());
    let word = |it: ObjectMeta| if namespace.is_some() { it.name } else { it.namespace };
    let tenants = cluster.list(namespace).await.unwrap_or_default();
    let mut words = BTreeSet::from_iter(tenants.into_iter().filter_map(|it| word(it.metadata)));
    if *offer != Offer::Tenants {
        let externals = cluster.look_up_all::<ExternalTenant>(namespace).await.ok()?.found().unwrap_or_default();
        let kind = if namespace.is_some() { "externaltenant/" } else { "" };
        words.extend(externals.into_iter().filter_map(|it| Some(format!("{kind}{}", word(it.metadata)?))));
    }
    Some(words.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(line: &str, current: &str) -> Offer {
        offer(&line.split_whitespace().map(String::from).collect::<Vec<_>>(), current)
    }

    #[test]
    fn what_is_offered_follows_from_the_words_so_far() {
        assert_eq!(after("-n plan status", ""), Offer::Targets);
        assert_eq!(after("heal", ""), Offer::Tenants);
        assert_eq!(after("who-can", ""), Offer::Words(vec!["read".into(), "write".into()]));
        assert_eq!(after("who-can read -n storage", ""), Offer::Words(Vec::new()));
        assert_eq!(after("who-can read -n storage logs", ""), Offer::Targets);
        assert_eq!(after("report --file", ""), Offer::Files);
        assert_eq!(after("status -n", ""), Offer::Namespaces);
        assert_eq!(after("plan -f", ""), Offer::Files);
        assert_eq!(after("status -o", ""), Offer::Words(vec!["json".into(), "yaml".into()]));
        assert!(
            matches!(after("restart", "--"), Offer::Words(flags) if flags.iter().any(|it| it.starts_with("--wait\t")))
        );
    }
}
