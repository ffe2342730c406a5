//! Whether an ExternalTenant may manage the deployment that its endpoint leads to. No I/O.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tenantry_api::external::{ACCEPT_DEPLOYMENT, AllowedHosts, Endpoint, describe, unqualify};
use tenantry_runtime::Error;

use super::refusal::Refusal;

/// One that waits asks again well within this time, unless it is paused or has lost its server.
const WAITING_LAPSES: Duration = Duration::from_secs(60);

/// A Tenant or an ExternalTenant.
#[derive(Clone, Debug, Default)]
pub struct Contender {
    pub namespace: String,
    pub qualified_name: String,
    pub created_at: Timestamp,
    /// The deployment that its record names.
    pub has: Option<String>,
    /// The deployment that it last asked for, and when.
    pub wants: Option<(String, Instant)>,
}

impl Contender {
    pub fn is_external(&self) -> bool {
        unqualify(&self.qualified_name).is_some()
    }

    fn seniority(&self) -> (Timestamp, &str, &str) {
        (self.created_at, &self.namespace, &self.qualified_name)
    }

    /// Whether this one would win any deployment that is free, and has yet to say which it wants.
    pub fn may_precede(&self, other: &Self) -> bool {
        self.is_external() && self.has.is_none() && self.wants.is_none() && self.seniority() < other.seniority()
    }
}

pub fn check_allowed(allowed: &AllowedHosts, endpoint: &Endpoint) -> Result<(), Error> {
    let message = format!(
        "the operator may not call this endpoint; ask its administrator to add {} to --external-endpoints",
        endpoint.authority()
    );
    if allowed.allow(endpoint) { Ok(()) } else { Err(Refusal::EndpointNotAllowed.because(message)) }
}

/// Another deployment would get every declared credential, so it takes a stated intent.
pub fn check_same(known: Option<&str>, found: &str, accepted: Option<&str>) -> Result<(), Error> {
    let Some(known) = known.filter(|known| *known != found && accepted != Some(found)) else { return Ok(()) };
    Err(Refusal::DeploymentChanged.because(format!(
        "the endpoint leads to another deployment than {known}, so nothing is changed there; correct spec.endpoint, \
         or have everything created there with annotation {ACCEPT_DEPLOYMENT}={found}"
    )))
}

/// A Tenant comes first, then whoever has the deployment already, and then the oldest.
pub fn elect<'a>(
    own: &Contender,
    all: impl Iterator<Item = &'a Contender>,
    deployment: &str,
    now: Instant,
) -> Result<(), Error> {
    let has = |it: &Contender| it.has.as_deref() == Some(deployment);
    let wants = |it: &Contender| {
        it.wants.as_ref().is_some_and(|(id, at)| id == deployment && now.duration_since(*at) < WAITING_LAPSES)
    };
    let rank = |it: &Contender| (it.is_external(), !has(it));
    let first = all.filter(|it| has(it) || wants(it)).min_by_key(|it| (rank(it), it.seniority()));
    let Some(winner) = first.filter(|it| (rank(it), it.seniority()) < (rank(own), own.seniority())) else {
        return Ok(());
    };
    let other = match winner.namespace == own.namespace {
        true => describe(&winner.qualified_name),
        false => "an object in another namespace".into(),
    };
    Err(Refusal::AlreadyManaged.because(format!(
        "{other} manages this deployment, so nothing is changed from here; move these entries there, or use \
         BucketClaims. This goes on by itself once that object is deleted"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contender(path: &str, created: i64, has: Option<&str>) -> Contender {
        let (namespace, name) = path.split_once('/').unwrap();
        let created_at = Timestamp::from_second(created).unwrap();
        let has = has.map(Into::into);
        Contender { namespace: namespace.into(), qualified_name: name.into(), created_at, has, wants: None }
    }

    fn waiting(path: &str, created: i64) -> Contender {
        Contender { wants: Some(("d".into(), Instant::now())), ..contender(path, created, None) }
    }

    /// The ExternalTenants that may manage deployment `d`.
    fn winners(all: &[Contender], now: Instant) -> Vec<&str> {
        let wins = |it: &&Contender| it.is_external() && elect(it, all.iter(), "d", now).is_ok();
        all.iter().filter(wins).map(|it| it.qualified_name.as_str()).collect()
    }

    #[test]
    fn a_tenant_wins_then_the_one_that_has_it_then_the_oldest() {
        let mut all = vec![
            contender("a/elsewhere", 0, Some("other")),
            waiting("b/young.external", 2),
            waiting("a/twin.external", 1),
            waiting("a/old.external", 1),
            contender("a/recreated.external", 4, Some("d")),
            contender("c/holder.external", 3, Some("d")),
            contender("c/tenant", 5, Some("d")),
        ];
        assert_eq!(winners(&all, Instant::now()), [""; 0]);
        for next in ["holder", "recreated", "old", "twin", "young"] {
            all.pop();
            assert_eq!(winners(&all, Instant::now()), [format!("{next}.external")]);
        }
    }

    #[test]
    fn one_that_has_stopped_asking_keeps_nobody_waiting() {
        let (all, young) = ([waiting("a/old.external", 1)], waiting("a/young.external", 2));
        assert!(elect(&young, all.iter(), "d", Instant::now()).is_err());
        assert!(elect(&young, all.iter(), "d", Instant::now() + WAITING_LAPSES).is_ok());
    }

    #[test]
    fn the_winner_is_named_only_in_its_own_namespace() {
        let all = [contender("storage/acme", 0, Some("d"))];
        let message = |path| elect(&waiting(path, 1), all.iter(), "d", Instant::now()).unwrap_err().to_string();
        assert!(message("storage/nas.external").starts_with("Tenant acme manages"));
        assert!(!["acme", "storage", "Tenant"].iter().any(|word| message("team/nas.external").contains(word)));
    }

    #[test]
    fn another_deployment_needs_its_own_id_in_the_annotation() {
        for (known, accepted) in [(None, None), (Some("new"), Some("old")), (Some("old"), Some("new"))] {
            assert!(check_same(known, "new", accepted).is_ok());
        }
        for accepted in [None, Some("old"), Some("true")] {
            let error = check_same(Some("old"), "new", accepted).unwrap_err();
            assert!(error.to_string().ends_with("tenantry.dev/accept-deployment=new"), "{error}");
        }
    }

    #[test]
    fn nothing_is_allowed_by_default() {
        let endpoint = Endpoint::parse("https://nas").unwrap();
        assert!(check_allowed(&"".parse().unwrap(), &endpoint).unwrap_err().to_string().contains("add nas:443 to"));
        assert!(check_allowed(&"other, nas:443,".parse().unwrap(), &endpoint).is_ok());
    }
}
