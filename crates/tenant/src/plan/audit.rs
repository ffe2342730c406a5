//! The audit stage. MinIO stores audit targets with its data and takes a change while it runs, so they are set by a call.

use tenantry_api::{StringMap, settings::Purpose};
use tenantry_minio::Configuration;

use super::{
    environment::{authorities, overlay},
    restarts::{Candidate, Verdict, try_settings},
    stage::{Action, Inputs, Output},
    workload::{InForce, Workload},
};
use crate::{
    environment::{
        self, AUTHORITIES,
        targets::TargetId,
        typed::{self, AUDIT_TARGET, Typed},
    },
    problem::{Problem, Reason},
    record::Record,
};

/// A target that MinIO no longer lists is set again, but no more often than this.
const REPAIR_SECONDS: i64 = 300;

pub fn configure(inputs: &Inputs<'_>, mut in_force: InForce, out: &mut Output) -> InForce {
    let InForce { record, workload: Some(workload), .. } = &mut in_force else { return in_force };
    let wanted = typed::audit(inputs.spec, &inputs.seen.sources);
    let is_serving = inputs.seen.is_writable() && workload.runs_everywhere(inputs);
    for kind in Vec::from_iter(record.audit.keys().cloned()) {
        let id = TargetId::new(Purpose::Audit, &kind, AUDIT_TARGET);
        if wanted.iter().any(|it| it.0 == id) {
            continue;
        }
        if inputs.seen.servers.configured.get(&target(&id)) == Some(&None) {
            record.audit.remove(&kind);
            record.preflights.remove(&id.subsystem());
        } else if is_serving {
            record.audit.insert(kind, String::new());
            out.step(
                Action::RemoveConfiguration(target(&id)).with_event("AuditTargetRemoved", format!("Removed {id}")),
            );
        }
    }
    for (_, typed) in wanted {
        let outcome = typed.and_then(|typed| set(inputs, record, workload, &typed, is_serving, out));
        out.or_report(outcome);
    }
    in_force
}

fn target(id: &TargetId) -> String {
    format!("{}:{}", id.subsystem(), id.name)
}

fn set(
    inputs: &Inputs<'_>,
    record: &mut Record,
    workload: &Workload,
    typed: &Typed,
    is_serving: bool,
    out: &mut Output,
) -> Result<(), Problem> {
    let (id, none, servers) = (&typed.id, StringMap::new(), &inputs.seen.servers);
    let environment = workload.environment.as_ref().unwrap_or(&none);
    // A variable would override the target. The environment stage reports that, or the restart that removes it.
    let raw = environment::resolve(&inputs.tenant, &inputs.seen.sources, "").unwrap_or_default();
    if typed.refuse_clash(environment).and(typed.refuse_clash(&raw)).is_err() {
        return Ok(());
    }
    let configuration =
        Configuration::audit_target(&target(id), typed.values.iter().map(|(key, value)| (*key, &**value))).map_err(
            |(key, why)| {
                Reason::InvalidSpec.because(format!("{}: its {key} cannot be used: {why}; change it", typed.path))
            },
        )?;
    let (purpose, fingerprint) = (id.subsystem(), record.fingerprint(&format!("{:?}", typed.values)));
    if servers.configured.get(&target(id)) == Some(&Some(configuration.clone())) {
        record.audit.insert(id.kind.clone(), fingerprint.clone());
    }
    if record.audit.get(&id.kind) == Some(&fingerprint) {
        let is_recent = record
            .preflights
            .get(&purpose)
            .is_some_and(|it| inputs.seen.now.duration_since(it.at).as_secs() < REPAIR_SECONDS);
        if !is_serving || servers.targets.get(id).is_some() || is_recent {
            return Ok(());
        }
        record.preflights.remove(&purpose);
        record.audit.insert(id.kind.clone(), String::new());
    }
    // A new authority reaches the servers by a restart, which the settings stage reports.
    if !is_serving || authorities(inputs).ok().flatten().as_ref() != environment.get(AUTHORITIES) {
        return Ok(());
    }
    let candidate = Candidate {
        purpose: &purpose,
        what: &format!("the settings of {}", typed.path),
        image: &workload.settings.image,
        environment: &overlay(environment, &typed.variables()),
        in_force: environment,
    };
    if try_settings(inputs, record, workload, &candidate, true, out) == Verdict::Passed {
        record.audit.insert(id.kind.clone(), String::new());
        out.step(Action::Configure(configuration).with_event("AuditTargetSet", format!("Set {id}, with no restart")));
        out.report(Reason::Preflight.because(format!("giving the servers the settings of {}", typed.path)));
    }
    Ok(())
}
