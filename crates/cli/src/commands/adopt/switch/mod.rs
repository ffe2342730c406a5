//! Everything that writes. Each step can be repeated, and none lets old and new servers share a drive.

mod back;
mod prepare;
mod start;
mod stop;
mod trial;
mod wait;

use std::time::Duration;

pub use back::tenant_is_gone;
use start::Start;

use super::{
    record::{Phase, Record},
    survey::Survey,
};
use crate::{cluster::Cluster, exit::Failure, output};

pub struct Switch<'a> {
    pub cluster: &'a Cluster,
    /// How long the new servers may take, or zero for no limit.
    pub timeout: Duration,
}

impl Switch<'_> {
    /// Returns a note, if the Tenant has something left to put right.
    pub async fn perform(&self, survey: &Survey, earlier: Option<Record>) -> Result<Option<String>, Failure> {
        let mut record = self.record(survey).await?;
        if let Some(earlier) = earlier {
            record = record.after(earlier);
        }
        record.store(self.cluster).await?;
        let switched = async {
            self.create_tenant(survey).await?;
            self.protect(survey).await?;
            self.stop(survey).await?;
            self.start(&record).await
        };
        let outcome = switched.await;
        self.conclude(&mut record, outcome).await
    }

    /// Goes on from where the old workload has been deleted.
    pub async fn resume(&self, record: &mut Record) -> Result<Option<String>, Failure> {
        let outcome = self.start(record).await;
        self.conclude(record, outcome).await
    }

    async fn conclude(&self, record: &mut Record, outcome: Result<Start, Failure>) -> Result<Option<String>, Failure> {
        let cause = match outcome {
            Ok(Start::Serving(note)) => return record.enter(self.cluster, Phase::Adopted).await.map(|()| note),
            Ok(Start::Unverified(why)) => {
                let message =
                    format!("the Tenant is ready, but its servers could not be checked: {why}; run this again");
                return Err(Failure::NoAnswer(message));
            }
            Err(cause) => cause,
        };
        let workload = record.workload.clone();
        output::tell(format_args!("the switch failed, so {workload} is put back: {cause}"));
        match self.undo(record.clone()).await {
            Ok(()) => Err(Failure::Problem(format!("{cause}. {workload} is put back"))),
            Err(second) => Err(Failure::Problem(format!(
                "{cause}. {workload} is not back yet: {second}; to go on with that, run this with --undo"
            ))),
        }
    }
}
