//! What is judged: a command, or a Rust type in this process.

use std::fmt;
use std::sync::Arc;

use proofrail_stage::process::{Launch, Program};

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
pub struct Subject(pub(crate) Program);

impl Subject {
    /// A program and its arguments. It is started afresh for each case, in the current folder.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Program::Command(Launch::new(words.into_iter().map(Into::into).collect())))
    }

    /// A command line, split as a shell splits words. No shell runs, so nothing is expanded.
    pub fn command_line(line: &str) -> Result<Self, SuiteError> {
        shell_words::split(line)
            .map(Self::command)
            .map_err(|error| SuiteError::new(format_args!("the command {line:?}: {error}")))
    }

    /// A Rust type. A restart drops the value and calls `start` for another.
    pub fn in_process<P: Port + 'static>(start: impl Fn() -> P + Send + Sync + 'static) -> Self {
        Self(Program::InProcess(Arc::new(move || {
            let mut port = start();
            Box::new(move |request| port.reply(request))
        })))
    }

    pub(crate) fn words(&self) -> Option<&[String]> {
        match &self.0 {
            Program::Command(launch) => Some(&launch.words),
            Program::InProcess(_) => None,
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.words() {
            Some(words) => formatter.write_str(&shell_words::join(words)),
            None => formatter.write_str("a port in this process"),
        }
    }
}
