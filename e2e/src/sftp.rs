//! OpenSSH's `sftp`, as the independent client.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::{Output, Story, run};

impl Story {
    /// Runs `commands` through the headless Service, in a directory with a file `hello`, and then `script` there.
    pub fn sftp(&self, (user, password): (&str, &str), commands: &str, script: &str) -> Output {
        let (relay, directory) = (self.relay(&format!("service/{}-hl", self.name), 8022), tempfile::tempdir().unwrap());
        let ask = directory.path().join("ask");
        fs::write(&ask, "#!/bin/sh\necho \"$PASSWORD\"\n").unwrap();
        fs::set_permissions(&ask, fs::Permissions::from_mode(0o700)).unwrap();
        fs::write(directory.path().join("hello"), "hello\n").unwrap();
        let options = "-F /dev/null -o UserKnownHostsFile=known -o StrictHostKeyChecking=accept-new -o HashKnownHosts=no \
                       -o BatchMode=no -o PreferredAuthentications=password -o NumberOfPasswordPrompts=1";
        let line = format!(
            "sftp -S \"$(command -v ssh)\" {options} -b - sftp://{user}@{} >/dev/null; {script}",
            relay.address
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &line]).current_dir(&directory);
        run(
            shell.env("SSH_ASKPASS", &ask).env("SSH_ASKPASS_REQUIRE", "force").env("PASSWORD", password),
            commands.as_bytes(),
        )
    }

    /// The key by which the server identifies itself.
    #[track_caller]
    pub fn sftp_host_key(&self, identity: (&str, &str)) -> String {
        self.sftp(identity, "pwd", "cut -d' ' -f2- known").unwrap()
    }
}
