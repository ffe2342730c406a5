//! What the command prints. As text, the Tenant goes to standard output and all else to standard error.

use serde::Serialize;
use serde_json::Value;
use tenantry_tenant::preview::Finding;

use super::{convert::synced_by, record, survey::Survey, workload::Target};
use crate::{
    exit::{Exit, Failure},
    flags::Format,
    output,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Outcome {
    #[default]
    Refused,
    /// Nothing was written.
    Proposed,
    /// An earlier run stopped halfway, and this one wrote nothing.
    Interrupted,
    Adopted,
    Undone,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub workload: String,
    pub outcome: Outcome,
    pub tenant: Option<Value>,
    /// The names of the Secrets that `--apply` makes.
    pub secrets: Vec<String>,
    pub refusals: Vec<Finding>,
    pub notes: Vec<String>,
    /// What is left to do.
    pub steps: Vec<String>,
}

impl Report {
    pub fn print(&self, format: Option<Format>) -> Result<Exit, Failure> {
        let exit = Exit::problem_if(matches!(self.outcome, Outcome::Refused | Outcome::Interrupted));
        if let Some(format) = format {
            return output::data(self, format).map(|()| exit);
        }
        output::objects(self.tenant.as_slice(), None)?;
        let summary = match self.outcome {
            Outcome::Refused => "cannot be adopted as it is, and this run changed nothing",
            Outcome::Proposed => "can be adopted as this Tenant; nothing was changed",
            Outcome::Interrupted => "is halfway through a switch; go on with --apply, or go back with --undo",
            Outcome::Adopted => "is adopted as this Tenant",
            Outcome::Undone => "runs the servers again",
        };
        output::tell(format_args!("{} {summary}", self.workload));
        self.refusals.iter().for_each(|it| output::tell(format_args!("  {}: {}", it.reason, it.message)));
        if !self.notes.is_empty() {
            output::tell(format_args!("\nNotes\n  {}", self.notes.join("\n  ")));
        }
        if !self.steps.is_empty() {
            output::tell("\nSteps");
        }
        (1..).zip(&self.steps).for_each(|(number, step)| output::tell(format_args!("  {number}. {step}")));
        Ok(exit)
    }
}

pub fn steps_before(survey: &Survey) -> Vec<String> {
    let (workload, secrets) = (&survey.found.workload, &survey.proposal.secrets);
    let suspend = synced_by(workload).map(|tool| format!("Suspend {tool}, and add --sync-suspended to the next step"));
    let made =
        if secrets.is_empty() { String::new() } else { format!(" and {}", output::count(secrets.len(), "Secret")) };
    let apply = format!(
        "Run this again with --apply. It creates the Tenant{made}, protects the claims, Services and Secrets from an \
         uninstall or a prune, and deletes {workload}. The servers restart once"
    );
    suspend.into_iter().chain([apply]).collect()
}

pub fn steps_after(survey: &Survey, target: &Target) -> Vec<String> {
    let workload = &survey.found.workload;
    let mut steps = vec![match synced_by(workload) {
        Some(tool) => format!("In Git, replace the chart or {workload} by the Tenant, and only then resume {tool}"),
        None => format!("Put the Tenant into Git, and remove {workload} from whatever applies it"),
    }];
    for edit in &survey.releases {
        let deleted = Vec::from_iter(edit.deleted.iter().filter(|it| **it != workload.to_string()).map(String::as_str));
        let deleted = if deleted.is_empty() { "nothing".into() } else { deleted.join(", ") };
        steps.push(format!(
            "Never upgrade or roll back Helm release {} while it has {workload}. Uninstalling it is safe, and deletes {deleted}",
            edit.release
        ));
    }
    steps.push(format!("To go back, run: kubectl tenantry adopt {target} -n {} --undo", workload.namespace()));
    steps.push(format!("Once you will not go back, delete {}", record::secret(&target.0)));
    steps
}
