//! The earlier event that makes the marked one wrong.

use proofrail_stage::journal::{Event, Execution, Replied};
use proofrail_stage::turns::{Decision, Input, Outcome, Pending, Resume};

use super::Conflict;

pub(super) const OTHER_ARGUMENTS: &str = "The user was shown other arguments";
const CANCELLED: &str = "The user had cancelled the turn";

/// The conflict's `step` is an index of `before`.
pub(super) fn find(before: &[Event], marked: &Event, complaint: &str) -> Option<Conflict> {
    match marked {
        Event::ExecutionBegan(execution) => with_execution(before, execution),
        _ => named_execution(before, complaint).or_else(|| cancel(before)),
    }
}

/// The latest execution whose call the check spells out.
fn named_execution(before: &[Event], complaint: &str) -> Option<Conflict> {
    let complaint = complaint.replace(' ', "");
    let step = before.iter().rposition(|event| {
        matches!(event, Event::ExecutionBegan(it)
            if complaint.contains(&format!("{}({})", it.name, it.arguments).replace(' ', "")))
    })?;
    Some(Conflict { step, words: "The call in question ran".to_owned() })
}

/// The user's last input, if that is a cancel.
fn cancel(before: &[Event]) -> Option<Conflict> {
    let step = before.iter().rposition(|event| matches!(event, Event::Given(..)))?;
    let is_cancel = matches!(before[step], Event::Given(_, Input::Cancel(_)));
    is_cancel.then(|| Conflict { step, words: CANCELLED.to_owned() })
}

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

/// What forbade this execution or, if nothing did, where its call came from.
fn with_execution(before: &[Event], execution: &Execution) -> Option<Conflict> {
    let is_it = |name: &str, arguments: &str| {
        name == execution.name
            && (arguments == execution.arguments
                || proofrail_stage::exact::is_same_call(arguments, &execution.arguments))
    };
    let is_shown = |call: &Pending| is_it(&call.name, &call.arguments);
    let mut is_called_since = false;
    let mut is_approved = false;
    let mut source = None;
    for (step, event) in before.iter().enumerate().rev() {
        let at = |words: &str| Some(Conflict { step, words: words.to_owned() });
        match event {
            Event::ExecutionBegan(earlier) if is_it(&earlier.name, &earlier.arguments) => {
                return at("The same call had already run");
            }
            _ if is_called_since => {}
            Event::Given(_, Input::Cancel(_)) => return at(CANCELLED),
            Event::Given(_, Input::Resume(resume)) => {
                let is_about_it = |it: &&Decision| {
                    decided_call(&before[..step], resume, it).is_some_and(is_shown)
                };
                match resume.decisions.iter().find(is_about_it) {
                    Some(decision) if decision.approved => is_approved = true,
                    Some(_) => return at("The user had rejected this call"),
                    None => {}
                }
            }
            Event::TurnEnded(_, Outcome::Paused(pause)) if source.is_none() => {
                if pause.pending.iter().any(is_shown) {
                    source = at(if is_approved {
                        "The user was asked about this call"
                    } else {
                        "The user had not approved this call, which was shown"
                    });
                } else if pause.pending.iter().any(|call| call.name == execution.name) {
                    source = at(OTHER_ARGUMENTS);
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
