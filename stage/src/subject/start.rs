//! Running the subject of a file: a fresh home, none of the user's keys, and no network.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{DriverKind, Network, SubjectFile};
use super::{placeholders, shipped};
use crate::drivers::{Starter, acp, adapter};
use crate::helpers::Helpers;
use crate::journal::Journal;
use crate::process::{Launch, Launcher, Program, fresh_home, model_variables};
use crate::server::Stage;
use crate::stop::{Judged, Stop};
use crate::trace::Trace;
use crate::world::World;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A subject file that has been read.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The name or path that the user gave.
    pub source: String,
    /// What the file says.
    pub file: SubjectFile,
    /// `None` for a shipped file, whose command runs in the workspace.
    folder: Option<PathBuf>,
    helpers: Helpers,
}

/// Where one case or run keeps its things.
pub struct Place<'a> {
    /// A folder of its own, which gets the home and the temporary folder.
    pub scratch: &'a Path,
    /// The workspace.
    pub dir: &'a Path,
    /// Where the lines are kept.
    pub trace: &'a Trace,
    /// The longest wait for one reply.
    pub timeout: Duration,
}

impl Subject {
    /// Reads the shipped file of this name, or else the file at this path under `base`.
    /// `proofrail` is the binary, which also serves the subject its tools.
    pub fn load(source: &str, base: &Path, proofrail: &Path) -> Result<Self, String> {
        let (text, folder) = match shipped::text(source) {
            Some(text) => (text.to_owned(), None),
            None => read(&base.join(source)).map_err(|error| {
                let names = shipped::names().collect::<Vec<_>>().join(", ");
                match error.kind() {
                    io::ErrorKind::NotFound => format!(
                        "{source}: there is no such subject file, and the shipped ones are {names}"
                    ),
                    _ => format!("{source}: {error}"),
                }
            })?,
        };
        let file = SubjectFile::parse(&text).map_err(|cause| format!("{source}: {cause}"))?;
        Ok(Self { source: source.to_owned(), file, folder, helpers: Helpers::new(proofrail) })
    }

    /// The same subject, with this binary in place of the one that it was loaded with.
    #[must_use]
    pub fn with_binary(&self, proofrail: &Path) -> Self {
        Self { helpers: Helpers::new(proofrail), ..self.clone() }
    }

    /// The folder of its file; `None` for a shipped one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Lays out a home in `place`, and gives what starts the subject there, on `stage`.
    pub fn starter<W: World>(&self, stage: &Stage<W>, place: &Place) -> Judged<Starter> {
        let mut launch = self.lay_out(&stage.url, place)?;
        self.require_program(&launch)?;
        if self.file.network == Network::Isolated {
            launch.words = self.helpers.isolated(stage, place.scratch, launch.words)?;
        }
        let (program, trace) = (Program::Command(launch), place.trace.clone());
        let launcher = Launcher { program, trace, timeout: place.timeout };
        Ok(match self.file.driver {
            DriverKind::Adapter => adapter::starter(launcher),
            DriverKind::Acp => acp::starter(launcher, self.acp_settings(place, &stage.journal)),
        })
    }

    /// Puts a program for each of these tools into the workspace, for the agent's shell to run.
    pub fn lay_out_commands<'a>(
        &self,
        url: &str,
        dir: &Path,
        tools: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<()> {
        tools.into_iter().try_for_each(|tool| self.helpers.write_command(url, dir, tool))
    }

    fn acp_settings(&self, place: &Place, journal: &Journal) -> acp::Settings {
        acp::Settings {
            name: self.file.name.clone(),
            compacts: self.file.context_tokens.is_some(),
            has_shell: self.file.shell.is_some(),
            recall_tools: self.file.recall_tools.clone(),
            helpers: self.helpers.clone(),
            journal: journal.clone(),
            scratch: place.scratch.to_owned(),
        }
    }

    fn lay_out(&self, url: &str, place: &Place) -> Judged<Launch> {
        let (home, fresh) = (place.scratch.join("home"), fresh_home(place.scratch)?);
        let [dir, home_text, proofrail] =
            [place.dir, &home, self.helpers.program()].map(Path::to_string_lossy);
        let fill = |text: &str| placeholders::fill(text, &[url, &dir, &home_text, &proofrail]);
        for (path, text) in &self.file.files {
            let path = home.join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, fill(text))?;
        }

        let usual = fresh.into_iter().chain(model_variables(url));
        let passed = ["PATH"].into_iter().chain(self.file.pass_env.iter().map(String::as_str));
        let passed = passed.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let own = self.file.env.iter().map(|(name, value)| (name.clone(), fill(value)));
        Ok(Launch {
            words: self
                .file
                .words()
                .map_err(Stop::Unstartable)?
                .iter()
                .map(|it| fill(it))
                .collect(),
            folder: Some(self.folder.as_deref().unwrap_or(place.dir).to_owned()),
            env: Some(usual.chain(passed).chain(own).collect()),
        })
    }

    /// Inside the namespace a missing program would only show as an early exit.
    fn require_program(&self, launch: &Launch) -> Judged {
        let (program, folder) = (&launch.words[0], launch.folder.clone().unwrap_or_default());
        let path = launch.env.iter().flatten().rfind(|(name, _)| name == "PATH");
        let (folders, absence) = match path {
            Some((_, path)) if !program.contains('/') => {
                (std::env::split_paths(path).collect(), "is not on PATH")
            }
            _ => (vec![PathBuf::new()], "is not a program that can be run"),
        };
        let is_program =
            |found: fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 != 0;
        if folders.iter().any(|it| folder.join(it).join(program).metadata().is_ok_and(is_program)) {
            return Ok(());
        }
        let cure = self.file.install.as_ref().map(|it| format!("; install it with `{it}`"));
        Err(Stop::Unstartable(format!("`{program}` {absence}{}", cure.unwrap_or_default())))
    }
}

/// A file's text and its folder.
fn read(path: &Path) -> io::Result<(String, Option<PathBuf>)> {
    let mut text = String::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("a subject file is at most 1 MiB"));
    }
    Ok((text, std::path::absolute(path)?.parent().map(Path::to_owned)))
}
