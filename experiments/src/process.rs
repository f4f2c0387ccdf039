//! A plan's commands, each run in a fresh folder with a clean environment.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use proofrail_render::paths::without_machine_paths;
use proofrail_stage::TICK;
use proofrail_stage::process::{Launch, Scratch};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use serde::Deserialize;

use crate::disk::{self, Disk};

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const ERROR_TAIL_BYTES: u64 = 1000;
/// Runs `$@` with the file `$0` as its input, beside a watcher that kills the whole group once our
/// end of the pipe closes. So nothing outlives the harness, even if that is killed outright.
const WATCHED: &str =
    r#"exec 3<&0 <"$0"; ( (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-"#;

/// A command, split as a shell splits words. No shell sees them.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Words(pub Vec<String>);

impl TryFrom<String> for Words {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        let words = shell_words::split(&line).map_err(|error| format!("the command: {error}"))?;
        if words.is_empty() { Err("the command is empty".to_owned()) } else { Ok(Self(words)) }
    }
}

/// A workspace, a home and a temporary folder, which go when it is dropped.
pub(crate) struct Room {
    scratch: Scratch,
    pub disk: Disk,
    plan_folder: PathBuf,
    passed: Vec<(String, String)>,
}

pub(crate) struct Ended {
    /// Why it did not succeed.
    pub failure: Option<String>,
    /// The shell found no such program, or could not run it.
    pub is_unstartable: bool,
    pub output: String,
}

impl Room {
    pub(crate) fn new(plan_folder: &Path, passed: &[(String, String)]) -> io::Result<Self> {
        let scratch = Scratch::new()?;
        for folder in ["workspace", "home", "tmp"] {
            fs::create_dir(scratch.path().join(folder))?;
        }
        let disk = Disk::new(scratch.path());
        disk.require_space()?;
        Ok(Self { scratch, disk, plan_folder: plan_folder.to_owned(), passed: passed.to_vec() })
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.scratch.path().join("workspace")
    }

    /// Text with placeholders for this machine's folders.
    pub(crate) fn portable(&self, text: &str) -> String {
        let text = text.replace(&format!("{}/", self.plan_folder.display()), "{plan}/");
        without_machine_paths(&text, Some(self.scratch.path()))
    }

    /// The words, with this room's folders for their placeholders.
    pub(crate) fn filled<'a>(&self, words: impl IntoIterator<Item = &'a Words>) -> Vec<String> {
        words.into_iter().flat_map(|words| &words.0).map(|word| self.fill(word)).collect()
    }

    pub(crate) fn fill(&self, text: &str) -> String {
        let folders = [
            ("{plan}", &*self.plan_folder),
            ("{workspace}", &self.workspace()),
            ("{scratch}", self.scratch.path()),
        ];
        let fill = |text: String, (name, folder): &(&str, &Path)| {
            text.replace(name, &folder.to_string_lossy())
        };
        folders.iter().fold(text.to_owned(), fill)
    }

    pub(crate) fn launch(&self, words: &[String], env: &[(String, String)]) -> Launch {
        let folder = |name| self.scratch.path().join(name).to_string_lossy().into_owned();
        let fresh =
            [("LANG", "C.UTF-8".to_owned()), ("HOME", folder("home")), ("TMPDIR", folder("tmp"))];
        let fresh = fresh.into_iter().map(|(name, value)| (name.to_owned(), value));
        let env = fresh.chain(self.passed.iter().chain(env).cloned()).collect();
        Launch { words: words.to_vec(), folder: Some(self.workspace()), env: Some(env) }
    }

    /// Runs a command until it ends or `gives_up` holds, and then kills all that it started.
    pub(crate) fn run(
        &self,
        words: &[String],
        env: &[(String, String)],
        input: &str,
        gives_up: impl Fn() -> bool,
    ) -> io::Result<Ended> {
        let stdin = tempfile::NamedTempFile::new_in(self.scratch.path())?;
        fs::write(&stdin, input)?;
        let (stdout, stderr) = (disk::output_file()?, disk::output_file()?);
        let watcher =
            ["/bin/sh", "-c", WATCHED, &stdin.path().to_string_lossy()].map(str::to_owned);
        let mut command = self
            .launch(&[&watcher, words].concat(), env)
            .command()
            .map_err(|stop| io::Error::other(stop.to_string()))?;
        command.stdin(Stdio::piped()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = proofrail_stage::process::spawn(&mut command)?;

        // It is not reaped, so its group's id stays ours until the kill.
        let (id, (sender, exit)) = (WaitId::Pid(Pid::from_child(&child)), mpsc::channel());
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        thread::spawn(move || sender.send(waitid(id, options).is_ok()));
        let is_flood =
            |file: &File| file.metadata().is_ok_and(|file| file.len() > MAX_OUTPUT_BYTES);
        let stopped = loop {
            match exit.recv_timeout(TICK) {
                _ if is_flood(&stdout) || is_flood(&stderr) => break Some("wrote over 64 MiB"),
                Err(RecvTimeoutError::Timeout) if gives_up() => break Some("ran out of time"),
                Err(RecvTimeoutError::Timeout) => self.disk.observe(""),
                _ => break None,
            }
        };
        proofrail_stage::process::kill(&mut child);
        let status = child.wait()?;
        let failure = stopped
            .map(str::to_owned)
            .or((!status.success()).then(|| format!("ended with {status}")));
        let errors = tail(stderr, ERROR_TAIL_BYTES)?;
        let ended = Ended {
            failure: failure.map(|failure| format!("{failure}\n{errors}").trim_end().to_owned()),
            is_unstartable: matches!(status.code(), Some(126 | 127)),
            output: tail(stdout, MAX_OUTPUT_BYTES)?,
        };
        self.disk.observe(ended.failure.as_ref().unwrap_or(&errors));
        self.disk.observe(&ended.output);
        Ok(ended)
    }
}

fn tail(mut file: File, most: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
