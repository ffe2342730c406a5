//! A client that reads and writes while a test disturbs the Tenant, and the check that nothing it stored was lost.

use crate::{Mc, wait};

/// An object goes into `acknowledged` once its upload has succeeded. `mc` retries as the MinIO SDK does. It waits
/// for minutes on a server that falls silent in the middle of a request, so such a request is ended, and is a failure.
/// The limit outlasts the two minutes for which MinIO may keep the lock of a server that stopped during a write.
///
/// The SDK never retries the lookup of a bucket's region. An application makes it once, but here every request is a new
/// process, so the region is given, as it is in a generated user's Secret.
const LOOP: &str = r#"
export MC_REGION=us-east-1
count=$(wc -l </tmp/load/acknowledged)
until [ -e /tmp/load/stop ]; do
  count=$((count + 1))
  head -c 20000 /dev/urandom >/tmp/load/next
  name=live-$$-$count
  if timeout 180 mc -q cp /tmp/load/next "s3/load/$name" >/dev/null 2>>/tmp/load/errors; then
    echo "$(sha256sum </tmp/load/next | cut -d' ' -f1)  $name" >>/tmp/load/acknowledged
    timeout 180 mc cat "s3/load/$name" 2>>/tmp/load/errors | cmp -s - /tmp/load/next || echo "read $name" >>/tmp/load/failures
  else
    echo "write $name" >>/tmp/load/failures
  fi
  sleep 0.7
done
touch /tmp/load/stopped
"#;

pub struct Load<'a>(&'a Mc);

#[derive(Debug)]
pub struct Tally {
    /// Objects that were acknowledged, and then read back intact.
    pub objects: usize,
    /// Requests that failed even with retries, and what `mc` said. Empty if none did.
    pub failures: String,
}

impl Mc {
    /// Makes bucket `load`, and stores `count` objects of up to 300 kB in it.
    #[track_caller]
    pub fn fill(&self, count: u32) {
        self.sh(&format!(
            "mkdir -p /tmp/load/first; cd /tmp/load/first; touch ../failures ../errors
             for n in $(seq {count}); do head -c $((n * 15013 % 300000)) /dev/urandom >first-$n; done
             mc -q mb --ignore-existing s3/load; mc -q mirror . s3/load >/dev/null; sha256sum * >../acknowledged"
        ));
    }

    /// Stores some objects, then keeps writing and reading.
    #[track_caller]
    pub fn start_load(&self) -> Load<'_> {
        self.fill(20);
        self.resume_load()
    }

    /// Starts the load without filling the bucket. It keeps the objects that another identity or an earlier load stored.
    #[track_caller]
    pub fn resume_load(&self) -> Load<'_> {
        self.sh(&format!(
            "rm -f /tmp/load/stop*; cat >/tmp/load/loop <<'END'{LOOP}END\nsh /tmp/load/loop >/dev/null 2>&1 &"
        ));
        Load(self)
    }

    /// Reads back every acknowledged object, compares checksums, and returns how many there are.
    #[track_caller]
    pub fn verify(&self) -> usize {
        let script = "rm -rf /tmp/load/back; mkdir /tmp/load/back; cd /tmp/load/back
                      mc -q mirror s3/load . >/dev/null; sha256sum -c ../acknowledged";
        self.sh(script).lines().count()
    }
}

impl Load<'_> {
    /// Waits until the client has stored something more.
    #[track_caller]
    pub fn makes_progress(&self) {
        let count = || self.0.sh("wc -l </tmp/load/acknowledged");
        let before = count();
        wait("the client to store another object", || count() != before);
    }

    /// Ends the load, and returns its failures.
    #[track_caller]
    pub fn stop(self) -> String {
        self.0.sh("cd /tmp/load; touch stop; until [ -e stopped ]; do sleep 0.1; done; cat failures errors; : >failures; : >errors")
    }

    /// Ends the load, and verifies every acknowledged object.
    #[track_caller]
    pub fn finish(self) -> Tally {
        self.makes_progress();
        let mc = self.0;
        let failures = self.stop();
        Tally { objects: mc.verify(), failures }
    }
}
