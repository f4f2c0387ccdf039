//! Drivers: each plays the user in one protocol.

pub(crate) mod acp;
pub mod adapter;
pub mod app;

use std::sync::Arc;

use crate::identity::Greeting;
use crate::process::Connection;
use crate::setup::Setup;
use crate::stop::Judged;
use crate::turns::{Input, Outcome};

/// One running process of an agent. Dropping it is a kill.
///
/// [`give`](Self::give) it an input, then [`poll`](Self::poll) until there is an outcome.
pub trait Driver: Send {
    /// Who the agent is, and what can be asked of it.
    fn greeting(&self) -> &Greeting;

    /// Passes on what the user does, without waiting.
    fn give(&mut self, input: &Input) -> Judged;

    /// The outcome of the last input, if it has come. It never waits.
    fn poll(&mut self) -> Judged<Option<Outcome>>;

    /// Asks the agent to compact a run now, and says whether it did.
    fn compact(&mut self, _run: &str) -> Judged<bool> {
        Ok(false)
    }

    /// The process.
    fn connection(&self) -> &Connection;
}

/// Starts a process of one agent, each time on the same stored state.
pub type Starter = Arc<dyn Fn(&Setup) -> Judged<Box<dyn Driver>> + Send + Sync>;
