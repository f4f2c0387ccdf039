//! What experiments borrow from the harness: processes, scratch folders and the stage's server.
//! No release promises these items.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::client::{Client, Reply};
use crate::evidence::Exchange;
pub use crate::evidence::copy_tree;
use crate::link::StderrTail;
pub use crate::link::cleanup::{Scratch, kill, kill_strays, spawn};
pub use crate::link::lock;
use crate::link::process::Process;
pub use crate::stage::{Ask, AskKind, serve};
use crate::stop::Stop;

/// How often a wait asks whether to give up.
pub const TICK: Duration = Duration::from_millis(50);

/// A process that speaks JSON-RPC. Dropping it is a kill.
pub struct Peer {
    client: Client,
    stderr: StderrTail,
}

impl Peer {
    /// Starts the command as it is, but for its standard streams.
    pub fn start(command: &mut Command) -> Result<Self, String> {
        let stderr = StderrTail::default();
        let link = Box::new(Process::spawn(command, stderr.clone()).map_err(words)?);
        let client = Client::new(String::new(), link, Exchange::default(), Duration::MAX);
        Ok(Self { client, stderr })
    }

    /// The result of a call, or why there is none.
    pub fn call(
        &mut self,
        method: &str,
        params: Value,
        gives_up: impl Fn() -> bool,
    ) -> Result<Value, String> {
        self.client.send(method, Some(params));
        while !gives_up() {
            match self.client.poll(TICK) {
                Ok(None) => {}
                Ok(Some(Reply::Result(result))) => return Ok(result),
                Ok(Some(Reply::Error { message, .. })) => return Err(message),
                Err(stop) => return Err(format!("{}\n{}", words(stop), self.stderr.text())),
            }
        }
        Err(format!("{method} got no reply in time"))
    }
}

fn words(stop: Stop) -> String {
    let (Stop::Wrong { message, .. }
    | Stop::Error(message)
    | Stop::Unstartable(message)
    | Stop::Skip(message)) = stop;
    message
}
