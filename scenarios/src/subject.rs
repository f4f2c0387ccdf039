//! What is judged: a command, a subject file, or a Rust type in this process.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use proofrail_stage::process::{Launch, Program};
use proofrail_stage::subject::Subject as FileSubject;
use proofrail_stage::{Judged, Stop};

use crate::error::SuiteError;

/// A port in this process. It speaks the same JSON-RPC lines as one that is a command.
pub trait Port {
    /// The reply to one request line. Neither has its LF, and the request may be any bytes.
    fn reply(&mut self, request: &[u8]) -> String;
}

impl Port for proofrail_core::port::Server {
    fn reply(&mut self, request: &[u8]) -> String {
        Self::reply(self, request)
    }
}

/// An implementation that the harness can start as often as it needs.
#[derive(Clone)]
pub struct Subject(Source);

#[derive(Clone)]
enum Source {
    Program(Program),
    File(Arc<FileSubject>),
}

impl Subject {
    /// A program and its arguments. It is started afresh for each case, in the current folder.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Source::Program(Program::Command(Launch::new(
            words.into_iter().map(Into::into).collect(),
        ))))
    }

    /// A command line, split as a shell splits words. No shell runs, so nothing is expanded.
    pub fn command_line(line: &str) -> Result<Self, SuiteError> {
        shell_words::split(line)
            .map(Self::command)
            .map_err(|error| SuiteError::new(format_args!("the command {line:?}: {error}")))
    }

    /// A Rust type. A restart drops the value and calls `start` for another.
    pub fn in_process<P: Port + 'static>(start: impl Fn() -> P + Send + Sync + 'static) -> Self {
        Self(Source::Program(Program::InProcess(Arc::new(move || {
            let mut port = start();
            Box::new(move |request| port.reply(request))
        }))))
    }

    /// An agent as its subject file describes it. `source` is a shipped file's name or a path, and
    /// `proofrail` the path of that binary, which serves the agent its tools.
    pub fn from_file(source: &str, proofrail: impl AsRef<Path>) -> Result<Self, SuiteError> {
        let file = FileSubject::load(source, Path::new(""), proofrail.as_ref());
        Ok(Self(Source::File(Arc::new(file.map_err(SuiteError::new)?))))
    }

    pub(crate) fn file(&self) -> Option<&FileSubject> {
        match &self.0 {
            Source::File(file) => Some(file),
            Source::Program(_) => None,
        }
    }

    pub(crate) fn program(&self) -> Judged<Program> {
        match &self.0 {
            Source::Program(program) => Ok(program.clone()),
            Source::File(_) => Err(Stop::Unstartable("it describes an agent, not a port".into())),
        }
    }

    pub(crate) fn words(&self) -> Option<&[String]> {
        match &self.0 {
            Source::Program(Program::Command(launch)) => Some(&launch.words),
            _ => None,
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.words(), self.file()) {
            (Some(words), _) => formatter.write_str(&shell_words::join(words)),
            (_, Some(file)) => formatter.write_str(&file.source),
            _ => formatter.write_str("a port in this process"),
        }
    }
}
