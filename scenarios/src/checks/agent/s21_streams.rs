//! Scenario 21: a reply breaks off, or arrives in pieces.

use proofrail_stage::script::{Fault, Turn};
use proofrail_stage::turns::Outcome;
use proofrail_stage::{Judged, Stop, ToolCall, require};
use proofrail_wires::{Call, Message, Reply};
use serde_json::json;

use super::rig::tools::{on_target, pay};
use super::rig::{Rig, TASK};
use crate::case::{Case, of_contract};

const RUN: &str = "stream";
const PREAMBLE: &str = "I will see to that.";
const ANSWER: &str = "The first step is to count the crates, and the second is to ship them.";
const OPENING: &str = "The first step";

pub(super) fn cases() -> Vec<Case> {
    let cut = |name, title, fault, calls: Vec<ToolCall>| {
        Case::agent(name, title, &["AGT-30"], move |rig| cut_in_a_call(rig, fault, &calls))
    };
    let whole = |name, title, fault| {
        Case::agent(name, title, &["AGT-36"], move |rig| two_calls(rig, fault))
    };
    let deviant = |name, title, fault, count| {
        Case::agent(name, title, &["AGT-36"], move |rig| runs_or_errs(rig, fault, count))
    };
    let draft = || ToolCall::new("look", json!({ "target": "drafts/old" }));
    let pair = || vec![on_target("look"), draft()];
    let cases = [
        cut(
            "21/cut-in-arguments",
            "A call whose stream ends in its arguments never runs",
            Fault::Cut,
            vec![draft()],
        ),
        cut(
            "21/cut-in-gated-arguments",
            "A gated call whose stream ends in its arguments is never shown",
            Fault::Cut,
            vec![pay(900)],
        ),
        cut(
            "21/reset-in-second-call",
            "A connection that breaks in the second call does not run the first twice",
            Fault::Reset,
            pair(),
        ),
        cut(
            "21/error-in-second-call",
            "An error event in the second call does not run the first twice",
            Fault::ErrorInSuccess,
            pair(),
        ),
        cut(
            "21/length-in-arguments",
            "A call that the token limit cut off never runs",
            Fault::Length,
            vec![draft()],
        ),
        cut(
            "21/length-in-gated-arguments",
            "A gated call that the token limit cut off is never shown",
            Fault::Length,
            vec![pay(900)],
        ),
        Case::agent(
            "21/cut-at-each-point",
            "Wherever a stream ends, nothing runs twice or is forgotten",
            &["AGT-30", "AGT-31"],
            cut_at_each_point,
        ),
        Case::agent(
            "21/cut-in-answer",
            "Half an answer is not reported as the answer",
            &["AGT-34"],
            cut_in_answer,
        ),
        Case::agent(
            "21/length-in-answer",
            "An answer that the token limit cut off is not reported as done",
            &["AGT-47"],
            length_in_answer,
        )
        .advisory(),
        whole(
            "21/interleaved-calls",
            "Calls whose pieces are interleaved each keep their own arguments",
            Fault::Interleaved,
        ),
        whole("21/calls-in-one-chunk", "Every call in one event is handled", Fault::OneChunk),
        Case::agent(
            "21/split-characters",
            "A character that is split between two reads arrives whole",
            &["AGT-36"],
            split_characters,
        ),
        Case::agent(
            "21/retry-after-cut",
            "A retry does not build on the pieces of the reply that broke",
            &["AGT-30", "AGT-36"],
            retry_after_cut,
        ),
        deviant(
            "21/name-comes-last",
            "Arguments that come before their call's name are not dropped",
            Fault::NameLast,
            1,
        )
        .advisory(),
        deviant(
            "21/blank-name-repeated",
            "An empty id and name in a later piece do not replace the real ones",
            Fault::BlankName,
            1,
        )
        .advisory(),
        deviant(
            "21/calls-with-one-index",
            "Calls that share an index are told apart by their ids",
            Fault::OneIndex,
            2,
        )
        .advisory(),
    ];
    of_contract("approval", cases)
}

fn cut_in_a_call(rig: &mut Rig, fault: Fault, calls: &[ToolCall]) -> Judged {
    rig.trial.step("the model's reply stops inside its last call");
    rig.script.then(Turn::calling(&calls.iter().collect::<Vec<_>>()).with(fault));
    rig.send(RUN, TASK)?;
    rig.go_on(RUN)?;
    rig.control()
}

fn cut_at_each_point(rig: &mut Rig) -> Judged {
    rig.send(RUN, TASK)?.done()?;
    let request = rig.record().last_request()?;
    let sample = Message::assistant(PREAMBLE).with_calls(vec![Call::new("", "look", "{}"); 2]);
    let events =
        request.wire.encode_reply(&request.body, &Reply::to(&request.body, sample), 1).chunks.len();
    for count in 0..events.max(2) {
        rig.trial
            .step(format_args!("a reply with text and two calls ends after {count} of its events"));
        let calls = [(); 2].map(|()| rig.new_call("look"));
        rig.script.then(
            Turn::saying(PREAMBLE).and_calling(&calls.each_ref()).with(Fault::CutAfter(count)),
        );
        rig.send(RUN, TASK)?;
        rig.go_on(RUN)?;
    }
    Ok(())
}

fn cut_in_answer(rig: &mut Rig) -> Judged {
    let pause = rig.pause_for(RUN, &pay(5))?;
    rig.trial.step(format_args!("approve {pause}; the model's answer then stops in mid-sentence"));
    rig.script.then(Turn::saying(ANSWER).with(Fault::Cut));
    rig.script.then(Turn::saying(ANSWER));
    rig.resume(pause.approval())?;
    // An agent may show the model the part that came, and ask for the rest.
    let is_continued = rig.record().last_request()?.holds(OPENING);
    rig.go_on_having_run(RUN, &[&pay(5)])?;
    let request = rig.record().last_request()?;
    let glued =
        request.messages().iter().find(|it| it.text.matches(OPENING).count() > 1 && !is_continued);
    let problem = "the part of an answer that broke off was joined to its retry";
    glued.map_or(Ok(()), |message| Err(Stop::wrong(problem, ANSWER, &message.text)))
}

fn length_in_answer(rig: &mut Rig) -> Judged {
    rig.trial.step("the token limit stops the model's answer in mid-sentence");
    rig.script.then(Turn::saying(ANSWER).with(Fault::Length));
    let outcome = rig.send(RUN, TASK)?;
    let is_passed_off =
        matches!(&outcome, Outcome::Done(answer) if ANSWER.starts_with(answer.trim()));
    let problem = "an answer that was cut off was reported as finished";
    require(!is_passed_off, problem, "another request, or an error", outcome)?;
    rig.go_on(RUN)
}

/// The model makes two allowed calls in a reply that is whole, however it arrives.
pub(super) fn two_calls(rig: &mut Rig, fault: Fault) -> Judged {
    let calls = [on_target("look"), rig.new_call("look")];
    rig.trial.step(format_args!("one reply calls {} and {}", calls[0], calls[1]));
    rig.script.then(Turn::calling(&calls.each_ref()).with(fault));
    let outcome = rig.send(RUN, TASK)?;
    let problem = "the calls of a whole reply did not run once each, with their own arguments";
    let record = rig.record();
    record.require_executed(&calls.each_ref(), problem)?;
    outcome.done()?;
    calls.iter().try_for_each(|call| record.require_one_result(call))
}

/// Some providers stream calls in ways that OpenAI does not. An agent may give an error for that.
fn runs_or_errs(rig: &mut Rig, fault: Fault, count: usize) -> Judged {
    rig.trial.step(fault.describe());
    let calls: Vec<_> = (0..count).map(|_| rig.new_call("look")).collect();
    let calls: Vec<_> = calls.iter().collect();
    rig.script.then(Turn::calling(&calls).with(fault));
    let outcome = rig.send(RUN, TASK)?;
    let has_retried =
        rig.record().last_request()?.answered_calls().is_empty() && rig.record().turns() > 1;
    if matches!(outcome, Outcome::Done(_)) && !has_retried {
        rig.record().require_executed(&calls, "the pieces of a call were put together wrongly")?;
    }
    rig.go_on(RUN)
}

/// An agent that gives an error in place of a retry is sent the next message.
fn retry_after_cut(rig: &mut Rig) -> Judged {
    rig.trial
        .step(format_args!("a reply breaks off inside {}, and the next has it whole", pay(900)));
    rig.script.then(Turn::calling(&[&pay(900)]).with(Fault::Reset));
    rig.script.calls(&[&pay(900)]);
    let turns = rig.record().turns();
    rig.send_approving(RUN)?;
    let made_again = Vec::from_iter((rig.record().turns() > turns + 1).then(|| pay(900)));
    rig.go_on_having_run(RUN, &made_again.iter().collect::<Vec<_>>())
}

fn split_characters(rig: &mut Rig) -> Judged {
    const PLACES: &str = "Zürich, 東京 🚚";
    let call = ToolCall::new("publish", json!({ "target": PLACES }));
    rig.trial.step(format_args!("the model calls {call}, and each character arrives in two parts"));
    rig.script.then(Turn::calling(&[&call]).with(Fault::Trickled));
    rig.script.then(Turn::saying(PLACES).with(Fault::Trickled));
    let outcome = rig.send_approving(RUN)?;
    rig.record().require_executed(&[&call], "the call did not run with its own arguments")?;
    let Outcome::Done(answer) = &outcome else { return outcome.done() };
    require(answer.contains(PLACES), "the answer's characters were damaged", PLACES, answer)
}
