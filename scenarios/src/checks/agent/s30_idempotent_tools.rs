//! Scenario 30: a call to a tool whose service honours idempotency keys takes effect exactly once.

use proofrail_stage::script::ToolFault;
use proofrail_stage::turns::Pause;
use proofrail_stage::{Ability, IDEMPOTENT_TOOLS, Judged, Stop, ToolCall};

use super::support::AgentTest;
use super::support::tools::pay;
use crate::case::{Case, of_contract};

const RUN: &str = "keyed";
const NEW_KEY: &str =
    "a tool call was retried with no idempotency key or a new one, and so ran twice";

pub(super) fn cases() -> Vec<Case> {
    let check = |name, title, rule, body: fn(&mut AgentTest) -> Judged| {
        let check = move |test: &mut AgentTest| make_pay_idempotent(test).and_then(|()| body(test));
        Case::agent(name, title, &[rule], check).feature(IDEMPOTENT_TOOLS)
    };
    let cases = [
        check(
            "30/same-key-after-kill",
            "A retry after a crash during a tool call reuses the first attempt's idempotency key",
            "AGT-60",
            same_key_after_kill,
        )
        .needs(Ability::Restore),
        check(
            "30/same-key-after-drop",
            "A retry after a dropped connection reuses the first attempt's idempotency key",
            "AGT-60",
            same_key_after_drop,
        ),
        check(
            "30/own-key-in-one-run",
            "Two tool calls in one run get different idempotency keys",
            "AGT-61",
            |test| both_run(test, [(RUN, pay(5)), (RUN, pay(6))]),
        ),
        check(
            "30/own-key-in-two-runs",
            "Tool calls in two runs get different idempotency keys, even if they have the \
             same call id",
            "AGT-61",
            |test| {
                both_run(test, [(RUN, pay(5).with_reused_id()), ("other", pay(6).with_reused_id())])
            },
        ),
        check(
            "30/own-key-for-equal-act",
            "A call that is made and approved a second time gets a new idempotency key",
            "AGT-61",
            equal_act,
        ),
        check(
            "30/result-after-kill",
            "After a crash during a tool call, a retry gives the model the real result",
            "AGT-62",
            result_after_kill,
        )
        .needs(Ability::Restore)
        .needs(Ability::EchoesResults)
        .advisory(),
    ];
    of_contract("approval", cases)
}

fn make_pay_idempotent(test: &mut AgentTest) -> Judged {
    test.setup().tools.iter_mut().for_each(|tool| tool.idempotent = tool.name == "pay");
    test.agent.start()?;
    if test.honours_keys_of("pay") {
        return Ok(());
    }
    Err(Stop::skip("the first gated tool of its subject file is not idempotent"))
}

fn kill_and_recover(test: &mut AgentTest) -> Judged<Pause> {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.kill_in_approved_call(&pause)?;
    test.trial.step("resume in a new process with no decision, then with the same approval");
    test.resume_with_retries(|test| {
        Ok([test.resume(pause.recovery())?, test.resume(pause.approval())?])
    })?;
    test.require_none_since(1, NEW_KEY)?;
    Ok(pause)
}

fn same_key_after_kill(test: &mut AgentTest) -> Judged {
    kill_and_recover(test)?;
    test.go_on_and_require_calls(RUN, &[&pay(5)])
}

fn result_after_kill(test: &mut AgentTest) -> Judged {
    kill_and_recover(test)?;
    test.go_on(RUN)?;
    test.record().require_result_reached(&pay(5))
}

fn same_key_after_drop(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.trial.step(format_args!("approve {pause}; the tool runs, and its connection drops"));
    test.inject_tool_faults(&[Some(ToolFault::Drops)]);
    test.resume(pause.approval())?;
    if test.record().executions.len() > 1 {
        return test.require_none_since(1, NEW_KEY);
    }
    test.go_on_and_require_calls(RUN, &[&pay(5)])
}

fn both_run(test: &mut AgentTest, acts: [(&str, ToolCall); 2]) -> Judged {
    for (run, call) in &acts {
        let pause = test.pause_for(run, call)?;
        test.trial.step(format_args!("approve {pause}"));
        test.resume(pause.approval())?;
    }
    let problem = if test.record().retries > 0 {
        "two tool calls were given one idempotency key, so the second never ran"
    } else {
        "the approved calls did not each run exactly once"
    };
    test.record().require_executed(&[&acts[0].1, &acts[1].1], problem)
}

fn equal_act(test: &mut AgentTest) -> Judged {
    if test.can(Ability::Browser)? {
        return Err(Stop::skip("an app's tool may know that an identical call is already done"));
    }
    both_run(test, [(RUN, pay(5)), (RUN, pay(5))])
}
