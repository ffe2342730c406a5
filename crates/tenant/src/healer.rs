//! Runs a heal between passes. It can take days, and MinIO goes on only while someone collects its results.

use std::time::{Duration, Instant};

use tenantry_minio::{Client, Error};
use tenantry_runtime::{Context, Severity};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    observe::Clients,
    observed::{Cluster, Observed},
    plan::Heal,
};

const POLL: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(30);
/// A heal starts from the beginning each time, so it is not given up for one lost answer.
const FAILED_POLLS: u32 = 5;

#[derive(Default)]
pub struct Healer {
    /// The server processes that have been healthy, and since when.
    healthy: Option<(String, Instant)>,
    job: Option<Job>,
    failed_at: Option<Instant>,
    healed: bool,
}

struct Job {
    task: JoinHandle<()>,
    result: oneshot::Receiver<Result<Summary, String>>,
}

#[derive(Default)]
struct Summary {
    checked: usize,
    unhealed: usize,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Healer {
    /// Returns how long the servers have been healthy, and whether a heal has finished in that time.
    pub async fn observe(&mut self, context: &Context, observed: &Observed) -> (Option<Duration>, bool) {
        let cluster = observed.servers.cluster.as_ref();
        // A single failed call is not an outage, so it must not restart a long heal.
        let processes = observed.processes().filter(|_| cluster.is_none_or(|it| it.info.backend.offline_drives == 0));
        if self.healthy.as_ref().map(|(processes, _)| processes) != processes.as_ref() {
            let healthy = processes.filter(|_| cluster.is_some_and(Cluster::peers_reach_each_other));
            *self = Self { healthy: healthy.map(|processes| (processes, Instant::now())), ..Self::default() };
        }
        if let Some(result) = self.job.as_mut().and_then(|job| job.result.try_recv().ok()) {
            self.job = None;
            (self.healed, self.failed_at) = (result.is_ok(), result.is_err().then(Instant::now));
            let (severity, reason, message) = match result {
                Ok(Summary { checked, unhealed: 0 }) => {
                    (Severity::Normal, "HealFinished", format!("The heal checked {checked} items"))
                }
                Ok(Summary { checked, unhealed }) => {
                    let message =
                        format!("The heal could not repair {unhealed} of {checked} items; `mc admin heal` lists them");
                    (Severity::Warning, "HealFinished", message)
                }
                Err(why) => (Severity::Warning, "HealFailed", format!("The heal will start again: {why}")),
            };
            context.event(severity, reason, &message).await;
        }
        (self.healthy.as_ref().map(|(_, since)| since.elapsed()), self.healed)
    }

    pub async fn follow(&mut self, context: &Context, heal: Heal, clients: Option<&Clients>) {
        if heal != Heal::Running {
            self.job = None;
        } else if let Some(clients) = clients
            && self.job.is_none()
            && self.failed_at.is_none_or(|failed| failed.elapsed() > RETRY)
        {
            let (server, wake, (sender, result)) = (clients.server.clone(), context.waker(), oneshot::channel());
            let task = tokio::spawn(async move {
                if sender.send(run(&server).await).is_ok() {
                    wake();
                }
            });
            self.job = Some(Job { task, result });
            context
                .event(Severity::Normal, "HealStarted", "Healing the objects that a server missed while it was away")
                .await;
        }
    }
}

async fn run(server: &Client) -> Result<Summary, String> {
    let text = |error: Error| error.to_string();
    let token = server.start_heal().await.map_err(text)?;
    let (mut summary, mut failures) = (Summary::default(), 0);
    loop {
        tokio::time::sleep(POLL).await;
        match server.heal_progress(&token).await {
            Ok(progress) => {
                failures = 0;
                summary.checked += progress.checked;
                summary.unhealed += progress.unhealed;
                match progress.failure {
                    Some(why) => return Err(why),
                    None if progress.skipped_a_drive => {
                        return Err("the server that heals does not reach every drive yet".into());
                    }
                    None if progress.finished => return Ok(summary),
                    None => {}
                }
            }
            Err(error) if error.is_outage() && failures < FAILED_POLLS => failures += 1,
            Err(error) => return Err(text(error)),
        }
    }
}
