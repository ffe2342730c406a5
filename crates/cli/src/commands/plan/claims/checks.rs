//! Whether the operator would serve a claim or an access. What the user may not read is named as not checked.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use serde_json::Value;
use tenantry_api::{
    StringMap, Tenant,
    external::ExternalTenant,
    non_empty,
    self_service::{BucketAccess, BucketClaim, names::MADE_FOR},
};
use tenantry_iam::preview::{Remark, check_access, check_claim};

use super::{ObjectPlan, Planner};
use crate::{
    consent::{Place, TenantPlace, admits, binding, lends, named_tenant, shares},
    exit::Failure,
    lookup::{Seen, leniently},
};

impl Planner<'_> {
    /// Returns the claim's Tenant, if it is known.
    pub(super) async fn check_claim(
        &self,
        claim: &BucketClaim,
        plan: &mut ObjectPlan,
    ) -> Result<Option<Tenant>, Failure> {
        let mut named = named_tenant(claim);
        if let Some((tenant, bucket)) = binding(claim) {
            let remedy = "restore the field, or make another claim";
            if named.as_ref() != Some(&tenant) {
                plan.refuse("TenantChanged", format!("the claim is bound to {tenant}; {remedy}"));
            }
            if claim.bucket_name() != bucket {
                plan.refuse("BucketChanged", format!("the claim is bound to bucket {bucket}; {remedy}"));
            }
            named = Some(tenant);
        }
        let tenant = self.admitting(named, plan).await?;
        note(check_claim(claim, tenant.as_ref().map(|it| &it.spec)), plan);
        Ok(tenant)
    }

    pub(super) async fn check_access(&self, access: &BucketAccess, plan: &mut ObjectPlan) -> Result<(), Failure> {
        note(check_access(access), plan);
        let (namespace, mut foreign) = (plan.namespace.clone(), Vec::new());
        for grant in &access.spec.buckets {
            let place = Place::of_claim(grant, &namespace);
            let written = self.manifests.claims.iter().map(|it| &it.object).rfind(|it| Place::of(*it) == place);
            let claim = match written {
                Some(written) => Some(written.clone()),
                None => match self.cluster.look_up::<BucketClaim>(Some(&place.namespace), &place.name).await? {
                    Seen::Forbidden(_) => {
                        plan.warn(
                            "NotChecked",
                            format!("you may not read BucketClaim {place}, which must share its bucket"),
                        );
                        continue;
                    }
                    seen => seen.found().map(leniently),
                },
            };
            match claim {
                None => plan.refuse(
                    if place.namespace == namespace { "ClaimNotBound" } else { "NotShared" },
                    format!("there is no BucketClaim {place}; create it, or correct the name"),
                ),
                Some(claim) if !shares(&claim, &namespace, grant.access) => plan.refuse(
                    "NotShared",
                    format!(
                        "BucketClaim {place} does not give {:?} access to namespace {namespace}; \
                         ask its team to add that to sharedWith",
                        grant.access
                    ),
                ),
                Some(claim) if written.is_none() && binding(&claim).is_none() => {
                    plan.warn("ClaimNotBound", format!("BucketClaim {place} is not bound at present; read its status"));
                }
                Some(claim) if place.namespace != namespace => foreign.push(claim),
                Some(_) => {}
            }
        }
        // A claim in the same namespace is itself refused if the namespace is not admitted.
        let Some(named) = foreign.iter().find_map(named_tenant) else { return Ok(()) };
        let Some(tenant) = self.admitting(Some(named), plan).await? else { return Ok(()) };
        // A borrower cannot lend on what the Tenant does not.
        let borrowed = foreign.iter().filter_map(|it| non_empty(&it.spec.existing_bucket));
        for bucket in borrowed.filter(|it| !lends(&tenant.spec, it, &namespace)) {
            let remedy = "ask the administrator to add it to claimableBy";
            plan.refuse("NotShared", format!("bucket {bucket} is not lent to namespace {namespace}; {remedy}"));
        }
        Ok(())
    }

    /// Refuses to create a Secret or ConfigMap whose name is in use.
    pub(super) async fn check_outputs(&self, plan: &mut ObjectPlan) -> Result<(), Failure> {
        let (namespace, owner) = (plan.namespace.clone(), format!("{}/{}", plan.kind, plan.name));
        for made in plan.changes.clone().iter().filter(|it| it.action == "create") {
            let seen = match made.kind.as_str() {
                "Secret" => self.cluster.look_up::<Secret>(Some(&namespace), &made.name).await?,
                "ConfigMap" => self.cluster.look_up::<ConfigMap>(Some(&namespace), &made.name).await?,
                _ => continue,
            };
            let is_own = |it: &Value| {
                it.pointer("/metadata/annotations").and_then(|it| it.get(MADE_FOR)).is_some_and(|it| *it == owner)
            };
            if seen.found().is_some_and(|it| !is_own(&it)) {
                let message = format!(
                    "{} {} exists, and is never overwritten; delete it, or change secretName",
                    made.kind, made.name
                );
                plan.refuse("SecretTaken", message);
            }
        }
        Ok(())
    }

    /// The Tenant that is named, or else the only one that admits the plan's namespace.
    async fn admitting(&self, named: Option<TenantPlace>, plan: &mut ObjectPlan) -> Result<Option<Tenant>, Failure> {
        let labels = self.labels(&plan.namespace).await?;
        let (Some(mut tenants), true) = (self.candidates(named.as_ref()).await?, labels.is_some() || named.is_some())
        else {
            let what = named.map_or("every Tenant and this Namespace".into(), |it| it.to_string());
            plan.warn("NotChecked", format!("you may not read {what}, so consent, allow and defaults are not checked"));
            return Ok(None);
        };
        match labels {
            Some(labels) => tenants.retain(|it| admits(it, &labels)),
            None => plan.warn("NotChecked", "you may not read this Namespace, so its labels are not checked".into()),
        }
        let (namespace, remedy) = (&plan.namespace, "ask the administrator");
        match (&tenants[..], named) {
            ([_], _) => return Ok(tenants.pop()),
            ([], Some(named)) => plan.refuse(
                "NotAdmitted",
                format!(
                    "{named} does not exist, or does not admit namespace {namespace}; check tenantRef, or {remedy}"
                ),
            ),
            ([], None) => plan.refuse("NotAdmitted", format!("no Tenant admits namespace {namespace}; {remedy}")),
            _ => plan.refuse("AmbiguousTenant", format!("several Tenants admit namespace {namespace}; set tenantRef")),
        }
        Ok(None)
    }

    /// The Tenant that is named, if it exists, or else all. None if the user may not know.
    async fn candidates(&self, named: Option<&TenantPlace>) -> Result<Option<Vec<Tenant>>, Failure> {
        let planned = |place: &TenantPlace| self.tenants.iter().copied().rfind(|it| TenantPlace::of(it) == *place);
        let Some(named) = named else {
            let mut all = match self.cluster.look_up_all::<Tenant>(None).await? {
                Seen::Forbidden(_) => return Ok(None),
                seen => seen.found().unwrap_or_default(),
            };
            match self.cluster.look_up_all::<ExternalTenant>(None).await? {
                Seen::Forbidden(_) => return Ok(None),
                seen => all.extend(seen.found().iter().flatten().map(ExternalTenant::as_tenant)),
            }
            all.retain(|it| planned(&TenantPlace::of(it)).is_none());
            all.extend(self.tenants.iter().copied().cloned());
            return Ok(Some(all));
        };
        if let Some(tenant) = planned(named) {
            return Ok(Some(vec![tenant.clone()]));
        }
        let (namespace, name) = (Some(named.place.namespace.as_str()), &named.place.name);
        let (seen, decode): (_, fn(Value) -> Tenant) = if named.is_external {
            (self.cluster.look_up::<ExternalTenant>(namespace, name).await?, |it| {
                leniently::<ExternalTenant>(it).as_tenant()
            })
        } else {
            (self.cluster.look_up::<Tenant>(namespace, name).await?, leniently)
        };
        Ok(seen.permitted().ok().map(|found| Vec::from_iter(found.map(decode))))
    }

    /// None if the user may not know.
    async fn labels(&self, namespace: &str) -> Result<Option<StringMap>, Failure> {
        let live = match self.cluster.look_up::<Namespace>(None, namespace).await? {
            Seen::Forbidden(_) => return Ok(None),
            seen => seen.found().and_then(|it| leniently::<Namespace>(it).metadata.labels),
        };
        Ok(Some(live.into_iter().flatten().chain(self.manifests.labels(namespace)).collect()))
    }
}

fn note(remarks: Vec<Remark>, plan: &mut ObjectPlan) {
    for Remark { path, message, is_error } in remarks {
        let message = if path.is_empty() { message } else { format!("{path}: {message}") };
        if is_error { plan.refuse("Refused", message) } else { plan.warn("Note", message) }
    }
}
