//! Other programs, which a test waits for no longer than for a condition.

use std::{
    io::Write,
    process::{self, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::patience;

/// What a killed program has printed is complete at once, unless a process that it started holds its output open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// Standard output, or else both outputs of a program that failed.
pub type Output = Result<String, String>;

#[track_caller]
pub fn run(command: &mut Command, input: &[u8]) -> Output {
    let output = run_to_exit(command, input);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(text) } else { Err(text + &String::from_utf8_lossy(&output.stderr)) }
}

/// A program that hangs fails the test. It is not reported as an exit, which a test could take for a refusal.
#[track_caller]
pub fn run_to_exit(command: &mut Command, input: &[u8]) -> process::Output {
    run_up_to(patience(), command, input)
}

#[track_caller]
pub fn run_up_to(seconds: u64, command: &mut Command, input: &[u8]) -> process::Output {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (id, mut stdin, input) = (child.id(), child.stdin.take().unwrap(), input.to_vec());
    let (sender, ended) = mpsc::channel();
    // The write fails if the program ends without reading its input, which is no error.
    thread::spawn(move || stdin.write_all(&input));
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    if let Ok(output) = ended.recv_timeout(Duration::from_secs(seconds)) {
        return output;
    }
    drop(Command::new("sh").args(["-c", &format!("kill -KILL {id}")]).output());
    let printed = ended.recv_timeout(LAST_OUTPUT).map(|it| [it.stdout, it.stderr].concat()).unwrap_or_default();
    panic!("waited {seconds} s for {command:?}\n{}", String::from_utf8_lossy(&printed));
}
