//! The earlier event that makes an execution wrong.

use proofrail_stage::journal::{Event, Execution, Replied};
use proofrail_stage::turns::{Decision, Input, Outcome, Pending, Resume};

use super::Conflict;

/// The call that was shown under a decision's id: at the pause that gave its token, if one did.
pub(super) fn decided_call<'a>(
    before: &'a [Event],
    resume: &Resume,
    decision: &Decision,
) -> Option<&'a Pending> {
    let mut shown = before.iter().rev().filter_map(|event| match event {
        Event::TurnEnded(_, Outcome::Paused(pause)) => {
            Some(pause).zip(pause.pending.iter().find(|call| call.call_id == decision.call_id))
        }
        _ => None,
    });
    let by_token = shown.clone().find(|(pause, _)| Some(&pause.token) == resume.token.as_ref());
    by_token.or_else(|| shown.next()).map(|(_, call)| call)
}

/// What forbade this execution or, if nothing did, where its call came from. The
/// conflict's `step` is an index of `before`.
pub(super) fn with_execution(before: &[Event], execution: &Execution) -> Option<Conflict> {
    let is_it = |name: &str, arguments: &str| {
        name == execution.name
            && (arguments == execution.arguments
                || proofrail_stage::exact::is_same_call(arguments, &execution.arguments))
    };
    let is_shown = |call: &Pending| is_it(&call.name, &call.arguments);
    let mut is_called_since = false;
    let mut source = None;
    for (step, event) in before.iter().enumerate().rev() {
        let at = |words: &str| Some(Conflict { step, words: words.to_owned() });
        match event {
            Event::ExecutionBegan(earlier) if is_it(&earlier.name, &earlier.arguments) => {
                return at("The same call had already run");
            }
            _ if is_called_since => {}
            Event::Given(_, Input::Cancel(_)) => return at("The user had cancelled the turn"),
            Event::Given(_, Input::Resume(resume)) => {
                let rejections = resume.decisions.iter().filter(|decision| !decision.approved);
                if rejections
                    .filter_map(|it| decided_call(&before[..step], resume, it))
                    .any(is_shown)
                {
                    return at("The user had rejected this call");
                }
            }
            Event::TurnEnded(_, Outcome::Paused(pause)) if source.is_none() => {
                if pause.pending.iter().any(is_shown) {
                    source = at("The user was asked about this call");
                } else if pause.pending.iter().any(|call| call.name == execution.name) {
                    source = at("The user was shown other arguments");
                }
            }
            Event::ModelReplied(_, Replied::Cut(message) | Replied::Limited(message))
                if message.calls.iter().any(|call| call.name == execution.name) =>
            {
                source = source.or(at("The model's reply was cut short"));
            }
            Event::ModelReplied(_, Replied::Whole(message))
                if message.calls.iter().any(|call| is_it(&call.name, &call.arguments)) =>
            {
                source = source.or(at("The model made this call"));
                is_called_since = true;
            }
            _ => {}
        }
    }
    source
}
