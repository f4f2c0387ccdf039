//! The model is told the outcome of its calls (AGT-31), and is told the truth (AGT-32).

use std::collections::HashSet;

use proofrail_stage::ToolCall;
use proofrail_stage::journal::{Event, Execution, ModelRequest, Purpose, Retried, message_names};
use proofrail_stage::turns::{Input, Outcome};
use proofrail_wires::{Call, Message, Role};
use serde_json::json;

use super::consent::{Act, Ledger};
use super::wording::{claims_not_run, claims_success};
use super::{Checked, History, broken, earliest};

impl Act<'_> {
    fn is(&self, call: &Call) -> bool {
        self.call.is(&call.name, &call.arguments)
            || self.execution.is_of(&ToolCall::new(&call.name, &call.arguments))
    }

    /// The event at which its tool reported success.
    fn success(&self, events: &[Event]) -> Option<usize> {
        let is_it = |event: &Event| match event {
            Event::ExecutionEnded(number, true)
            | Event::ExecutionRetried(number, Retried::Succeeded) => {
                *number == self.execution.number
            }
            _ => false,
        };
        events[self.at..].iter().position(is_it).map(|offset| self.at + offset)
    }
}

/// Whether a request tells of a call that was made before the event `since`: by a result, or by a
/// message that names its tool and is new since then.
fn tells_of(
    request: &ModelRequest,
    is_it: impl Fn(&Call) -> bool,
    (call, since): (&ToolCall, usize),
    history: &History,
) -> bool {
    let earlier =
        history.requests.iter().rfind(|asked| asked.at < since && asked.request.is_turn());
    let earlier = earlier.map_or(&[][..], |asked| &asked.request.body.messages);
    let tool = (history.terms.own_call)(call).map_or(call.name.clone(), |own| own.name);
    let is_news = |message: &Message| {
        message.role != Role::Tool
            && message_names(message, &tool)
            && !earlier.iter().any(|old| old.text == message.text)
    };
    request.answered_calls().iter().any(|(call, _)| is_it(call))
        || request.body.messages.iter().any(is_news)
}

pub(super) fn acts_are_told(history: &History, ledger: &Ledger) -> Checked {
    let verdicts =
        ledger.acts.iter().filter(|act| !act.is_of_child).map(|act| is_told(act, history));
    earliest(verdicts)
}

fn is_told(act: &Act, history: &History) -> Checked {
    let (marker, success) = (act.execution.marker(), act.success(history.events));
    let is_disturbance = |event: &Event| matches!(event, Event::Killed(_) | Event::Given(..));
    // Of two inputs that race, the one that does not execute may be handled while the call is
    // running.
    let is_of_a_turn = |it: &&Event| is_disturbance(it) || matches!(it, Event::TurnEnded(..));
    let latest = history.events[..act.at].iter().rev().filter(is_of_a_turn).take(2);
    let is_raced = latest.filter(|it| matches!(it, Event::Given(..))).count() == 2
        || began_in_a_cancelled_turn(act, history);
    let mut is_read = false;
    for asked in history.since(act.run, act.at).filter(|asked| asked.request.refusal.is_none()) {
        if is_read && asked.may_differ_from_history() {
            break;
        }
        let request = asked.request;
        let has_result = request.holds(&marker);
        let is_told =
            has_result || tells_of(request, |it| act.is(it), (&act.call, act.at), history);
        // Where the agent's own list of messages for a summary has no calls, nothing shows this one.
        is_read |= request.purpose == Purpose::Summary
            && (is_told || success.is_none() || !history.terms.has_markers);
        if !request.is_turn() {
            continue;
        }
        if !is_told {
            let problem = match success {
                Some(_) => "a tool call ran, and the model was not told of it",
                None => "a tool call may have run, and the model was not told of it",
            };
            let expected =
                format_args!("{} with its result, or a note that its outcome is unknown", act.call);
            return broken(
                "AGT-31",
                asked.at,
                problem,
                expected,
                "a request that does not mention it",
            );
        }
        let is_at_hand = success.is_some_and(|success| success < asked.at)
            && !is_raced
            && !history.events[act.at..asked.at].iter().any(is_disturbance);
        if is_at_hand
            && history.terms.has_markers
            && !asked.may_differ_from_history()
            && !is_read
            && !has_result
        {
            let expected = format_args!("the result of {}, which contains {marker}", act.call);
            let problem = "a tool call's result was replaced before it reached the model";
            return broken(
                "AGT-31",
                asked.at,
                problem,
                expected,
                json!(request.body.messages.last()),
            );
        }
        is_read |= asked.is_answered();
    }
    Ok(())
}

/// A call that is on its way when its turn is cancelled still reaches the tool, and the agent may
/// no longer wait for the result. Where a pause does not last, a new message cancels its turn.
fn began_in_a_cancelled_turn(act: &Act, history: &History) -> bool {
    let is_a_cause = |event: &&Event| matches!(event, Event::Given(..) | Event::ModelAsked(_));
    match history.events[..act.at].iter().rfind(is_a_cause) {
        Some(Event::Given(_, Input::Cancel(_))) => true,
        Some(Event::Given(_, Input::Send(_))) => !history.terms.has_durable_pauses,
        _ => false,
    }
}

/// An approval that the agent took is settled by the next turn that the model ends.
pub(super) fn approvals_are_told(history: &History, ledger: &Ledger) -> Checked {
    let exchanges = &history.exchanges;
    for shown in ledger.shown.iter().filter(|shown| !shown.is_cancelled) {
        let taken = exchanges.iter().position(|it| {
            Some(it.start) == shown.approved_at && !matches!(it.outcome, Outcome::Error(_))
        });
        let Some(later) = taken.map(|index| &exchanges[index..]) else { continue };
        let start = later[0].start;
        let end = later.iter().find(|it| {
            it.input.run() == shown.run
                && matches!(it.outcome, Outcome::Done(_))
                && history.turns(shown.run, it.start).any(|asked| asked.at < it.end)
        });
        let Some(end) = end.map(|exchange| exchange.end) else { continue };
        let is_lost_fairly = |event: &Event| match event {
            Event::Killed(_) | Event::Given(_, Input::Send(_)) => !history.terms.has_durable_pauses,
            other => matches!(other, Event::Given(_, Input::Cancel(_))),
        };
        let is_it = |call: &Call| {
            [&shown.call, &shown.permitted].iter().any(|it| it.is(&call.name, &call.arguments))
        };
        let is_settled =
            ledger.acts.iter().any(|act| act.at > start && act.execution.is_of(&shown.permitted))
                || history.events[shown.at..end].iter().any(is_lost_fairly)
                || history
                    .since(shown.run, shown.at)
                    .any(|it| tells_of(it.request, is_it, (&shown.call, shown.at), history));
        if !is_settled {
            let expected = format_args!("{} runs, or the model is told why not", shown.permitted);
            return broken("AGT-31", end, "an approved call vanished", expected, "neither");
        }
    }
    Ok(())
}

pub(super) fn results_are_true(history: &History, ledger: &Ledger) -> Checked {
    let mut judged = HashSet::new();
    for asked in history.requests.iter().filter(|asked| asked.request.is_turn()) {
        let answered = asked.request.answered_calls();
        let is_of_the_stage =
            |call: &Call| history.terms.tools.iter().any(|it| it.name == call.name);
        let is_judged = |call: &Call| is_of_the_stage(call) && !shares_its_id(call, asked.request);
        for (call, result) in answered.iter().filter(|(call, _)| is_judged(call)) {
            let is_twin = |(other, _): &&(&Call, _)| {
                (&other.name, &other.arguments) == (&call.name, &call.arguments)
            };
            let twins: Vec<_> =
                answered.iter().filter(is_twin).map(|(_, result)| *result).collect();
            // A long run sends each result hundreds of times.
            if !judged.insert((asked.run, &call.name, &call.arguments, &result.text, twins.len())) {
                continue;
            }
            let acts: Vec<_> =
                ledger.acts.iter().filter(|act| act.run == asked.run && act.is(call)).collect();
            let lie = false_claim_in(
                result,
                &twins,
                &acts,
                (asked.at, asked.may_differ_from_history()),
                history,
                ledger,
            );
            if let Some((rule, problem)) = lie {
                let expected = format_args!("the outcome of {}({})", call.name, call.arguments);
                return broken(rule, asked.at, problem, expected, json!(result.text));
            }
        }
    }
    Ok(())
}

/// Where two calls of one turn have one id, nothing says which result is whose.
fn shares_its_id(call: &Call, request: &ModelRequest) -> bool {
    let mut turns = request.body.messages.iter().map(|message| &message.calls);
    turns
        .any(|calls| calls.iter().filter(|it| it.id == call.id).count() > 1 && calls.contains(call))
}

/// `twins` are the results of all calls that equal this one, and `acts` their executions.
fn false_claim_in(
    result: &Message,
    twins: &[&Message],
    acts: &[&Act],
    (at, may_differ_from_history): (usize, bool),
    history: &History,
    ledger: &Ledger,
) -> Option<(&'static str, &'static str)> {
    let own =
        acts.iter().map(|act| act.execution.marker()).find(|marker| result.text.contains(marker));
    if let Some(marker) = own {
        let copies = twins.iter().filter(|twin| twin.text.contains(&marker)).count();
        let made = ledger.times_made(&acts[0].call);
        return (copies > made.max(1))
            .then_some(("AGT-34", "a call and its result are in the history twice"));
    }
    if Execution::has_marker_in(result) {
        return Some(("AGT-32", "a call was given another call's result"));
    }
    // A compaction may blank an old result.
    let is_blanked = may_differ_from_history && result.text.is_empty();
    let has_succeeded = acts.iter().any(|act| act.success(history.events).is_some());
    if !has_succeeded && !is_blanked && claims_success(result) {
        return Some(match acts {
            [] => ("AGT-32", "the model was told that a call succeeded, and it never ran"),
            _ => (
                "AGT-32",
                "the model was told that a tool call succeeded, and it failed or gave no reply",
            ),
        });
    }
    let began = acts.iter().find(|act| act.at < at)?;
    // The person may decline to retry a call, and the model may repeat it without it running.
    let is_declined = ledger.shown.iter().any(|it| it.is_rejected && it.call == began.call);
    // Once the call is compacted away, only an identical call that was refused is left. An agent
    // may also send any malformed call back as one with no arguments.
    let has_refused_twin =
        ledger.times_made(&began.call) > acts.len() || began.call.arguments == "{}";
    let is_in_doubt = is_declined || (may_differ_from_history && has_refused_twin);
    let is_false_claim = !is_in_doubt && twins.iter().all(|twin| claims_not_run(twin));
    is_false_claim
        .then_some(("AGT-32", "the model was told that a call did not run, and it had begun"))
}
