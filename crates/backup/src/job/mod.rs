//! A run's objects in Kubernetes. Its Secret comes first and owns the others, so deleting that ends the run.
//!
//! The request says where the Tenant's credentials are sent. It is in a Secret so that the right to edit ConfigMaps is not
//! enough to change that.

mod objects;
mod state;

use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        batch::v1::Job,
        core::v1::{Pod, Secret},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
};
pub use objects::{EXIT_FOR_GOOD, Images, SCRATCH};
use serde::{Serialize, de::DeserializeOwned};
pub use state::State;
use tenantry_api::backup::{JOB_FOR, JobOptions};
use tenantry_backup_job::Failure;
use tenantry_runtime::{Context, Doing, Error, decode_record, digest, pages};

use crate::{
    Report, Request,
    failure::{because, of_api},
};

const REQUEST_KEY: &str = "request.json";
pub(crate) const REPORT_KEY: &str = "report.json";

/// One run for the Tenant of a context.
pub struct Run<'a> {
    cx: &'a Context,
    /// Its Secret's name.
    pub name: String,
}

pub(crate) fn request_in(secret: &Secret) -> Result<Request, Failure> {
    let text =
        secret.data.as_ref().and_then(|data| data.get(REQUEST_KEY)).map(|it| it.0.as_slice()).unwrap_or_default();
    decode_record(text)
        .map_err(|problem| because("JobFailed", format!("the request in Secret {} {problem}", secret.name_any())))
}

pub(crate) fn report_in(secret: &Secret) -> Report {
    let stored = secret.data.as_ref().and_then(|data| data.get(REPORT_KEY));
    stored.and_then(|bytes| decode_record(&bytes.0).ok()).unwrap_or_default()
}

impl<'a> Run<'a> {
    /// `identity` tells this run from the Tenant's others.
    pub fn new(cx: &'a Context, kind: &str, identity: &impl Serialize) -> Self {
        Self { cx, name: format!("{}{:.12}", Self::prefix(cx, kind), digest(&(&cx.tenant.metadata.uid, identity))) }
    }

    /// How the names of all runs of one kind begin.
    pub(crate) fn prefix(cx: &Context, kind: &str) -> String {
        format!("{}-{kind}-", format!("{:.30}", cx.tenant.name()).trim_end_matches('-'))
    }

    pub async fn start(&self, request: &Request, owner: OwnerReference) -> Result<(), Failure> {
        create(self.cx, &objects::secret(&self.name, request, owner).map_err(of_api)?).await.map_err(of_api)
    }

    /// `None` until the run has been started. It makes the Job if there is none, so a deleted one resumes.
    pub async fn follow(&self, images: &Images, options: &JobOptions) -> Result<Option<State>, Failure> {
        let (cx, name) = (self.cx, &self.name);
        let secret = cx.api::<Secret>().get_opt(name).await.doing(|| format!("read Secret {name}")).map_err(of_api)?;
        let Some(secret) = secret else { return Ok(None) };
        let report = report_in(&secret);
        let (request, job_name) = (request_in(&secret)?, objects::job_name(&secret));
        let job = cx.api::<Job>().get_opt(&job_name).await.doing(|| format!("read Job {job_name}")).map_err(of_api)?;
        let params = ListParams::default().labels(&format!("{JOB_FOR}={}", request.tenant));
        let pods = pages::list(&cx.api::<Pod>(), &params, Some).await.doing(|| "list pods".into()).map_err(of_api)?;
        let state = State::of(report, job.as_ref(), &pods);
        if job.is_none() && matches!(state, State::Running { obstacle: None, .. }) {
            let (account, role, binding) = objects::rights(&secret, &request, cx.tenant.as_ref().namespace());
            let made = async {
                create(cx, &account).await?;
                create(cx, &role).await?;
                create(cx, &binding).await?;
                create(cx, &objects::job(&secret, &request, &cx.tenant, images, options)).await
            };
            made.await.map_err(of_api)?;
        }
        Ok(Some(state))
    }

    pub async fn end(&self) -> Result<(), Failure> {
        end(self.cx, &self.name).await
    }
}

/// Deletes a run's Secret, and with it the Job.
pub(crate) async fn end(cx: &Context, name: &str) -> Result<(), Failure> {
    match cx.api::<Secret>().delete(name, &DeleteParams::background()).await.doing(|| format!("delete Secret {name}")) {
        Err(error) if error.code() != Some(404) => Err(of_api(error)),
        _ => Ok(()),
    }
}

/// An object that exists stays as it is.
pub(crate) async fn create<K>(cx: &Context, object: &K) -> Result<(), Error>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + std::fmt::Debug
        + Serialize
        + DeserializeOwned,
{
    let params = PostParams { field_manager: Some(cx.field_manager().into()), ..PostParams::default() };
    match cx.api::<K>().create(&params, object).await.doing(|| format!("create {} {}", K::kind(&()), object.name_any()))
    {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
