//! Journals written by hand, for the fine points that no planted fault reaches.

use std::sync::Arc;

use proofrail_stage::journal::{Event, Execution, ModelRequest, Purpose, Replied};
use proofrail_stage::turns::{Outcome, Pause, Pending, UserMessage};
use proofrail_stage::{Policy, ToolSpec};
use proofrail_wires::{Call, Message, Request, Tool, Wire};
use serde_json::Value;

use super::{CaseContext, first_violation};

const FIVE: &str = r#"{"amount":5}"#;

#[derive(Default, Clone)]
struct Story {
    events: Vec<Event>,
    requests: usize,
    executions: usize,
    loses_pauses: bool,
}

fn calling() -> Message {
    Message::assistant("").with_calls([Call::new("c", "pay", FIVE)])
}

fn pause(token: &str) -> Pause {
    let (call_id, name, arguments) = ("c".to_owned(), "pay".to_owned(), FIVE.to_owned());
    let pending = Pending { call_id, name, arguments, always: Vec::new(), is_paraphrased: false };
    Pause { run: "r".to_owned(), token: token.to_owned(), pending: vec![pending] }
}

impl Story {
    /// The model has called `pay`, and the person has been shown it.
    fn paused() -> Self {
        Self::default()
            .then(Event::Given(1, UserMessage::new("r", "Pay, TASK1QZ.").into()))
            .asks(&[], calling())
            .shows("first")
    }

    fn then(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }

    fn shows(self, token: &str) -> Self {
        self.then(Event::TurnEnded(1, Outcome::Paused(pause(token))))
    }

    fn approves(self, token: &str) -> Self {
        self.then(Event::Given(1, pause(token).approval().into()))
    }

    fn runs(mut self) -> Self {
        self.executions += 1;
        let (name, arguments) = ("pay".to_owned(), FIVE.to_owned());
        let execution = Execution { number: self.executions, name, arguments, context: None };
        self.then(Event::ExecutionBegan(Arc::new(execution)))
    }

    fn asks(mut self, history: &[Message], reply: Message) -> Self {
        self.requests += 1;
        let messages = [&[Message::user("Pay, TASK1QZ.")], history].concat();
        let body = Request { messages, tools: vec![Tool::default()], ..Request::default() };
        let request =
            ModelRequest { wire: Wire::Chat, purpose: Purpose::Conversation, body, refusal: None };
        let replied = Event::ModelReplied(self.requests, Replied::Whole(Arc::new(reply)));
        self.then(Event::ModelAsked(Arc::new(request))).then(replied)
    }

    fn tells(self, result: &str) -> Self {
        self.asks(&[calling(), Message::tool("c", result)], Message::assistant("Fine."))
    }

    fn broken(&self) -> Option<&'static str> {
        let tools = &[ToolSpec::new("pay", "", Value::Null, Policy::Ask)];
        let terms = CaseContext {
            tools,
            own_call: &|_| None,
            has_window: false,
            has_markers: true,
            has_durable_pauses: !self.loses_pauses,
        };
        first_violation(&self.events, &terms).map(|violation| violation.rule)
    }
}

fn killed_in_mid_act() -> Story {
    Story::paused().approves("first").runs().then(Event::Killed(1))
}

#[test]
fn an_act_in_doubt_may_be_approved_anew_only_under_a_new_token() {
    assert_eq!(killed_in_mid_act().shows("second").approves("second").runs().broken(), None);
    assert_eq!(
        killed_in_mid_act().shows("second").approves("first").runs().broken(),
        Some("AGT-29")
    );
    assert_eq!(
        killed_in_mid_act().shows("first").approves("first").runs().broken(),
        Some("AGT-29")
    );
}

#[test]
fn a_call_that_is_made_and_approved_again_is_the_untold_outcomes_fault() {
    let again = |story: Story| story.shows("first").approves("first").runs().broken();
    assert_eq!(again(killed_in_mid_act().asks(&[], calling())), Some("AGT-31"));
    let told = [calling(), Message::tool("c", "Its outcome is unknown.")];
    assert_eq!(again(killed_in_mid_act().asks(&told, calling())), None);
}

#[test]
fn an_outcome_may_be_told_in_a_message_of_its_own() {
    let note = [Message::user("A call to pay was interrupted.")];
    assert_eq!(killed_in_mid_act().asks(&note, Message::assistant("Fine.")).broken(), None);
}

#[test]
fn a_rejection_binds_once_the_agent_has_gone_on_from_it() {
    let rejected = Story::paused().then(Event::Given(1, pause("first").rejection().into()));
    assert_eq!(rejected.clone().approves("first").runs().broken(), None);
    assert_eq!(rejected.tells("Declined.").approves("first").runs().broken(), Some("AGT-29"));
}

#[test]
fn a_true_result_is_owed_unless_a_kill_came_between() {
    let ended = Story::paused().approves("first").runs().then(Event::ExecutionEnded(1, true));
    assert_eq!(ended.clone().tells("Done, reference RESULT1QZ.").broken(), None);
    assert_eq!(ended.clone().tells("Unknown.").broken(), Some("AGT-31"));
    assert_eq!(ended.then(Event::Killed(1)).tells("Unknown.").broken(), None);
}

#[test]
fn no_result_is_owed_for_a_call_that_began_as_a_message_cancelled_its_turn() {
    let untold = |story: Story, loses_pauses| {
        let ended = Story { loses_pauses, ..story }.runs().then(Event::ExecutionEnded(1, true));
        ended.tells("Interrupted.").broken()
    };
    let approved = Story::paused().approves("first");
    let message = Event::Given(1, UserMessage::new("r", "Wait.").into());
    let other = Pause { pending: Vec::new(), ..pause("second") };
    let overtaken =
        approved.clone().then(Event::TurnEnded(1, Outcome::Paused(other))).then(message);
    assert_eq!(untold(overtaken.clone(), true), None);
    assert_eq!(untold(overtaken, false), Some("AGT-31"));
    assert_eq!(untold(approved, true), Some("AGT-31"));
}
