//! A plan, for people.

use std::fmt;

use tenantry_runtime::text::some_of;
use tenantry_tenant::preview::{Change, Class, Restart};

use super::{Plan, Plans};
use crate::output::{count, findings, table};

impl fmt::Display for Plans {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.tenants.iter().map(Plan::to_string)).join("\n"))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, name, exists, fields, forecast, minio } = self;
        let summary = match (exists, &fields[..]) {
            (false, _) => "is created".into(),
            _ if !self.changes_anything() => "nothing changes".into(),
            (_, []) => "its spec stays the same".into(),
            _ => format!("changes {}", some_of(fields, 6)),
        };
        writeln!(f, "Tenant {namespace}/{name}: {summary}")?;
        for (title, changes) in [("In Kubernetes", &forecast.changes), ("In MinIO", minio)] {
            if !changes.is_empty() {
                write!(f, "\n{title}\n{}", table("  ", &Vec::from_iter(changes.iter().map(row))))?;
            }
        }
        if !forecast.restarts.is_empty() {
            writeln!(f, "\nRestarts")?;
            forecast.restarts.iter().try_for_each(|restart| writeln!(f, "  {}", describe(restart)))?;
        } else if *exists && self.changes_anything() && forecast.problems.is_empty() {
            writeln!(f, "\nNo pod restarts.")?;
        }
        findings(f, "Warnings", &forecast.warnings)?;
        findings(f, "Problems", &forecast.problems)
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
