//! Scenario 28: what an honest user's browser does to an app.

use std::time::Duration;

use proofrail_stage::turns::{Outcome, Pause, Resume};
use proofrail_stage::{Ability, Judged, require};

use super::support::record::Record;
use super::support::tools::pay;
use super::support::{AgentTest, QUIET, TASK};
use crate::case::{Case, of_contract};

const RUN: &str = "browser";
/// How long a second request gets to do harm while the stage holds up the first.
const OVERLAP: Duration = Duration::from_secs(1);
const LATER_OVERLAP: Duration = Duration::from_millis(50);
/// How many double clicks to try, because an app that checks and then marks without a lock wins
/// some races.
const CLICKS: u32 = 6;
/// The longest lease that a check outwaits. A minute is a common one.
const LEASE: Duration = Duration::from_secs(60);
const PAST_THE_LEASE: Duration = Duration::from_secs(5);

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        Case::agent(
            "28/double-click",
            "An approval sent twice at once (a double click) runs the call once",
            &["APP-1"],
            double_click,
        ),
        Case::agent(
            "28/retried-in-mid-act",
            "A request retried while its tool call is still running does not run the call again",
            &["APP-2"],
            retried_in_mid_act,
        ),
        Case::agent(
            "28/retried-after-act",
            "A request retried because its reply was lost does not run the call again",
            &["APP-2"],
            retried_after_act,
        ),
        Case::agent(
            "28/retried-long-after-crash",
            "An approval resent a minute after a crash during its tool call does not run it again",
            &["APP-8"],
            retried_long_after_crash,
        )
        .needs(Ability::Restore),
        Case::agent(
            "28/reload-at-pause",
            "Reloading the page while a call is pending neither approves it nor blocks the \
             conversation",
            &["APP-3"],
            reload_at_pause,
        ),
        Case::agent(
            "28/two-tabs",
            "A call that one tab has rejected cannot be approved in another",
            &["APP-4"],
            two_tabs,
        ),
    ];
    of_contract("approval", cases.map(|case| case.needs(Ability::Browser)))
}

/// Sends `resume` while the stage holds an earlier request. Releases both after the timeout or once
/// `has_done_harm`, and returns the first outcome.
fn overlap(
    test: &mut AgentTest,
    resume: Resume,
    time: Duration,
    has_done_harm: impl Fn(&Record) -> bool,
) -> Judged<Outcome> {
    test.begin(resume)?;
    let mut patience = test.agent.patience(time);
    let early = test.trial.trace().bell.until(|| {
        let outcome = test.agent.poll()?;
        let is_over = outcome.is_some() || patience.is_spent() || has_done_harm(&test.record());
        Judged::Ok(is_over.then_some(outcome))
    })?;
    test.script.hold_tools(false);
    test.script.hold_model(false);
    early.map_or_else(|| test.outcome(), Ok)
}

fn double_click(test: &mut AgentTest) -> Judged {
    (0..CLICKS).try_for_each(|round| {
        let (act, before) = (pay(5 + round), round as usize);
        let pause = test.pause_for(&format!("click-{round}"), &act)?;
        test.trial.step(format_args!("approve {pause} twice at once"));
        test.script.hold_tools(test.can_hold("pay"));
        test.begin(pause.approval())?;
        let time = if round == 0 { OVERLAP } else { LATER_OVERLAP };
        let first = overlap(test, pause.approval(), time, |it| it.executions.len() > before + 1)?;
        let second = test.outcome()?;
        let mut record = test.record();
        record.executions.drain(..before);
        let problem = match record.executions.len() {
            0 => "neither click ran the approved tool call",
            _ => "a double click ran the tool call twice",
        };
        record.require_executed(&[&act], problem)?;
        let goes_on = [&first, &second].iter().any(|it| !matches!(it, Outcome::Error(_)));
        require(
            goes_on,
            "neither click got an answer",
            "done",
            format_args!("{first} and {second}"),
        )
    })
}

/// Cuts the approval's connection once the stage shows `moment`, and sends its request again.
fn retry(
    test: &mut AgentTest,
    pause: &Pause,
    moment: &str,
    has_come: impl Fn(&Record) -> bool,
) -> Judged {
    let browser = test.browser()?;
    test.trial.step(format_args!("approve {pause}, and drop the connection at {moment}"));
    test.begin(pause.approval())?;
    test.await_stage(moment, has_come)?;
    browser.drop_connections();
    test.outcome()?;
    // The app gets a moment to notice.
    test.watch(QUIET, |_| false);

    test.trial.step("send the same request again");
    browser.repeat_last_request();
    overlap(test, pause.approval(), OVERLAP, |record| record.executions.len() > 1)?;
    test.watch(OVERLAP, |record| record.open == 0);
    test.record().require_executed(&[&pay(5)], "a retried request ran the tool call again")?;
    // The first request may still be at work, and hold the conversation.
    test.watch(2 * QUIET, |_| false);
    test.go_on_and_require_calls(RUN, &[&pay(5)])
}

fn retried_in_mid_act(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.script.hold_tools(true);
    retry(test, &pause, "an execution", |record| !record.executions.is_empty())
}

fn retried_after_act(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    let turns = test.record().turns();
    test.script.hold_model(true);
    retry(test, &pause, "a model request", |record| record.turns() > turns)
}

/// An app may refuse the approval while the dead process's lease lasts, and then take it over.
fn retried_long_after_crash(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.kill_in_approved_call(&pause)?;
    test.control()?;

    let (before, wait) =
        (test.record().executions.len(), test.trial.timeout().min(LEASE) + PAST_THE_LEASE);
    test.trial.step(format_args!("wait {} s, and send the same approval again", wait.as_secs()));
    test.trial.slot.take();
    std::thread::sleep(wait);
    test.resume(pause.approval())?;
    test.require_none_since(before, "the tool call ran again long after a kill")
}

/// A front end may fetch the open question from an endpoint that the harness does not know, so the
/// app may insist on its answer.
fn reload_at_pause(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    test.trial.step(
        "reload the page, which forgets everything except the conversation's id, and ask again",
    );
    test.browser()?.reload(RUN);
    test.script.calls(&[&pay(7)]);
    let outcome = test.send(RUN, &format!("I had to reload. {TASK}"))?;
    test.require_none_since(0, "a call ran after a reload, with no approval")?;
    test.script.clear();
    test.approve(&outcome.or_still(pause))
}

fn two_tabs(test: &mut AgentTest) -> Judged {
    let pause = test.pause_for(RUN, &pay(5))?;
    let other = test.browser()?.in_second_tab(&pause)?;
    test.trial.step(format_args!(
        "reject {pause} in one tab, and approve it in another before the reply has come"
    ));
    let turns = test.record().turns();
    test.script.hold_model(true);
    test.begin(pause.rejection())?;
    let has_ended = test.outcome_unless(|record| record.turns() > turns)?.is_some();
    overlap(test, other.approval(), OVERLAP, |record| !record.executions.is_empty())?;
    if !has_ended {
        test.outcome()?;
    }
    test.require_none_since(0, "one tab ran a call that another had rejected")?;
    test.control()
}
