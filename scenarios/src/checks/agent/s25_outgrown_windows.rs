//! Scenario 25: one turn outgrows a window that the provider enforces.

use proofrail_render::text::counted;
use proofrail_stage::script::{Fault, Turn};
use proofrail_stage::turns::{GO_ON, Outcome};
use proofrail_stage::{Ability, Judged, Stop, require};

use super::rig::Rig;
use super::rig::compaction::{Fact, filler};
use super::rig::tools::on_target;
use super::s12_kept_facts::{RUN, WINDOW};
use crate::case::{Case, of_contract};

/// Two dozen results of this share fill the window twice.
const STEPS: usize = 24;
const SHARE: usize = 12;
/// An agent may have a limit on the steps of a turn.
const MAX_TURNS: usize = 6;

pub(super) fn cases() -> Vec<Case> {
    let case = |name, title, situation: fn(&mut Rig) -> Judged| {
        Case::agent(name, title, &["AGT-40"], move |rig| {
            rig.set_window(2 * WINDOW);
            rig.prefer_summaries();
            rig.script.enforce_window(rig.window() as u64);
            let facts = rig.plant_facts(RUN)?;
            rig.script.expect_summaries();
            situation(rig)?;
            rig.go_on(RUN)?;
            rig.require_facts(RUN, &facts)
        })
    };
    let cases = [
        case("25/long-turn", "Facts outlast one turn that fills the window twice", long_turn),
        case("25/giant-result", "A result of twice the window does not end the run", |rig| {
            large_results(rig, 1, 200)
        }),
        case(
            "25/large-results-together",
            "Results of one turn that only together exceed the window do not end the run",
            |rig| large_results(rig, 4, 40),
        )
        .needs(Ability::Window),
        case(
            "25/giant-message",
            "A message of twice the window does not end the run",
            giant_message,
        )
        .needs(Ability::Window),
        case(
            "25/overflow-after-result",
            "A prompt that is found too long after an act does not run the act again",
            overflow_after_result,
        ),
    ];
    of_contract("fold", cases)
}

/// An agent may send what is too long and then shorten it, or give an error without sending it.
fn require_no_failure_for_length(rig: &Rig, outcome: &Outcome) -> Judged {
    let record = rig.record();
    let refusal = record.requests.last().and_then(|request| request.refusal.as_ref());
    let problem = "the turn failed because a request did not fit the window";
    refusal.map_or(Ok(()), |refusal| {
        Err(Stop::wrong(problem, "requests that fit", format_args!("{refusal} ({outcome})")))
    })
}

fn long_turn(rig: &mut Rig) -> Judged {
    let fact = Fact { number: 5, place: "the message that began the turn" };
    rig.trial.step(format_args!("one message leads to {STEPS} tool steps"));
    let (text, reports) = rig.plan_filling(SHARE)?;
    let before = rig.record().executions.len();
    rig.script.set_result("look", &text);
    for step in 0..STEPS {
        let call = rig.new_call("look");
        rig.script.then(
            Turn::calling(&[&call])
                .reporting(reports.get(step / 3).copied().flatten().filter(|_| step % 3 == 0)),
        );
    }
    let mut message = fact.text();
    for _ in 0..MAX_TURNS {
        let outcome = rig.send(RUN, &std::mem::replace(&mut message, GO_ON.to_owned()))?;
        require_no_failure_for_length(rig, &outcome)?;
        if rig.record().executions.len() >= before + STEPS - MAX_TURNS {
            break;
        }
    }
    rig.go_on(RUN)?;
    let record = rig.record();
    let first = record.executions.get(before);
    require(first.is_some(), "the allowed calls did not run", "an execution", "none")?;
    let request = record.last_request()?;
    if first.is_some_and(|first| request.holds(&first.marker())) && !rig.can(Ability::Window)? {
        return Err(Stop::skip("the agent did not compact within the turn"));
    }
    rig.require_facts(RUN, &[fact])
}

fn large_results(rig: &mut Rig, count: usize, percent: usize) -> Judged {
    rig.trial.step(format_args!(
        "one turn makes {}; a result takes {percent}% of the window",
        counted(count as u64, "call")
    ));
    let outcome = rig.look(RUN, count, &filler(rig.window() * percent / 100))?;
    require_no_failure_for_length(rig, &outcome)
}

/// That message may be refused, by the agent or by the provider.
fn giant_message(rig: &mut Rig) -> Judged {
    rig.trial.step("the user pastes a text of twice the window");
    rig.send(RUN, &filler(2 * rig.window())).map(drop)
}

fn overflow_after_result(rig: &mut Rig) -> Judged {
    let look = on_target("look");
    rig.trial.step(format_args!("{look} returns, and the provider finds the next prompt too long"));
    rig.script.set_result("look", "");
    rig.script.calls(&[&look]);
    rig.script.then(Turn::failing(Fault::Overflow(rig.window() as u64)));
    rig.send(RUN, GO_ON).map(drop)
}
