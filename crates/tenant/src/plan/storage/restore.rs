//! `restoreFrom`: whether a restore begins, and what the servers wait for while it runs.

use tenantry_runtime::{RestoreRecord, RestoreStep};

use super::recovery::Recovered;
use crate::{
    kinds::Kind,
    plan::stage::{Action, Inputs, Output, Plan, Step, Target},
    problem::{Problem, Reason},
};

/// The plan that takes the place of all later stages, if no server may start yet.
pub fn await_restore(inputs: &Inputs<'_>, recovered: &Recovered, out: &mut Output) -> Result<Option<Plan>, Problem> {
    let Inputs { spec, names, seen, .. } = *inputs;
    let name = RestoreRecord::secret(names);
    let forget =
        seen.kept_secret(&name).map(|metadata| Step::from(Action::Delete(Target::new(Kind::SECRET, metadata))));
    if spec.restore_from.is_none() {
        // The Tenant takes data of its own from now on, so an unfinished restore must never resume.
        forget.into_iter().for_each(|step| out.step_before_record(step));
        return Ok(None);
    }
    let step = seen.sources.secret(&name).map(|it| RestoreRecord::decode(names, it)).transpose()?.map(|it| it.step);
    let restoring = |what: &str| Reason::Restoring.because(format!("{what}; see the Restored condition"));
    let write: Option<Step> = match (step, recovered.has_no_data(inputs)) {
        (None | Some(RestoreStep::Done), false) => return Ok(None),
        (Some(RestoreStep::Data), _) => {
            out.report(restoring("the servers are being filled from a backup"));
            return Ok(None);
        }
        (Some(RestoreStep::Secrets), _) => None,
        (None, true) => {
            let data = [RestoreRecord::default().encode(names)?].into();
            Some(Action::CreateKeptSecret { name, role: "record", data }.into())
        }
        // The volumes that an earlier restore filled are gone, so it begins again.
        (Some(RestoreStep::Done), true) => forget,
    };
    let problems = vec![restoring("the servers start once the backup's Secrets are back")];
    Ok(Some(Plan { steps: write.into_iter().collect(), problems, ..Plan::default() }))
}
