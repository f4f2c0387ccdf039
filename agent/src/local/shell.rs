//! Running one shell command, with bounds on its time and output.

use std::io::{self, Error, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::MAX_OUTPUT_BYTES;
use crate::cancel::Cancel;
use crate::excerpt::Excerpt;

pub(super) const TIMEOUT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(10);
/// How long a process that left the group may keep the output open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Runs `$1`, beside a watcher that kills the whole group once the agent's end of standard input
/// closes. So nothing outlives the call, even if the agent is killed outright.
const WATCHED: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) & bash -c "$1" </dev/null 3<&- 2>&1"#;

pub(super) fn run(
    dir: &Path,
    command: &str,
    hidden: &[String],
    timeout: Duration,
    cancel: &Cancel,
) -> io::Result<String> {
    let mut bash = Command::new("bash");
    for variable in hidden {
        bash.env_remove(variable);
    }
    let mut child = bash
        .args(["-c", WATCHED, "bash", command])
        .current_dir(dir)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (lifeline, stdout) = (child.stdin.take(), child.stdout.take());
    let output = Arc::new(Mutex::new(Excerpt::new(MAX_OUTPUT_BYTES)));
    let ((sender, closed), shared) = (mpsc::channel(), output.clone());
    thread::Builder::new().spawn(move || sender.send(stdout.map(|pipe| drain(pipe, &shared))))?;

    let deadline = Instant::now() + timeout;
    while child.try_wait()?.is_none() && Instant::now() < deadline && !cancel.is_set() {
        thread::sleep(POLL);
    }
    let has_ended = child.try_wait()?.is_some();
    drop(lifeline);
    let status = child.wait()?;
    let is_closed = closed.recv_timeout(LAST_OUTPUT).ok().flatten().transpose()?.is_some();
    let mut output = output.lock().unwrap_or_else(PoisonError::into_inner).to_string();
    if !is_closed {
        output += "\n[A process that it left running may print more.]";
    }
    match (has_ended, status.success()) {
        (true, true) => Ok(output),
        (true, false) => Err(Error::other(format!("{status}\n{output}"))),
        (false, _) if cancel.is_set() => Err(Error::new(
            io::ErrorKind::Interrupted,
            format!("The command was cancelled as it ran, so its outcome is unknown.\n{output}"),
        )),
        (false, _) => Err(Error::other(format!("stopped after {timeout:?}\n{output}"))),
    }
}

/// Reads to the end, so that the command never waits on a full pipe.
fn drain(mut pipe: impl Read, output: &Mutex<Excerpt>) -> io::Result<()> {
    let mut buffer = [0; 8 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => {
                output.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..count]);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_and_both_streams_reach_the_model() {
        let run = |command| run(Path::new("."), command, &[], TIMEOUT, &Cancel::default());
        assert_eq!(run("echo a; echo b >&2; cat").unwrap(), "a\nb\n");
        assert_eq!(run("echo a; exit 3").unwrap_err().to_string(), "exit status: 3\na\n");
    }

    #[test]
    fn long_output_keeps_its_start_and_its_end() {
        let output =
            run(Path::new("."), "seq 30000; echo FAILED", &[], TIMEOUT, &Cancel::default())
                .unwrap();
        assert!(output.starts_with("1\n2\n") && output.ends_with("\n30000\nFAILED\n"));
        // `seq 30000` prints 168,894 bytes.
        assert!(output.contains(&format!("[{} bytes were cut", 168_894 + 7 - MAX_OUTPUT_BYTES)));
    }

    #[test]
    fn a_process_that_left_the_group_takes_no_output_with_it() {
        let output =
            run(Path::new("."), "set -m; sleep 3 & echo started", &[], TIMEOUT, &Cancel::default())
                .unwrap();
        assert!(output.starts_with("started\n"), "{output}");
    }

    /// The output could not end while a `sleep` lived to hold it open.
    #[test]
    fn nothing_outlives_a_call() {
        let run = |command, timeout| run(Path::new("."), command, &[], timeout, &Cancel::default());
        assert_eq!(run("sleep 600 & echo a", TIMEOUT).unwrap(), "a\n");
        let error = run("sleep 600 | cat", Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.to_string(), "stopped after 50ms\n");
    }
}
