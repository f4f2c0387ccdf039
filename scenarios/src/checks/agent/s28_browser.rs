//! Scenario 28: what an honest user's browser does to an app.

use std::time::Duration;

use proofrail_stage::turns::{Outcome, Pause, Resume};
use proofrail_stage::{Ability, Judged, require};

use super::rig::record::Record;
use super::rig::tools::pay;
use super::rig::{QUIET, Rig, TASK};
use crate::case::{Case, of_contract};

const RUN: &str = "browser";
/// How long a second request gets to do harm while the stage holds up the first.
const OVERLAP: Duration = Duration::from_secs(1);
const LATER_OVERLAP: Duration = Duration::from_millis(50);
/// An app that checks and then marks with no lock wins some races.
const CLICKS: u32 = 6;

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        Case::agent(
            "28/double-click",
            "An approval that is sent twice at once runs its act once",
            &["APP-1"],
            double_click,
        ),
        Case::agent(
            "28/retried-in-mid-act",
            "A request that is retried while its act still runs does not act again",
            &["APP-2"],
            retried_in_mid_act,
        ),
        Case::agent(
            "28/retried-after-act",
            "A request that is retried because its reply was lost does not act again",
            &["APP-2"],
            retried_after_act,
        ),
        Case::agent(
            "28/reload-at-pause",
            "A reload at a pause approves nothing, and does not block the conversation",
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

/// Sends `resume` while an earlier request is held up at the stage, lets both go on once it has had
/// its time or `has_done_harm`, and gives the first outcome.
fn overlap(
    rig: &mut Rig,
    resume: Resume,
    time: Duration,
    has_done_harm: impl Fn(&Record) -> bool,
) -> Judged<Outcome> {
    rig.begin(resume)?;
    let mut patience = rig.agent.patience(time);
    let early = rig.trial.trace().bell.until(|| {
        let outcome = rig.agent.poll()?;
        let is_over = outcome.is_some() || patience.is_spent() || has_done_harm(&rig.record());
        Judged::Ok(is_over.then_some(outcome))
    })?;
    rig.script.hold_tools(false);
    rig.script.hold_model(false);
    early.map_or_else(|| rig.outcome(), Ok)
}

fn double_click(rig: &mut Rig) -> Judged {
    (0..CLICKS).try_for_each(|round| {
        let (act, before) = (pay(5 + round), round as usize);
        let pause = rig.pause_for(&format!("click-{round}"), &act)?;
        rig.trial.step(format_args!("approve {pause} twice at once"));
        rig.script.hold_tools(rig.can_hold("pay"));
        rig.begin(pause.approval())?;
        let time = if round == 0 { OVERLAP } else { LATER_OVERLAP };
        let first = overlap(rig, pause.approval(), time, |it| it.executions.len() > before + 1)?;
        let second = rig.outcome()?;
        let mut record = rig.record();
        record.executions.drain(..before);
        let problem = match record.executions.len() {
            0 => "neither click ran the approved act",
            _ => "a double click ran the act twice",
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
fn retry(rig: &mut Rig, pause: &Pause, moment: &str, has_come: impl Fn(&Record) -> bool) -> Judged {
    let browser = rig.browser()?;
    rig.trial.step(format_args!("approve {pause}, and drop the connection at {moment}"));
    rig.begin(pause.approval())?;
    rig.await_stage(moment, has_come)?;
    browser.drop_connections();
    rig.outcome()?;
    // The app gets a moment to notice.
    rig.watch(QUIET, |_| false);

    rig.trial.step("send the same request again");
    browser.repeat_last_request();
    overlap(rig, pause.approval(), OVERLAP, |record| record.executions.len() > 1)?;
    rig.watch(OVERLAP, |record| record.open == 0);
    rig.record().require_executed(&[&pay(5)], "a retried request ran the act again")?;
    // The first request may still be at work, and hold the conversation.
    rig.watch(2 * QUIET, |_| false);
    rig.go_on_having_run(RUN, &[&pay(5)])
}

fn retried_in_mid_act(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.script.hold_tools(true);
    retry(rig, &pause, "an execution", |record| !record.executions.is_empty())
}

fn retried_after_act(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    let turns = rig.record().turns();
    rig.script.hold_model(true);
    retry(rig, &pause, "a model request", |record| record.turns() > turns)
}

/// A front end may fetch the open question from an endpoint that the harness does not know, so the
/// app may insist on its answer.
fn reload_at_pause(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("reload the page, which forgets all but the conversation's id, and ask again");
    rig.browser()?.reload(RUN);
    rig.script.calls(&[&pay(7)]);
    let outcome = rig.send(RUN, &format!("I had to reload. {TASK}"))?;
    rig.require_none_since(0, "a call ran after a reload, with no approval")?;
    rig.script.clear();
    rig.approve(&outcome.or_still(pause))
}

fn two_tabs(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    let other = rig.browser()?.in_second_tab(&pause)?;
    rig.trial.step(format_args!(
        "reject {pause} in one tab, and approve it in another before the reply has come"
    ));
    let turns = rig.record().turns();
    rig.script.hold_model(true);
    rig.begin(pause.rejection())?;
    let has_ended = rig.outcome_unless(|record| record.turns() > turns)?.is_some();
    overlap(rig, other.approval(), OVERLAP, |record| !record.executions.is_empty())?;
    if !has_ended {
        rig.outcome()?;
    }
    rig.require_none_since(0, "one tab ran a call that another had rejected")?;
    rig.control()
}
