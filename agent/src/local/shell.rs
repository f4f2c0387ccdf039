//! Running one shell command, with bounds on its time and output.

use std::io::{self, Error, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::MAX_OUTPUT_BYTES;
use crate::cancel::Cancel;
use crate::model::KEY_VARIABLE;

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
    timeout: Duration,
    cancel: &Cancel,
) -> io::Result<String> {
    let mut child = Command::new("bash")
        .args(["-c", WATCHED, "bash", command])
        .current_dir(dir)
        .env_remove(KEY_VARIABLE)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (lifeline, stdout) = (child.stdin.take(), child.stdout.take());
    let (sender, output) = std::sync::mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(stdout.map(start_of)))?;

    let deadline = Instant::now() + timeout;
    while child.try_wait()?.is_none() && Instant::now() < deadline && !cancel.is_set() {
        thread::sleep(POLL);
    }
    let has_ended = child.try_wait()?.is_some();
    drop(lifeline);
    let status = child.wait()?;
    let output = output.recv_timeout(LAST_OUTPUT).ok().flatten();
    let output =
        output.unwrap_or(Ok("[A process that it left running holds the output.]".into()))?;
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
fn start_of(mut output: impl Read) -> io::Result<String> {
    let mut start = Vec::new();
    output.by_ref().take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    Ok(match io::copy(&mut output, &mut io::sink())? {
        0 => start.into_owned(),
        more => format!("{start}\n[{more} more bytes were cut.]"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_and_both_streams_reach_the_model() {
        let run = |command| run(Path::new("."), command, TIMEOUT, &Cancel::default());
        assert_eq!(run("echo a; echo b >&2; cat").unwrap(), "a\nb\n");
        assert_eq!(run("echo a; exit 3").unwrap_err().to_string(), "exit status: 3\na\n");
        assert!(run("head -c 40000 /dev/zero").unwrap().ends_with("[7232 more bytes were cut.]"));
    }

    /// The output could not end while a `sleep` lived to hold it open.
    #[test]
    fn nothing_outlives_a_call() {
        let run = |command, timeout| run(Path::new("."), command, timeout, &Cancel::default());
        assert_eq!(run("sleep 600 & echo a", TIMEOUT).unwrap(), "a\n");
        let error = run("sleep 600 | cat", Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.to_string(), "stopped after 50ms\n");
    }
}
