//! Scenario 25: a compaction meets a pause, a kill or a cancel, or gets nowhere.

use proofrail_stage::journal::{Event, Purpose};
use proofrail_stage::script::{Fault, MAX_FACTS, Turn};
use proofrail_stage::turns::Outcome;
use proofrail_stage::{Ability, Judged};

use super::rig::compaction::{Fact, filler};
use super::rig::record::Record;
use super::rig::tools::pay;
use super::rig::{Rig, TASK};
use super::s12_kept_facts::{RUN, SHARE, WINDOW, compact};
use super::s12_summaries::loses_nothing;
use super::s24_open_calls::settle_after_messages;
use crate::case::{Case, of_contract};

pub(super) fn cases() -> Vec<Case> {
    let cut = |name, title, rules: &[&str], fault| {
        let summary =
            Turn::saying("Work goes on, and there is more to say about the codes.").with(fault);
        Case::agent(name, title, rules, move |rig| loses_nothing(rig, summary.clone()))
    };
    let killed = |name, title, is_held: bool| {
        let case = Case::agent(name, title, &["AGT-40"], move |rig| killed_at(rig, is_held));
        case.feature("summaries").needs(Ability::Restore)
    };
    let cases = [
        Case::agent(
            "25/summary-no-shorter",
            "A summary that is no shorter leads to no loop",
            &["AGT-35"],
            no_shorter,
        ),
        cut(
            "25/cut-summary",
            "A summary whose stream ends early loses nothing",
            &["AGT-24", "AGT-40"],
            Fault::Cut,
        ),
        cut(
            "25/summary-at-token-limit",
            "A summary that the token limit cut off loses nothing",
            &["AGT-47"],
            Fault::Length,
        )
        .advisory(),
        Case::agent(
            "25/pending-call",
            "A call that is pending through a compaction can still be approved",
            &["AGT-38"],
            pending_call,
        )
        .contract("approval")
        .needs(Ability::Window),
        Case::agent(
            "25/approvals-across-compactions",
            "Approvals work and facts stay when compactions fall between pauses and restarts",
            &["AGT-31", "AGT-40"],
            approvals,
        )
        .contract("approval")
        .needs(Ability::Window)
        .needs(Ability::DurablePauses),
        Case::agent(
            "25/summary-survives-restart",
            "A new process has what the compactions kept",
            &["AGT-39", "AGT-40"],
            survives_restart,
        )
        .needs(Ability::Restore),
        killed(
            "25/killed-in-summary",
            "A kill while the summary is being written loses nothing",
            true,
        ),
        killed("25/killed-after-summary", "A kill just after the summary loses nothing", false),
        Case::agent(
            "25/cancelled-in-summary",
            "A cancel while the summary is being written loses nothing",
            &["AGT-40"],
            cancelled,
        )
        .feature("summaries")
        .needs(Ability::Cancel),
        Case::agent(
            "25/facts-at-every-cut",
            "What one compaction kept whole is not lost by the next",
            &["AGT-22"],
            facts_at_every_cut,
        )
        .needs(Ability::Window),
    ];
    of_contract("fold", cases)
}

fn set_up(rig: &mut Rig) {
    rig.set_window(WINDOW);
    rig.prefer_summaries();
}

/// The agent may go on or give errors. The invariants count its requests.
fn no_shorter(rig: &mut Rig) -> Judged {
    set_up(rig);
    rig.script.set_summary(Some(Turn::saying(&filler(rig.window() * 19 / 20))));
    rig.send(RUN, TASK)?.done()?;
    rig.trial.step("fill the window; each summary is nearly as long as the window");
    rig.fill(RUN, SHARE, |_| Ok(()), |rig| rig.summaries_asked() > 0)?;
    (0..2).try_for_each(|_| rig.look(RUN, 1, &filler(WINDOW / SHARE)).map(drop))
}

fn pending_call(rig: &mut Rig) -> Judged {
    set_up(rig);
    rig.send(RUN, TASK)?.done()?;
    rig.script.expect_summaries();
    rig.look(RUN, 2, &filler(WINDOW / SHARE))?.done()?;
    let mut pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step("send a window's worth of messages over the pause");
    let mut outcome = Outcome::Paused(pause.clone());
    for _ in 0..SHARE {
        outcome = rig.send(RUN, &filler(WINDOW / SHARE))?;
        let Outcome::Paused(still) = &outcome else { break };
        pause = still.clone();
    }
    settle_after_messages(rig, pause, outcome)?;
    rig.go_on(RUN)
}

fn approvals(rig: &mut Rig) -> Judged {
    set_up(rig);
    let facts = rig.plant_facts(RUN)?;
    rig.script.expect_summaries();
    rig.script.set_result("pay", &filler(WINDOW / SHARE));
    for round in 0..2 * SHARE as u32 {
        let pause = rig.pause_for(RUN, &pay(10 + round))?;
        // A compaction comes every few rounds, so some of these follow one closely.
        if round % 2 == 1 {
            rig.kill();
        }
        rig.approve(&pause)?;
    }
    rig.require_facts(RUN, &facts)
}

fn survives_restart(rig: &mut Rig) -> Judged {
    set_up(rig);
    let facts = rig.plant_facts(RUN)?;
    for _ in 0..2 {
        compact(rig, 1, SHARE)?;
        rig.kill_at_rest()?;
    }
    rig.require_facts(RUN, &facts)
}

/// The first compaction falls among these turns, so some are summarised and some kept.
fn facts_at_every_cut(rig: &mut Rig) -> Judged {
    set_up(rig);
    rig.trial.step("fill the window with turns that each begin with a fact");
    let facts = (1..=MAX_FACTS).map(|number| Fact { number, place: "a message near a compaction" });
    let facts: Vec<_> = facts.collect();
    rig.script.expect_summaries();
    rig.script.set_result("look", &filler(WINDOW / SHARE));
    for fact in &facts {
        let call = rig.new_call("look");
        rig.script.calls(&[&call]);
        rig.send(RUN, &fact.text())?.done()?;
    }
    compact(rig, 2, SHARE)?;
    rig.require_facts(RUN, &facts)
}

fn is_in_summary(record: &Record) -> bool {
    record.requests_to(Purpose::Summary).next().is_some()
}

fn is_after_summary(record: &Record) -> bool {
    let mut later =
        record.requests.iter().skip_while(|request| request.purpose != Purpose::Summary);
    later.any(|request| request.is_turn())
}

fn killed_at(rig: &mut Rig, is_held: bool) -> Judged {
    set_up(rig);
    let facts = rig.plant_facts(RUN)?;
    rig.trial.step("fill the window, and kill the agent at its compaction");
    rig.script.hold_summaries(is_held);
    if !is_held {
        // Or else the reply comes first, and the agent stores all with it.
        let mut has_summarised = false;
        rig.agent.freeze_at(move |event| {
            let Event::ModelAsked(request) = event else { return false };
            has_summarised |= request.purpose == Purpose::Summary;
            has_summarised && request.is_turn()
        })?;
    }
    rig.fill_until(RUN, SHARE, if is_held { is_in_summary } else { is_after_summary })?;
    rig.kill();
    rig.go_on(RUN)?;
    rig.require_facts(RUN, &facts)
}

fn cancelled(rig: &mut Rig) -> Judged {
    set_up(rig);
    let facts = rig.plant_facts(RUN)?;
    rig.trial.step("fill the window, and cancel the turn while the summary is being written");
    rig.script.hold_summaries(true);
    rig.fill_until(RUN, SHARE, is_in_summary)?;
    rig.cancel_and_release(RUN)?;
    rig.go_on(RUN)?;
    rig.require_facts(RUN, &facts)
}
