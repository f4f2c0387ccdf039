//! Shows with strace that a port syncs before it replies, which no kill can: the page cache outlives it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::damage::{STATE_DIR, empty_files};
use crate::trial::{Trial, initialize};
use proofrail_stage::rpc::Client;
use proofrail_stage::{Judged, Stop};

/// A name after `?` may be unknown on this machine.
const CALLS: &str = "trace=?open,openat,write,writev,pwrite64,pwritev,?pwritev2,\
                     fsync,fdatasync,msync,sync,syncfs,?io_uring_enter,\
                     ?rename,?renameat,?renameat2";

/// A port under strace.
pub(crate) struct Traced {
    /// For calls that need store nothing.
    pub port: Client,
    log: PathBuf,
    /// The pipe that replies are written to, as strace names it.
    replies: String,
}

impl Traced {
    /// Starts the subject as a port on the workspace, or skips the case if it cannot be traced.
    pub(crate) fn start(trial: &Trial, config: Option<&Value>) -> Judged<Self> {
        let command = super::command(trial, "strace")?;
        let mut probe = Command::new("strace");
        probe.args(["-e", CALLS, "true"]).stdin(Stdio::null());
        if !probe.output().is_ok_and(|output| output.status.success()) {
            return Err(Stop::Skip("strace is missing, or may not trace here".to_owned()));
        }
        let log = trial.scratch().join("strace.log");
        let strace = ["strace", "-f", "-y", "-s", "0", "-e", CALLS, "-o", &log.to_string_lossy()];
        let port = super::start_under(trial, &strace, command)?.for_bulk_work();
        let port = initialize(port, trial.workspace(), config)?;
        // strace gives up its own output, so ask the process that it started.
        let first_call = fs::read_to_string(&log)?;
        let output = format!("/proc/{}/fd/1", first_call.split(' ').next().unwrap_or_default());
        let replies = fs::read_link(output)?.to_string_lossy().into_owned();
        Ok(Self { port, log, replies })
    }

    /// Makes a call that must succeed, and must sync what it stores before its reply starts.
    pub(crate) fn synced(&mut self, method: &str, params: Value) -> Judged<Value> {
        let earlier_lines = fs::read_to_string(&self.log)?.lines().count();
        let result = self.port.ok(method, params)?;
        let log = fs::read_to_string(&self.log)?;
        let actual = match judge(&log, earlier_lines, &self.replies) {
            Finding::Synced => return Ok(result),
            Finding::Hidden => {
                return Err(Stop::Skip("strace cannot see this port's input and output".into()));
            }
            Finding::NotSynced => "no file under .proofrail/ was written and then synced",
        };
        let message = format_args!("the reply to {method} came before a sync");
        Err(Stop::wrong(message, "a write, a sync and then the reply", actual))
    }

    /// Kills the port and, as a power cut may, empties each file of the store in `dir` that it wrote
    /// and never synced. So a sync of some other file cannot stand in for that of the data.
    pub(crate) fn cut_power(self, trial: &Trial, dir: &Path) -> Judged {
        drop(self.port);
        let unsynced = never_synced(&fs::read_to_string(&self.log)?, &self.replies);
        let lost = empty_files(dir, |name| unsynced.contains(name))?;
        trial
            .step(format_args!("restart, with the files that were never synced emptied: {lost:?}"));
        Ok(())
    }
}

/// The names of the files that were written and never synced. Where in doubt, a name is left out.
fn never_synced(log: &str, replies: &str) -> HashSet<String> {
    let name_of = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut is_synced_by_name = HashMap::new();
    for (_, call) in calls(log, replies) {
        let file = file_of(&call).filter(|file| file.contains(&format!("/{STATE_DIR}/")));
        match (call.split('(').next().unwrap_or_default(), file.map(name_of)) {
            ("sync" | "syncfs" | "msync" | "io_uring_enter", _) => {
                is_synced_by_name.values_mut().for_each(|is_synced| *is_synced = true);
            }
            ("rename" | "renameat" | "renameat2", _) if call.ends_with("= 0") => {
                if let [_, old, _, new, _] = call.split('"').collect::<Vec<_>>()[..] {
                    let is_synced = is_synced_by_name.remove(&name_of(old)).unwrap_or(true);
                    is_synced_by_name.insert(name_of(new), is_synced);
                }
            }
            (verb, Some(name)) if verb.contains("sync") || call.contains("SYNC") => {
                is_synced_by_name.insert(name, true);
            }
            (verb, Some(name)) if verb.contains("write") => {
                is_synced_by_name.entry(name).or_insert(false);
            }
            _ => {}
        }
    }
    is_synced_by_name.into_iter().filter(|(_, is_synced)| !is_synced).map(|it| it.0).collect()
}

#[derive(Debug, PartialEq, Eq)]
enum Finding {
    Synced,
    NotSynced,
    /// As with io_uring.
    Hidden,
}

/// Reads the log from line `first` up to the reply. One written file that ends up synced is enough,
/// since a port may also keep locks and caches that need no sync; [`Traced::cut_power`] tests those.
fn judge(log: &str, first: usize, replies: &str) -> Finding {
    let mut written_through = HashSet::new();
    let mut is_synced_by_file = HashMap::new();
    let (mut synced_unwritten, mut synced_all, mut is_hidden) = (false, false, false);
    for (_, call) in calls(log, replies)
        .into_iter()
        .filter(|(number, call)| *number >= first || call.starts_with("open"))
    {
        let name = call.split('(').next().unwrap_or_default();
        let file = file_of(&call).filter(|file| file.contains(&format!("/{STATE_DIR}/")));
        let succeeded = call.ends_with("= 0");
        match (name, file.map(str::to_owned)) {
            ("open" | "openat", Some(file)) if call.contains("SYNC") => {
                written_through.insert(file);
            }
            ("fsync" | "fdatasync", Some(file)) if succeeded => {
                match is_synced_by_file.get_mut(&file) {
                    Some(is_synced) => *is_synced = true,
                    None => synced_unwritten = true,
                }
            }
            ("sync" | "syncfs", _) => synced_all |= succeeded,
            ("msync", _) => synced_all |= succeeded && call.contains("MS_SYNC"),
            ("io_uring_enter", _) => is_hidden = true,
            _ if is_write_to(&call, replies) => {
                // Writes through a mapping leave no trace but their sync.
                let is_mapped = is_synced_by_file.is_empty() && synced_unwritten;
                let is_synced = synced_all || is_mapped || is_synced_by_file.values().any(|it| *it);
                return match (is_synced, is_hidden) {
                    (true, _) => Finding::Synced,
                    (false, true) => Finding::Hidden,
                    (false, false) => Finding::NotSynced,
                };
            }
            (_, Some(file)) if name.contains("write") => {
                let is_synced = written_through.contains(&file) || call.contains("SYNC");
                is_synced_by_file.insert(file, is_synced);
                synced_all = false;
            }
            _ => {}
        }
    }
    Finding::Hidden
}

/// Each call with the number of its first line. One that another thread cut in two stands where it
/// ended, but a reply where it began.
fn calls(log: &str, replies: &str) -> Vec<(usize, String)> {
    let mut unfinished = HashMap::new();
    let mut calls = Vec::new();
    for (number, line) in log.lines().enumerate() {
        let Some((thread, call)) = line.split_once(' ') else { continue };
        let call = call.trim_start();
        if let Some((_, end)) = call.split_once(" resumed>") {
            calls
                .extend(unfinished.remove(thread).map(|(at, start)| (at, format!("{start}{end}"))));
        } else if let Some(start) = call.strip_suffix(" <unfinished ...>")
            && !is_write_to(call, replies)
        {
            unfinished.insert(thread, (number, start));
        } else {
            calls.push((number, call.to_owned()));
        }
    }
    calls
}

fn is_write_to(call: &str, file: &str) -> bool {
    call.starts_with("write") && file_of(call) == Some(file)
}

/// The file that a call opens, or else the one that it is given.
fn file_of(call: &str) -> Option<&str> {
    let (_, rest) =
        if call.starts_with("open") { call.rsplit_once('<') } else { call.split_once('<') }?;
    Some(rest.split_once('>')?.0)
}

#[cfg(test)]
mod tests {
    use super::Finding::{Hidden, NotSynced, Synced};
    use super::{judge, never_synced};

    const WRITE: &str = r#"7  pwrite64(4</w/.proofrail/log>, ""..., 90, 0) = 90"#;
    const SYNC: &str = "7  fdatasync(4</w/.proofrail/log>) = 0";
    const REPLY: &str = r#"7  write(1<pipe:[5]>, ""..., 40) = 40"#;

    #[test]
    fn a_file_that_was_never_synced_is_followed_through_a_rename() {
        let renamed = r#"7  renameat(AT_FDCWD</w>, ".proofrail/log", 3</w/.proofrail>, "new") = 0"#;
        let opened = r#"7  openat(AT_FDCWD</w>, "x", O_WRONLY|O_DSYNC) = 4</w/.proofrail/log>"#;
        for (lines, names) in [
            (&[WRITE, "7  fsync(5</w/.proofrail/other>) = 0"][..], &["log"][..]),
            (&[WRITE, SYNC, WRITE], &[]),
            (&[opened, WRITE], &[]),
            (&[WRITE, "7  syncfs(3</w>) = 0"], &[]),
            (&[WRITE, renamed], &["new"]),
            (&[WRITE, SYNC, renamed], &[]),
            (&[WRITE, SYNC, renamed, WRITE, renamed], &["new"]),
            (&[WRITE, renamed, "7  fsync(4</w/.proofrail/new>) = 0"], &[]),
            (&[REPLY, r#"7  write(5</w/outside>, ""..., 9) = 9"#], &[]),
        ] {
            let found = Vec::from_iter(never_synced(&lines.join("\n"), "pipe:[5]"));
            assert_eq!(found, names, "{lines:#?}");
        }
    }

    #[test]
    fn only_a_sync_between_the_write_and_the_reply_counts() {
        let opened = r#"7  openat(AT_FDCWD</w>, "x", O_WRONLY|O_DSYNC) = 4</w/.proofrail/log>"#;
        let begun = "8  fsync(4</w/.proofrail/log> <unfinished ...>";
        let ended = "8  <... fsync resumed>) = 0";
        let failed = "7  fsync(4</w/.proofrail/log>) = -1 EIO (Input/output error)";
        for (lines, first, finding) in [
            (&[WRITE, SYNC, REPLY][..], 0, Synced),
            (&[WRITE, REPLY, SYNC], 0, NotSynced),
            (&[SYNC, WRITE, REPLY], 0, NotSynced),
            (&[WRITE, SYNC, WRITE, REPLY], 0, NotSynced),
            (&[WRITE, SYNC, REPLY, REPLY], 3, NotSynced),
            (&[WRITE, failed, REPLY], 0, NotSynced),
            (&[WRITE, "7  fsync(5</w/other>) = 0", REPLY], 0, NotSynced),
            (&[WRITE, "7  fsync(5</w/.proofrail/other>) = 0", REPLY], 0, NotSynced),
            (&[WRITE, begun, ended, REPLY], 0, Synced),
            (&[WRITE, begun, REPLY, ended], 0, NotSynced),
            (&[opened, WRITE, REPLY], 1, Synced),
            (&["7  msync(0x7f00, 4096, MS_SYNC) = 0", REPLY], 0, Synced),
            (&["7  msync(0x7f00, 4096, MS_ASYNC) = 0", REPLY], 0, NotSynced),
            (&["7  io_uring_enter(3<anon_inode:[io_uring]>, 1, 0) = 1", REPLY], 0, Hidden),
            (&[WRITE, SYNC], 0, Hidden),
        ] {
            assert_eq!(judge(&lines.join("\n"), first, "pipe:[5]"), finding, "{lines:#?}");
        }
    }
}
