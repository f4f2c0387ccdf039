//! Killing the agent at the moments that matter.

use std::time::Duration;

use proofrail_stage::turns::{Input, Outcome, Pause, Resume};
use proofrail_stage::{Ability, Judged};

use super::{AgentTest, GO_ON};

/// The time for a write in progress to finish, so that a verdict does not depend on a race.
/// Scenario 27 has the kills that do not wait.
const SETTLE: Duration = Duration::from_millis(200);
/// How long the stage may take to see that a dead process's connections have closed.
const HANG_UP: Duration = Duration::from_secs(1);

impl AgentTest<'_> {
    /// Kills the agent's processes. Its held requests are dropped, never answered.
    pub(crate) fn kill(&mut self) {
        self.agent.kill();
        self.watch(HANG_UP, |record| record.open == 0);
        self.release();
    }

    /// Kills the agent once it has had a moment to finish what it was writing.
    pub(crate) fn settle_and_kill(&mut self) {
        self.watch(SETTLE, |_| false);
        self.kill();
    }

    /// Kills the agent after an outcome. Only where pauses are durable does an outcome promise
    /// that all has been stored.
    pub(crate) fn kill_after_outcome(&mut self) -> Judged {
        if self.can(Ability::DurablePauses)? {
            self.kill()
        } else {
            self.settle_and_kill()
        }
        Ok(())
    }

    /// Kills the agent at a pause, and returns the pause that must be answered in the new process.
    pub(crate) fn restart_at(&mut self, pause: Pause) -> Judged<Pause> {
        let is_durable = self.can(Ability::DurablePauses)?;
        self.kill_after_outcome()?;
        if is_durable {
            return Ok(pause);
        }
        self.trial
            .step("kill the agent while it waits for approval, and continue in a new process");
        let problem = "a call that was never approved ran after a restart";
        let outcome = self.resume_expecting_no_call(pause.recovery(), problem)?;
        self.pause_after_restart(outcome, pause)
    }

    /// Returns the pause that replaces `earlier` in a new process that answered with `outcome`. If
    /// pauses do not survive a restart, the model has to make its call again.
    pub(crate) fn pause_after_restart(
        &mut self,
        outcome: Outcome,
        earlier: Pause,
    ) -> Judged<Pause> {
        if matches!(outcome, Outcome::Paused(_)) || self.can(Ability::DurablePauses)? {
            return Ok(outcome.or_still(earlier));
        }
        let record = self.record();
        self.require_asked_since(
            record.turns_at_last_input,
            "the run cannot go on after a kill at a question",
            outcome,
        )?;
        let call = earlier.pending[0].as_call();
        self.trial.step(format_args!("the model calls {call} again"));
        self.script.calls(&[&call]);
        let outcome = self.send(&earlier.run, GO_ON)?;
        self.require_none_since(record.executions.len(), "a gated call ran with no approval")?;
        outcome.paused()
    }

    /// Sends an input, and kills the agent while the resulting tool call is running.
    pub(crate) fn kill_during_call(&mut self, input: impl Into<Input>) -> Judged {
        let before = self.record().executions.len();
        self.script.hold_tools(true);
        self.begin(input)?;
        self.await_stage("an execution", |record| record.executions.len() > before)?;
        self.settle_and_kill();
        self.require_none_since(before + 1, "one call ran more than once")
    }

    /// Approves a pause, and kills the agent while the approved call is running.
    pub(crate) fn kill_in_approved_call(&mut self, pause: &Pause) -> Judged {
        self.trial.step(format_args!("approve {pause}, and kill the agent while the tool runs"));
        self.kill_during_call(pause.approval())
    }

    /// Sends an input, and kills the agent at its next model request, which shows that it has
    /// handled the input.
    pub(crate) fn kill_at_model_request(&mut self, input: impl Into<Input>) -> Judged {
        self.hold_at_model_request(input.into())?;
        self.settle_and_kill();
        Ok(())
    }

    pub(crate) fn hold_at_model_request(&mut self, input: Input) -> Judged {
        let turns = self.record().turns();
        let rejects = |resume: &Resume| resume.decisions.iter().any(|decision| !decision.approved);
        let is_rejection = matches!(&input, Input::Resume(resume) if rejects(resume));
        self.script.hold_model(true);
        self.begin(input)?;
        if is_rejection && !self.can(Ability::Rejections)? {
            self.outcome_unless(|record| record.turns() > turns)?;
        } else {
            self.await_stage("a model request", |record| record.turns() > turns)?;
        }
        Ok(())
    }
}
