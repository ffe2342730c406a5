//! MinIO's own operator, which serves the same API. Two operators on one tenant would undo each other's work.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    authorization::v1::{LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReviewSpec},
    core::v1::Secret,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta, PostParams},
};
use serde_json::Value;
use tenantry_api::TenantStatus;
use tokio::sync::Mutex;

use crate::{Context, Controller, Doing, Error, Next, Owner, Severity, WatchTarget, pages};

/// Its Deployment's name under Helm, kustomize and OLM, and its default namespace.
const NAME: &str = "minio-operator";
/// The name prefix of the Secrets that hold the CAs which MinIO's operator trusts.
const AUTHORITIES: &str = "operator-ca-tls";
const REASON: &str = "OtherOperatorRunning";
const POLL_EVERY: Duration = Duration::from_secs(5);
/// How old an answer may be if the operator may not ask, or if nothing has happened to a Tenant that was free to work on.
/// MinIO's operator writes to every Tenant as soon as it starts.
const POLL_SELDOM: Duration = Duration::from_secs(300);
/// How long its rights in a namespace are cached. The cache is dropped sooner if it is scaled down.
const ASK_EVERY: Duration = Duration::from_secs(30);
/// With either right, MinIO's operator would undo our work. Each is a group, a resource and a subresource to update.
const RIGHTS: [(&str, &str, &str); 2] = [("apps", "statefulsets", ""), ("minio.min.io", "tenants", "status")];
const MAY_NOT_ASK: &str = ". It may have no rights here, but Tenantry may not ask; let it create \
    localsubjectaccessreviews in this namespace";
/// MinIO's operator erases our conditions whenever it writes status, and each write of ours wakes it, so we write
/// seldom.
const REPEAT_EVERY: Duration = Duration::from_secs(60);

/// The Deployments of MinIO's operator. Its Lease tells nothing, since it gives that up at every restart.
#[derive(Clone, Debug, PartialEq)]
pub enum Deployments {
    /// The operator may not list Deployments.
    Forbidden,
    /// Its Deployments, of which there are usually none or one.
    Listed {
        /// Those with replicas.
        running: Vec<ObjectMeta>,
        /// Those with no replicas. [`MinioOperator::look_from`] adds those that have no rights to the Tenant.
        stopped: Vec<ObjectMeta>,
    },
}

/// Looks for MinIO's operator.
#[derive(Debug, Default)]
pub struct MinioOperator {
    namespace: Option<String>,
    last: Mutex<Option<(Instant, Found)>>,
    /// The cached access reviews, by a running Deployment's account and a Tenant's namespace.
    answers: parking_lot::Mutex<BTreeMap<(Account, String), (Instant, Rights)>>,
}

/// `None` if the operator may not list Deployments.
type Found = Option<Arc<[Deployment]>>;
/// A ServiceAccount's namespace and name.
type Account = (String, String);

#[derive(Debug)]
struct Deployment {
    metadata: ObjectMeta,
    account: Account,
    has_replicas: bool,
}

/// What an account may do to the Tenants of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rights {
    Some,
    None,
    /// The operator may not ask, so the account counts as having them.
    Unknown,
}

impl MinioOperator {
    /// Looks in `namespace`, or with `None` in all.
    pub fn new(namespace: Option<String>) -> Self {
        Self { namespace: namespace.filter(|it| !it.is_empty()), ..Self::default() }
    }

    /// Asks the API server. Every Deployment with replicas counts as running.
    pub async fn look(&self, client: Client) -> Result<Deployments, Error> {
        Ok(Deployments::of(&self.find(client).await?, |_| true))
    }

    /// Asks the API server. Only a Deployment that could act on the context's Tenant counts as running.
    pub async fn look_from(&self, context: &Context) -> Result<Deployments, Error> {
        let (found, mut with_rights) = (self.find(context.client()).await?, Vec::new());
        for Deployment { account, .. } in running(&found) {
            if ask(context, account).await? != Rights::None {
                with_rights.push(account);
            }
        }
        Ok(Deployments::of(&found, |it| with_rights.contains(&&it.account)))
    }

    /// Reads the certificate files that MinIO's operator was given to trust, as far as RBAC allows.
    pub async fn authorities(&self, client: Client, deployments: &Deployments) -> Result<Vec<Vec<u8>>, Error> {
        let mut namespaces = vec![self.namespace.as_deref().unwrap_or(NAME)];
        if let Deployments::Listed { running, stopped } = deployments {
            namespaces.extend(running.iter().chain(stopped).filter_map(|it| it.namespace.as_deref()));
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        let mut files = Vec::new();
        for namespace in namespaces {
            let api = Api::<Secret>::namespaced(client.clone(), namespace);
            let action = || format!("read the Secrets of namespace {namespace}");
            let keep = |secret: ObjectMeta| secret.name.filter(|name| name.starts_with(AUTHORITIES));
            let listed = match pages::list_metadata(&api, &ListParams::default(), keep).await.doing(action) {
                Err(error) if error.code() == Some(403) => continue,
                other => other?,
            };
            for name in listed {
                let data = api.get_opt(&name).await.doing(action)?.and_then(|secret| secret.data).unwrap_or_default();
                files.extend(data.into_iter().filter(|(key, _)| key.ends_with(".crt")).map(|(_, file)| file.0));
            }
        }
        Ok(files)
    }

    /// Makes controllers that do nothing while MinIO's operator has replicas, and rights to their Tenant.
    pub fn guard<C, F: Fn() -> C>(self: &Arc<Self>, make: F) -> impl Fn() -> Guarded<C, F> + use<C, F> {
        let (minio_operator, make) = (self.clone(), Arc::new(make));
        move || Guarded { minio_operator: minio_operator.clone(), make: make.clone(), inner: None, reported: None }
    }

    async fn find(&self, client: Client) -> Result<Found, Error> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", "Deployment"));
        let api = WatchTarget(self.namespace.as_deref()).api_with(&client, &resource);
        let params = ListParams::default().fields(&format!("metadata.name={NAME}"));
        let listed = pages::list(&api, &params, |it| Some(Deployment::of(it))).await;
        match listed.doing(|| "look for MinIO's operator".into()) {
            Err(error) if error.code() == Some(403) => Ok(None),
            found => Ok(Some(found?.into())),
        }
    }

    /// Like [`Self::find`], but one answer is cached for all Tenants for a while.
    async fn recent(&self, client: Client, is_quiet: bool) -> Result<Found, Error> {
        let mut last = self.last.lock().await;
        if let Some((at, found)) = &*last
            && at.elapsed()
                < if found.is_none() || (is_quiet && running(found).next().is_none()) {
                    POLL_SELDOM
                } else {
                    POLL_EVERY
                }
        {
            return Ok(found.clone());
        }
        let found = self.find(client).await?;
        self.answers.lock().retain(|(account, _), (at, _)| {
            at.elapsed() < ASK_EVERY && running(&found).any(|it| it.account == *account)
        });
        *last = Some((Instant::now(), found.clone()));
        Ok(found)
    }

    /// Why the context's Tenant may not be touched, and the remedy.
    async fn objection(&self, context: &Context) -> Result<Option<String>, Error> {
        let found = self.recent(context.client(), context.is_tick).await?;
        for Deployment { account, .. } in running(&found) {
            let key = (account.clone(), context.tenant.namespace().to_owned());
            let known = self.answers.lock().get(&key).map(|(_, rights)| *rights);
            let rights = match known {
                Some(rights) => rights,
                None => ask(context, account).await?,
            };
            self.answers.lock().entry(key).or_insert((Instant::now(), rights));
            if let Some(objection) = rights.objection(&account.0) {
                return Ok(Some(objection));
            }
        }
        Ok(None)
    }
}

fn running(found: &Found) -> impl Iterator<Item = &Deployment> {
    found.as_deref().unwrap_or_default().iter().filter(|it| it.has_replicas)
}

/// Asks what `account` may do. It uses a LocalSubjectAccessReview, because a Role can allow that.
async fn ask(context: &Context, account: &Account) -> Result<Rights, Error> {
    for right in RIGHTS {
        let review = review(account, context.tenant.namespace(), right);
        let answer = context.api().create(&PostParams::default(), &review).await;
        match answer.doing(|| "ask for the rights of MinIO's operator".into()) {
            Ok(answer) if answer.status.as_ref().is_some_and(|status| !status.allowed) => {}
            Ok(_) => return Ok(Rights::Some),
            Err(error) if error.code() == Some(403) => return Ok(Rights::Unknown),
            Err(error) => return Err(error),
        }
    }
    Ok(Rights::None)
}

fn review((home, name): &Account, namespace: &str, right: (&str, &str, &str)) -> LocalSubjectAccessReview {
    let attributes = ResourceAttributes {
        namespace: Some(namespace.into()),
        verb: Some("update".into()),
        group: Some(right.0.into()),
        resource: Some(right.1.into()),
        subresource: Some(right.2.into()),
        ..ResourceAttributes::default()
    };
    // A review does not add the groups that the account's token would have.
    let groups = ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{home}")];
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{home}:{name}")),
        groups: Some(groups.map(String::from).into()),
        resource_attributes: Some(attributes),
        ..SubjectAccessReviewSpec::default()
    };
    LocalSubjectAccessReview { spec, ..LocalSubjectAccessReview::default() }
}

impl Deployment {
    fn of(object: DynamicObject) -> Self {
        let name = object.data.pointer("/spec/template/spec/serviceAccountName").and_then(Value::as_str);
        let name = name.filter(|name| !name.is_empty()).unwrap_or("default").into();
        let account = (object.metadata.namespace.clone().unwrap_or_default(), name);
        let metadata = ObjectMeta { managed_fields: None, ..object.metadata };
        Self { metadata, account, has_replicas: has_replicas(&object.data) }
    }
}

impl Rights {
    fn objection(self, home: &str) -> Option<String> {
        let objection = format!(
            "MinIO's operator has replicas, so this Tenant is not touched; do not uninstall it, which can delete every \
             Tenant, but run: kubectl -n {home} scale deployment {NAME} --replicas 0"
        );
        match self {
            Self::Some => Some(objection),
            Self::Unknown => Some(objection + MAY_NOT_ASK),
            Self::None => None,
        }
    }
}

impl Deployments {
    fn of(found: &Found, counts: impl Fn(&Deployment) -> bool) -> Self {
        let Some(found) = found else { return Self::Forbidden };
        let (running, stopped) = found.iter().partition(|it| it.has_replicas && counts(it));
        let metadata = |all: Vec<&Deployment>| all.into_iter().map(|it| it.metadata.clone()).collect();
        Self::Listed { running: metadata(running), stopped: metadata(stopped) }
    }

    /// Why a tenant may not be touched, and the remedy.
    pub fn objection(&self) -> Option<String> {
        let Self::Listed { running, .. } = self else { return None };
        Rights::Some.objection(running.first()?.namespace.as_deref().unwrap_or_default())
    }
}

fn has_replicas(deployment: &Value) -> bool {
    let count = |pointer| deployment.pointer(pointer).and_then(Value::as_i64);
    ["/spec/replicas", "/status/replicas"].into_iter().any(|pointer| count(pointer) > Some(0))
}

/// A controller that does nothing while MinIO's operator has replicas, and rights to its Tenant.
pub struct Guarded<C, F> {
    minio_operator: Arc<MinioOperator>,
    make: Arc<F>,
    /// The controller. It is dropped while it is held back, because what it remembers goes stale.
    inner: Option<C>,
    reported: Option<Instant>,
}

impl<C: Controller, F: Fn() -> C + Send + Sync + 'static> Controller for Guarded<C, F> {
    const OWNER: Owner = C::OWNER;

    async fn reconcile(&mut self, context: &Context) -> Next {
        let outcome = match self.minio_operator.objection(context).await {
            Ok(None) => {
                self.reported = None;
                return self.inner.get_or_insert_with(&*self.make).reconcile(context).await;
            }
            Ok(Some(objection)) => {
                self.inner = None;
                self.report(context, &objection).await
            }
            Err(error) => Err(error),
        };
        outcome.inspect_err(|error| tracing::warn!("{error}")).map_or(Next::Retry, |()| Next::After(POLL_EVERY))
    }
}

impl<C: Controller, F> Guarded<C, F> {
    /// Writes conditions only, as the other fields of status are the other operator's for now.
    async fn report(&mut self, context: &Context, objection: &str) -> Result<(), Error> {
        let wanted = C::OWNER.stalled_conditions();
        let is_shown = wanted.iter().all(|(kind, _)| {
            let shown = context.tenant.status.as_ref().and_then(|status| status.condition(kind));
            shown.is_some_and(|it| {
                it.message == objection && it.observed_generation == context.tenant.metadata.generation
            })
        });
        if is_shown || self.reported.is_some_and(|at| at.elapsed() < REPEAT_EVERY) {
            return Ok(());
        }
        let conditions =
            wanted.iter().map(|&(kind, holds)| context.condition(kind, holds, REASON, objection)).collect();
        context.report(TenantStatus { conditions, ..TenantStatus::default() }).await?;
        if self.reported.replace(Instant::now()).is_none() && C::OWNER == Owner::Tenant {
            context.event(Severity::Warning, REASON, objection).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_counts_until_its_last_pod_is_gone() {
        assert!(has_replicas(&json!({"spec": {"replicas": 2}, "status": {}})));
        assert!(has_replicas(&json!({"spec": {"replicas": 0}, "status": {"replicas": 1}})));
        assert!(!has_replicas(&json!({"spec": {"replicas": 0}, "status": {}})));
    }

    #[test]
    fn the_review_is_of_the_account_that_the_pods_run_as_in_the_tenants_namespace() {
        for (pod, name) in [(json!({"serviceAccountName": "theirs"}), "theirs"), (json!({}), "default")] {
            let object = json!({"metadata": {"namespace": "home"}, "spec": {"template": {"spec": pod}}});
            let spec = review(&Deployment::of(serde_json::from_value(object).unwrap()).account, "team", RIGHTS[0]).spec;
            assert_eq!(spec.user.unwrap(), format!("system:serviceaccount:home:{name}"));
            assert!(spec.groups.unwrap().contains(&"system:serviceaccounts:home".into()));
            assert_eq!(spec.resource_attributes.unwrap().namespace.unwrap(), "team");
        }
    }

    #[test]
    fn only_an_account_that_is_known_to_have_no_rights_holds_nothing() {
        assert_eq!(Rights::None.objection("home"), None);
        assert!(
            Rights::Some.objection("home").unwrap().ends_with("-n home scale deployment minio-operator --replicas 0")
        );
        assert!(Rights::Unknown.objection("home").unwrap().contains("may not ask"));
    }
}
