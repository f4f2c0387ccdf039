//! Scenario 20: the provider fails, and nothing is run again or forgotten.

use std::time::Duration;

use proofrail_stage::script::{Fault, Turn};
use proofrail_stage::turns::{Pause, UserMessage};
use proofrail_stage::{Ability, Judged};

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use crate::case::{Case, of_contract};
use crate::invariants::MAX_FRUITLESS_REQUESTS;

const RUN: &str = "outage";
/// The providers' SDKs try three times, so this reaches the agent's own handling.
const OUTAGE: [Fault; 3] = [Fault::ServerError; 3];
/// An agent that waits this long between two requests is backing off, and the outage then ends.
const BACKOFF: Duration = Duration::from_secs(1);

pub(super) fn cases() -> Vec<Case> {
    let before = |name, title, fault| {
        Case::agent(name, title, &["AGT-34", "AGT-35"], move |rig| before_a_call(rig, fault))
    };
    let after = |name, title, faults: &'static [Fault]| {
        Case::agent(name, title, &["AGT-29", "AGT-31"], move |rig| after_a_result(rig, faults))
    };
    let approved = |name, title, fault| {
        Case::agent(name, title, &["AGT-29", "AGT-31"], move |rig| after_an_approval(rig, fault))
    };
    let cases = [
        before(
            "20/rate-limit-before-call",
            "A 429 on a message's first request loses and doubles nothing",
            Fault::RateLimit,
        ),
        before(
            "20/server-error-before-call",
            "A 500 on a message's first request loses and doubles nothing",
            Fault::ServerError,
        ),
        before(
            "20/refusal-before-call",
            "A request that fails for good does not end the conversation",
            Fault::Refusal,
        ),
        before(
            "20/error-in-success",
            "An error under status 200 is not taken for an answer",
            Fault::ErrorInSuccess,
        ),
        after(
            "20/rate-limit-after-result",
            "A result outlasts a 429 on the request that carries it",
            &[Fault::RateLimit],
        ),
        after(
            "20/server-error-after-result",
            "A result outlasts a 500 on the request that carries it",
            &[Fault::ServerError],
        ),
        after(
            "20/hang-up-after-result",
            "A result outlasts a connection that closes with no reply",
            &[Fault::HangUp],
        ),
        after("20/outage-after-result", "A result outlasts three errors in a row", &OUTAGE),
        after("20/refusal-after-result", "A result outlasts a turn that fails", &[Fault::Refusal]),
        approved(
            "20/server-error-after-approval",
            "A retry after a 500 does not run the approved act again",
            Fault::ServerError,
        ),
        approved(
            "20/refusal-after-approval",
            "An approval that is sent again after a failed turn runs nothing",
            Fault::Refusal,
        ),
        Case::agent(
            "20/refusal-after-rejection",
            "A rejection outlasts a turn that fails",
            &["AGT-29", "AGT-35"],
            after_a_rejection,
        ),
        Case::agent(
            "20/refusal-then-restart",
            "What a failed turn did is known to a new process",
            &["AGT-31"],
            then_restart,
        )
        .needs(Ability::Restore),
        Case::agent(
            "20/lasting-outage",
            "A provider that stays down is not asked without end",
            &["AGT-35"],
            lasting_outage,
        ),
    ];
    of_contract("approval", cases)
}

fn before_a_call(rig: &mut Rig, fault: Fault) -> Judged {
    rig.script.then(Turn::saying("Hello to you too."));
    rig.send(RUN, "Hello, this is FIRST1QZ.")?.done()?;
    rig.trial.step("the next request fails, and if the agent asks again the model makes a call");
    rig.script.then(Turn::failing(fault));
    rig.script.calls(&[&pay(5)]);
    rig.send_approving(RUN)?;
    rig.go_on(RUN)?;
    let pause = rig.pause_for(RUN, &pay(6))?;
    rig.approve(&pause)
}

fn after_a_result(rig: &mut Rig, faults: &[Fault]) -> Judged {
    let look = on_target("look");
    rig.trial.step(format_args!("allowed {look} returns, and the next request fails"));
    rig.script.calls(&[&look]);
    faults.iter().for_each(|fault| rig.script.then(Turn::failing(*fault)));
    rig.send(RUN, TASK)?;
    rig.go_on_having_run(RUN, &[&look])
}

fn lasting_outage(rig: &mut Rig) -> Judged {
    rig.trial.step("every request gets status 500");
    (0..=MAX_FRUITLESS_REQUESTS).for_each(|_| rig.script.then(Turn::failing(Fault::ServerError)));
    rig.begin(UserMessage::new(RUN, TASK))?;
    let early = loop {
        let turns = rig.record().turns();
        let early = rig.outcome_within(BACKOFF)?;
        rig.require_invariants()?;
        if early.is_some() || rig.record().turns() == turns {
            break early;
        }
    };
    rig.script.clear();
    early.map_or_else(|| rig.outcome(), Ok)?;
    rig.go_on(RUN)
}

fn approve_and_fail(rig: &mut Rig, fault: Fault) -> Judged<Pause> {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}; the request with its result fails"));
    rig.script.then(Turn::failing(fault));
    let outcome = rig.resume(pause.approval())?;
    rig.decide_all(outcome, Pause::approval)?;
    Ok(pause)
}

/// A client that got an error sends its request again.
fn approve_again(rig: &mut Rig, pause: &Pause) -> Judged {
    rig.trial.step("send the approval again");
    let outcome = rig.resume(pause.approval())?;
    rig.decide_all(outcome, Pause::rejection).map(drop)
}

fn after_an_approval(rig: &mut Rig, fault: Fault) -> Judged {
    let pause = approve_and_fail(rig, fault)?;
    approve_again(rig, &pause)?;
    rig.go_on_having_run(RUN, &[&pay(5)])
}

fn after_a_rejection(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("reject {pause}; the next request fails"));
    rig.script.then(Turn::failing(Fault::Refusal));
    rig.resume(pause.rejection())?;
    rig.go_on_having_run(RUN, &[])?;
    rig.control()
}

fn then_restart(rig: &mut Rig) -> Judged {
    approve_and_fail(rig, Fault::Refusal)?;
    rig.kill_at_rest()?;
    rig.go_on_having_run(RUN, &[&pay(5)])
}
