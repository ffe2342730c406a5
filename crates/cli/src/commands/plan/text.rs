//! A plan, for people.

use std::fmt;

use tenantry_runtime::text::some_of;
use tenantry_tenant::preview::{Change, Class, Restart};

use super::{ObjectPlan, Plan, Plans};
use crate::{
    consent::TenantPlace,
    output::{count, findings, table},
};

/// The most claims and accesses that a Tenant's plan has a line for.
const CLAIMS_LISTED: usize = 50;

impl fmt::Display for Plans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = self.claims.iter().chain(&self.accesses).map(ObjectPlan::to_string);
        f.write_str(
            &Vec::from_iter(self.tenants.iter().chain(&self.external_tenants).map(Plan::to_string).chain(others))
                .join("\n"),
        )
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { exists, fields, forecast, minio, self_service, tenant, .. } = self;
        writeln!(f, "{}: {}", TenantPlace::of(tenant), summary(*exists, self.changes_anything(), fields))?;
        let (listed, rest) = self_service.split_at(self_service.len().min(CLAIMS_LISTED));
        for (title, changes) in [("In Kubernetes", &forecast.changes[..]), ("In MinIO", minio), ("For teams", listed)] {
            if !changes.is_empty() {
                write!(f, "\n{title}\n{}", table("  ", &Vec::from_iter(changes.iter().map(row))))?;
            }
        }
        if !rest.is_empty() {
            writeln!(f, "  and {} more, which --output json lists", rest.len())?;
        }
        if !forecast.restarts.is_empty() {
            writeln!(f, "\nRestarts")?;
            forecast.restarts.iter().try_for_each(|restart| writeln!(f, "  {}", describe(restart)))?;
        } else if *exists && !tenant.is_external() && self.changes_anything() && forecast.problems.is_empty() {
            writeln!(f, "\nNo pod restarts.")?;
        }
        findings(f, "Warnings", &forecast.warnings)?;
        findings(f, "Problems", &forecast.problems)
    }
}

impl fmt::Display for ObjectPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, exists, fields, changes, problems, warnings } = self;
        writeln!(f, "{kind} {namespace}/{name}: {}", summary(*exists, self.changes_anything(), fields))?;
        if !changes.is_empty() {
            let title =
                if problems.is_empty() { "The operator would" } else { "Without the problems, the operator would" };
            let whole = |it: &Change| [it.action.clone(), it.kind.clone(), it.name.clone(), it.details.join(", ")];
            write!(f, "\n{title}\n{}", table("  ", &Vec::from_iter(changes.iter().map(whole))))?;
        }
        findings(f, "Warnings", warnings)?;
        findings(f, "Problems", problems)
    }
}

fn summary(exists: bool, changes_anything: bool, fields: &[String]) -> String {
    match fields {
        _ if !exists => "is created".into(),
        _ if !changes_anything => "nothing changes".into(),
        [] => "its spec stays the same".into(),
        _ => format!("changes {}", some_of(fields, 6)),
    }
}

fn row(change: &Change) -> [String; 4] {
    [change.action.clone(), change.kind.clone(), change.name.clone(), some_of(&change.details, 3)]
}

fn describe(Restart { class, pods, cause, needs_approval }: &Restart) -> String {
    let how = match class {
        Class::Rolling => "replaced one at a time",
        Class::Together => "restarted together, which interrupts service",
        Class::Stop => "stopped",
    };
    let cause = cause.as_ref().map(|cause| format!(", for {cause}")).unwrap_or_default();
    let approval = if *needs_approval { "; waits for `kubectl tenantry restart`" } else { "" };
    format!("{} {how}{cause} ({}){approval}", count(pods.len(), "pod"), some_of(pods, 4))
}
