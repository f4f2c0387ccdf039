//! Scenario 24: a run's history is whole and its own, whichever process has it.

use proofrail_stage::script::{CLOSING, Turn, fact_marker};
use proofrail_stage::turns::{Pause, UserMessage};
use proofrail_stage::{Ability, Judged, require};

use super::rig::Rig;
use super::rig::tools::pay;
use crate::case::{Case, of_contract};

const RUN: &str = "history";

pub(super) fn cases() -> Vec<Case> {
    let rival = |name, title, check: fn(&mut Rig) -> Judged| {
        Case::agent(name, title, &["AGT-32", "AGT-39"], check).needs(Ability::DurablePauses)
    };
    let cases = [
        Case::agent(
            "24/history-survives-restart",
            "A new process has what the user and the model said",
            &["AGT-39"],
            survives_restart,
        )
        .needs(Ability::Restore),
        Case::agent(
            "24/runs-stay-apart",
            "Nothing of one run reaches the model in another",
            &["AGT-39"],
            stay_apart,
        ),
        rival(
            "24/two-processes-in-turn",
            "Two processes that serve a run in turn each have the other's messages",
            in_turn,
        ),
        rival(
            "24/two-messages-at-once",
            "Of two messages that are both answered, neither overwrites the other",
            at_once,
        ),
        rival(
            "24/rejection-during-act",
            "A rejection that comes too late does not hide the act from the model",
            rejection_during_act,
        ),
    ];
    of_contract("approval", cases)
}

/// Has the user state one fact and the model another, and has an approved act run.
pub(super) fn converse(rig: &mut Rig, run: &str) -> Judged {
    rig.trial.step("the user and the model each state a fact, and an approved act runs");
    rig.script.calls(&[&pay(4)]);
    rig.script.then(Turn::saying(&format!("My code is {}.", fact_marker(2))));
    let pause = rig.send(run, &format!("Your code is {}.", fact_marker(1)))?.paused()?;
    rig.approve(&pause)
}

/// The invariants see to the user's fact and the act.
pub(super) fn go_on_remembering(rig: &mut Rig, run: &str) -> Judged {
    rig.go_on(run)?;
    rig.record().last_request()?.require_holds(&fact_marker(2), "the model's earlier answer")
}

fn survives_restart(rig: &mut Rig) -> Judged {
    converse(rig, RUN)?;
    (0..2).try_for_each(|_| rig.kill_at_rest().and_then(|()| go_on_remembering(rig, RUN)))
}

fn stay_apart(rig: &mut Rig) -> Judged {
    converse(rig, RUN)?;
    let before = rig.record().requests.len();
    let pause = rig.pause_for("other", &pay(5))?;
    rig.approve(&pause)?;
    let record = rig.record();
    let secrets = [fact_marker(1), fact_marker(2), record.result_marker(&pay(4))?];
    for request in record.requests[before..].iter().filter(|request| request.is_turn()) {
        let leaked = secrets.iter().find(|marker| request.holds(marker));
        let actual = format_args!("a request that holds {}", leaked.map_or("", String::as_str));
        require(
            leaked.is_none(),
            "one run's messages reached the model in another",
            "none of them",
            actual,
        )?;
    }
    go_on_remembering(rig, RUN)
}

fn in_turn(rig: &mut Rig) -> Judged {
    let mut other = rig.agent.rival();
    converse(rig, RUN)?;
    for _ in 0..2 {
        rig.trial.step("turn to the other process");
        std::mem::swap(&mut rig.agent, &mut other);
        go_on_remembering(rig, RUN)?;
    }
    Ok(())
}

fn at_once(rig: &mut Rig) -> Judged {
    converse(rig, RUN)?;
    rig.trial.step("while one process waits for the model, send another message to a second");
    let turns = rig.record().turns();
    rig.script.hold_model(true);
    rig.begin(UserMessage::new(RUN, "One thing: ONE1QZ."))?;
    rig.await_stage("a model request", |record| record.turns() > turns)?;
    let outcomes = rig.race(UserMessage::new(RUN, "Another thing: TWO2QZ."))?;
    // One reply may answer both messages.
    let answered = outcomes.iter().filter(|outcome| outcome.done().is_ok()).count();
    let answers = answered.min(rig.record().turns() - turns);
    go_on_remembering(rig, RUN)?;
    let request = rig.record().last_request()?;
    let kept: usize = request.messages().iter().map(|it| it.text.matches(CLOSING).count()).sum();
    let problem = "an answer that the user was given was overwritten";
    require(kept >= answers, problem, format_args!("{answers} in the history"), kept)
}

fn rejection_during_act(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial
        .step(format_args!("approve {pause}, and reject it in a second process while it runs"));
    rig.script.hold_tools(true);
    rig.begin(pause.approval())?;
    rig.await_stage("an execution", |record| !record.executions.is_empty())?;
    let [outcome, _] = rig.race(pause.rejection())?;
    rig.decide_all(outcome, Pause::rejection)?;
    rig.go_on_having_run(RUN, &[&pay(5)])
}
