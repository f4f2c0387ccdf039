//! Killing the agent at the moments that matter.

use std::time::Duration;

use proofrail_stage::Judged;
use proofrail_stage::turns::{Input, Resume};

use super::Rig;

/// Lets a write that the agent has under way land, so that a verdict does not hang on a race.
const SETTLE: Duration = Duration::from_millis(200);
/// How long the stage may take to see that a dead process's connections have closed.
const HANG_UP: Duration = Duration::from_secs(1);

impl Rig<'_> {
    /// Kills the agent's processes. What the stage held for it is dropped, never answered.
    pub(crate) fn kill(&mut self) {
        self.agent.kill();
        self.watch(HANG_UP, |record| record.open == 0);
        self.script.hold_model(false);
        self.script.hold_tools(false);
    }

    /// Kills the agent once it has had a moment to finish what it was writing.
    pub(crate) fn settle_and_kill(&mut self) {
        self.watch(SETTLE, |_| false);
        self.kill();
    }

    /// Gives an input, and kills the agent while the one execution that it leads to is open.
    pub(crate) fn kill_in_mid_act(&mut self, input: impl Into<Input>) -> Judged {
        let before = self.record().executions.len();
        self.script.hold_tools(true);
        self.begin(input)?;
        self.await_stage("an execution", |record| record.executions.len() > before)?;
        self.settle_and_kill();
        self.require_none_since(before + 1, "one call ran more than once")
    }

    /// The model's next request shows that the agent has dealt with the resume. It is left open.
    pub(crate) fn kill_at_model_request(&mut self, resume: Resume) -> Judged {
        let turns = self.record().turns();
        self.script.hold_model(true);
        self.begin(resume)?;
        self.await_stage("a model request", |record| record.turns() > turns)?;
        self.settle_and_kill();
        Ok(())
    }
}
