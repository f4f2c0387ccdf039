//! Running one shell command, with bounds on its time and output.

use std::io::{self, Error};
use std::path::Path;
use std::time::{Duration, Instant};

use proofrail_stage::process::Job;

use super::MAX_OUTPUT_BYTES;
use crate::cancel::Cancel;

pub(super) const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn run(
    dir: &Path,
    command: &str,
    hidden: &[String],
    timeout: Duration,
    cancel: &Cancel,
) -> io::Result<String> {
    let job = Job::new(&["bash", "-c", command].map(str::to_owned), None, MAX_OUTPUT_BYTES);
    // Ctrl-C stays the application's. If it ends the agent, the job's watcher ends the command.
    let mut job = Job { merges_errors: true, is_tracked: false, ..job };
    job.command.current_dir(dir);
    for variable in hidden {
        job.command.env_remove(variable);
    }
    let deadline = Instant::now() + timeout;
    let ended = job.run(|| Instant::now() >= deadline || cancel.is_set())?;
    let (has_ended, status, mut output) = (ended.cutoff.is_none(), ended.status, ended.output);
    if ended.may_print_more {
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
