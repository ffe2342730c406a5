//! Has rclone copy objects between the Tenant and the target. What arrived is for the caller to check.

mod log;
mod names;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    io::{self, BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use futures::{StreamExt, TryStreamExt, stream};
use tenantry_minio::{bucket::Tags, object::tagging_header};

use self::{log::Line, names::spell};
use crate::{
    failure::{Failure, Side, reason},
    index::Entry,
    layout,
    run::{Run, Server},
};

/// rclone holds in memory every object that it looks up, and every name that it filters a listing by.
const LOOKUPS_AT_ONCE: usize = 10_000;
const NAMES_AT_ONCE: usize = 100_000;
/// A renamed object takes a process of its own.
const PROCESSES_AT_ONCE: usize = 4;
/// More errors than this are not the fault of single objects, so going on would only take time.
const MAX_ERRORS: usize = 32;

const OPTIONS: &[&str] = &[
    "--config=/dev/null",
    "--metadata",
    "--transfers=16",
    "--checkers=16",
    "--buffer-size=1M",
    "--no-unicode-normalization",
    // Ranges that are read side by side could come from different versions of an object.
    "--multi-thread-streams=0",
    // One listing afterwards checks what would take a HEAD for each object. The server still checks Content-MD5. With
    // its own checks on, rclone would also delete what it takes for a bad copy.
    "--s3-no-head",
    "--ignore-checksum",
    "--ignore-size",
    "--retries=1",
    "--low-level-retries=3",
    "--contimeout=10s",
    "--timeout=2m",
    "--use-json-log",
    "--stats=1s",
    "--stats-log-level=NOTICE",
];

/// How an object is copied. Those that agree in this share a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Manner {
    /// Whether the ETag that rclone will see may look like an MD5 and be none. It would send that as Content-MD5.
    pub has_opaque_etag: bool,
    pub spares_existing: bool,
    pub is_marked_unfinished: bool,
}

/// The tags of an object that still lacks its own tags or headers. They let a resumed restore tell what it has to
/// finish from what is somebody else's.
pub fn unfinished_tags() -> Tags {
    Tags::from([("tenantry.dev/restoring".into(), "true".into())])
}

pub struct Mover<'a> {
    run: &'a Run,
    to: Side,
    environment: Vec<(String, OsString)>,
}

/// Ends rclone when its run is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // This fails only if the process has ended.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn cannot_start(error: io::Error) -> Failure {
    let message = format!("Cannot start rclone ({error}). The Job needs it in its image, and a directory to write to.");
    Failure::lasting(reason::MOVER_FAILED, message)
}

impl<'a> Mover<'a> {
    /// `region` is the Tenant's.
    pub fn new(run: &'a Run, region: &str, to: Side) -> Result<Self, Failure> {
        // Nothing else is inherited, so that no AWS_*, RCLONE_* or proxy variable changes where objects go.
        let inherited = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter();
        let mut environment: Vec<_> = inherited.filter_map(|it| Some((it.into(), std::env::var_os(it)?))).collect();
        environment.extend(["HOME", "TMPDIR"].map(|name| (name.into(), run.scratch.clone().into())));
        // Go otherwise lets its heap grow to twice the parts that it buffers.
        environment.push(("GOMEMLIMIT".into(), "400MiB".into()));
        let mut mover = Self { run, to, environment };
        mover.add_remote("TENANT", "Minio", &run.minio, region)?;
        mover.add_remote("TARGET", "Other", &run.target.server, &run.target.server.region)?;
        Ok(mover)
    }

    fn add_remote(&mut self, name: &str, provider: &str, server: &Server, region: &str) -> Result<(), Failure> {
        let variable = |option: &str| format!("RCLONE_CONFIG_{name}_{option}");
        let options = [
            ("TYPE", "s3"),
            ("PROVIDER", provider),
            ("ENDPOINT", &server.url),
            ("REGION", if region.is_empty() { "us-east-1" } else { region }),
            ("ACCESS_KEY_ID", &server.credentials.access_key),
            ("SECRET_ACCESS_KEY", server.credentials.secret_key.expose()),
            ("ENCODING", "Raw"),
            ("NO_CHECK_BUCKET", "true"),
            ("MIGHT_GZIP", "false"),
            // rclone would pass on the source's, which for a tiered object is the tier's name.
            ("STORAGE_CLASS", "STANDARD"),
        ];
        self.environment.extend(options.map(|(option, value)| (variable(option), value.into())));
        if let Some(ca) = &server.ca {
            let file = self.run.scratch.join(format!("{name}.crt"));
            fs::write(&file, ca).map_err(cannot_start)?;
            // `--ca-cert` would hold for both servers.
            self.environment.push((variable("OVERRIDE.CA_CERT"), file.into()));
        }
        Ok(())
    }

    /// Copies between the bucket `live` in the Tenant, and where the entries say that `bucket` is stored.
    ///
    /// `among` is how many objects the bucket has. Without it each object is looked up, which is slower and also finds
    /// those that rclone's listing spells otherwise.
    ///
    /// An error that may concern only some objects is given as a value, to explain why those did not arrive.
    pub async fn copy(
        &self,
        bucket: &str,
        live: &str,
        work: Vec<(Manner, &Entry)>,
        among: Option<usize>,
    ) -> Result<Option<Failure>, Failure> {
        let (mut groups, mut renamed) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (manner, entry) in work {
            if entry.stored_as.is_empty() {
                groups.entry((&entry.run, manner)).or_default().push(entry.key.as_str());
            } else {
                renamed.push((manner, format!("{live}/{}", entry.key), entry.path(bucket)));
            }
        }
        let (list, mut trouble) = (self.run.scratch.join("keys"), None);
        for ((run, manner), keys) in &groups {
            let is_listed = among.is_some_and(|among| is_listing_faster(keys, among));
            for batch in keys.chunks(if is_listed { NAMES_AT_ONCE } else { LOOKUPS_AT_ONCE }) {
                fs::write(&list, batch.iter().map(|key| spell(key) + "\n").collect::<String>())
                    .map_err(cannot_start)?;
                let mut command =
                    self.command("copy", manner, live, layout::objects(run, bucket).trim_end_matches('/'));
                command.arg("--files-from-raw").arg(&list).args((!is_listed).then_some("--no-traverse"));
                trouble = trouble.or(self.execute(command).await?);
            }
        }
        let copy = |(manner, live, stored): (Manner, String, String)| {
            self.execute(self.command("copyto", &manner, &live, &stored))
        };
        let mut outcomes = stream::iter(renamed).map(copy).buffer_unordered(PROCESSES_AT_ONCE);
        while let Some(outcome) = outcomes.try_next().await? {
            trouble = trouble.or(outcome);
        }
        Ok(trouble)
    }

    fn command(&self, verb: &str, manner: &Manner, live: &str, stored: &str) -> Command {
        let target = &self.run.target;
        let tenant = format!("tenant:{}", spell(live));
        let target = format!("target:{}", spell(&format!("{}/{}{stored}", target.bucket, target.prefix)));
        let (paths, from) = match self.to {
            Side::Target => ([tenant, target], "TENANT"),
            Side::Tenant => ([target, tenant], "TARGET"),
        };
        let mut command = Command::new(&self.run.rclone);
        command.env_clear().envs(self.environment.iter().cloned()).arg(verb).args(paths).args(OPTIONS);
        if manner.has_opaque_etag {
            // On a remote that is only read, this does nothing but tell rclone not to trust ETags.
            command.env(format!("RCLONE_CONFIG_{from}_SERVER_SIDE_ENCRYPTION"), "aws:kms");
        }
        if manner.spares_existing {
            command.arg("--header-upload=If-None-Match: *");
        }
        if manner.is_marked_unfinished {
            command.arg(format!("--header-upload=X-Amz-Tagging: {}", tagging_header(&unfinished_tags())));
        }
        command.arg("--no-check-dest").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }

    async fn execute(&self, mut command: Command) -> Result<Option<Failure>, Failure> {
        let mut process = Process(command.spawn().map_err(cannot_start)?);
        let output = process.0.stderr.take().ok_or_else(|| cannot_start(io::ErrorKind::BrokenPipe.into()))?;
        let (sender, mut lines) = tokio::sync::mpsc::channel(64);
        let forward = move || {
            BufReader::new(output).split(b'\n').map_while(Result::ok).try_for_each(|it| sender.blocking_send(it))
        };
        std::thread::Builder::new().spawn(forward).map_err(cannot_start)?;

        let (mut reported, mut errors) = ((0, 0), Vec::new());
        while let Some(line) = lines.recv().await {
            match log::read(&String::from_utf8_lossy(&line), self.to) {
                Some(Line::Copied { objects, bytes }) => {
                    self.run.report(|it| {
                        it.objects_copied =
                            it.objects_to_copy.min(it.objects_copied + objects.saturating_sub(reported.0));
                        it.bytes_copied = it.bytes_to_copy.min(it.bytes_copied + bytes.saturating_sub(reported.1));
                    });
                    reported = (objects.max(reported.0), bytes.max(reported.1));
                }
                Some(Line::Failed(failure)) if ends_the_run(&failure, errors.len()) => return Err(failure),
                Some(Line::Failed(failure)) => errors.push(failure),
                None => {}
            }
        }
        // Its log has closed, so it is ending.
        let status = process.0.wait().map_err(cannot_start)?;
        if status.code().is_none() {
            return Err(log::unexplained(&status.to_string()));
        }
        Ok(errors.into_iter().next())
    }
}

/// A listing saves a request for each object, and costs one for each directory and each page.
fn is_listing_faster(keys: &[&str], among: usize) -> bool {
    let directories: BTreeSet<_> = keys.iter().map(|key| key.rsplit_once('/').unwrap_or_default().0).collect();
    keys.len().min(NAMES_AT_ONCE) * 8 >= among && directories.len() * 8 <= keys.len()
}

/// Objects that are deleted during a run give errors too, but none that names a server.
fn ends_the_run(failure: &Failure, earlier: usize) -> bool {
    match failure.reason.as_str() {
        reason::TARGET_FULL | reason::TENANT_FULL => true,
        reason::MOVER_FAILED => false,
        _ => earlier >= MAX_ERRORS,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_pays_only_for_much_of_a_bucket_in_few_directories() {
        let spread: Vec<_> = (0..100).map(|number| format!("{number}/a")).collect();
        assert!(is_listing_faster(&["a/b"; 100], 100));
        assert!(!is_listing_faster(&["a/b"; 100], 10_000));
        assert!(!is_listing_faster(&spread.iter().map(String::as_str).collect::<Vec<_>>(), 100));
    }
}
