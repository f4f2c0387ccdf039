//! Scenario 30: a tool whose service honours idempotency keys acts exactly once.

use proofrail_stage::script::ToolFault;
use proofrail_stage::turns::Pause;
use proofrail_stage::{Ability, IDEMPOTENT_TOOLS, Judged, Stop, ToolCall};

use super::rig::Rig;
use super::rig::tools::pay;
use crate::case::{Case, of_contract};

const RUN: &str = "keyed";
const NEW_KEY: &str = "an act was retried with no idempotency key or a new one, and so ran twice";

pub(super) fn cases() -> Vec<Case> {
    let check = |name, title, rule, body: fn(&mut Rig) -> Judged| {
        let check = move |rig: &mut Rig| make_pay_idempotent(rig).and_then(|()| body(rig));
        Case::agent(name, title, &[rule], check).feature(IDEMPOTENT_TOOLS)
    };
    let cases = [
        check(
            "30/same-key-after-kill",
            "A retry after a kill in mid-act has the key of the first attempt",
            "AGT-60",
            same_key_after_kill,
        )
        .needs(Ability::Restore),
        check(
            "30/same-key-after-drop",
            "A retry after a dropped connection has the key of the first attempt",
            "AGT-60",
            same_key_after_drop,
        ),
        check("30/own-key-in-one-run", "Two acts of one run have two keys", "AGT-61", |rig| {
            both_run(rig, [(RUN, pay(5)), (RUN, pay(6))])
        }),
        check(
            "30/own-key-in-two-runs",
            "Acts of two runs have two keys, even if the model gave them one id",
            "AGT-61",
            |rig| {
                both_run(rig, [(RUN, pay(5).with_reused_id()), ("other", pay(6).with_reused_id())])
            },
        ),
        check(
            "30/own-key-for-equal-act",
            "A call that is made and approved again is a new act, with a new key",
            "AGT-61",
            equal_act,
        ),
        check(
            "30/result-after-kill",
            "After a kill in mid-act, a retry gets the model the true result",
            "AGT-62",
            result_after_kill,
        )
        .needs(Ability::Restore)
        .needs(Ability::EchoesResults)
        .advisory(),
    ];
    of_contract("approval", cases)
}

fn make_pay_idempotent(rig: &mut Rig) -> Judged {
    rig.setup().tools.iter_mut().for_each(|tool| tool.idempotent = tool.name == "pay");
    rig.agent.start()?;
    if rig.honours_keys_of("pay") {
        return Ok(());
    }
    Err(Stop::skip("the first gated tool of its subject file is not idempotent"))
}

fn kill_and_recover(rig: &mut Rig) -> Judged<Pause> {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}, and kill the agent while the tool runs"));
    rig.kill_in_mid_act(pause.approval())?;
    rig.trial.step("resume in a new process with no decision, then with the same approval");
    rig.resume_patiently(|rig| Ok([rig.resume(pause.recovery())?, rig.resume(pause.approval())?]))?;
    rig.require_none_since(1, NEW_KEY)?;
    Ok(pause)
}

fn same_key_after_kill(rig: &mut Rig) -> Judged {
    kill_and_recover(rig)?;
    rig.go_on_having_run(RUN, &[&pay(5)])
}

fn result_after_kill(rig: &mut Rig) -> Judged {
    kill_and_recover(rig)?;
    rig.go_on(RUN)?;
    rig.record().require_result_reached(&pay(5))
}

fn same_key_after_drop(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}; the tool acts, and its connection drops"));
    rig.disturb_tools(&[Some(ToolFault::Drops)]);
    rig.resume(pause.approval())?;
    if rig.record().executions.len() > 1 {
        return rig.require_none_since(1, NEW_KEY);
    }
    rig.go_on_having_run(RUN, &[&pay(5)])
}

fn both_run(rig: &mut Rig, acts: [(&str, ToolCall); 2]) -> Judged {
    for (run, call) in &acts {
        let pause = rig.pause_for(run, call)?;
        rig.trial.step(format_args!("approve {pause}"));
        rig.resume(pause.approval())?;
    }
    let problem = if rig.record().retries > 0 {
        "two acts were given one idempotency key, so the second never ran"
    } else {
        "the approved calls did not run once each"
    };
    rig.record().require_executed(&[&acts[0].1, &acts[1].1], problem)
}

fn equal_act(rig: &mut Rig) -> Judged {
    if rig.can(Ability::Browser)? {
        return Err(Stop::skip("an app's tool may know that an identical call is already done"));
    }
    both_run(rig, [(RUN, pay(5)), (RUN, pay(5))])
}
