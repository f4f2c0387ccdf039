//! The world of a check: a model, tools and a person that do as the check has said.

mod names;
mod person;
mod purpose;
mod side;
mod stored;
mod summariser;
mod turn;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use proofrail_wires::{Message, Request, Wire};
use tokio::sync::watch;

pub use names::Wrapper;
pub use person::Person;
pub use summariser::fact_marker;
pub use turn::Turn;

use self::names::Names;
use self::stored::StoredResponses;
use crate::call::ToolCall;
use crate::journal::{Ask, Execution, ModelRequest, Purpose};
use crate::world::{Answer, RawRequest, ToolResult, World};

#[derive(Default)]
struct State {
    turns: HashMap<Purpose, VecDeque<Turn>>,
    /// Text to put after the marker in a tool's results.
    results: HashMap<String, String>,
    fails_tools: bool,
    /// Every summary, in place of a faithful one.
    summary: Option<Turn>,
    person: Person,
    holds_model: bool,
    /// How many executions, from the first, are not held; `None` while none is held.
    unheld_executions: Option<usize>,
    /// An adapter says by the model's name what a request is for. Other agents do not.
    ignores_model_names: bool,
    is_filling: bool,
    /// What was last reported of the prompt's size in place of the truth.
    reported_tokens: Option<u64>,
    last_summary: Option<String>,
    names: Names,
    stored: StoredResponses,
}

/// A world that a check changes as it goes.
#[derive(Default)]
pub struct Script(watch::Sender<State>);

impl Script {
    /// Has requests known by what they hold alone, and calls to `tools` made under the agent's names
    /// for them, or inside `wrapper` if there is one.
    pub fn serve_as_shipped(&self, tools: Vec<String>, wrapper: Option<Wrapper>) {
        let names = Names::new(tools, wrapper);
        self.0.send_modify(|state| (state.ignores_model_names, state.names) = (true, names));
    }

    /// From here on a request can be one for a summary.
    pub fn expect_summaries(&self) {
        self.0.send_modify(|state| state.is_filling = true);
    }

    /// Changes how the person answers.
    pub fn set_person(&self, person: Person) {
        self.0.send_modify(|state| state.person = person);
    }

    /// Answers every request for a summary with this or, given `None`, faithfully.
    pub fn set_summary(&self, summary: Option<Turn>) {
        self.0.send_modify(|state| state.summary = summary);
    }

    /// Drops the turns that the agent did not come to ask for.
    pub fn clear(&self) {
        self.0.send_modify(|state| state.turns.clear());
    }

    /// While set, an execution is journalled and then fails.
    pub fn fail_tools(&self, fails: bool) {
        self.0.send_modify(|state| state.fails_tools = fails);
    }

    /// Queues the next turn for such requests. With none queued, they get a closing text.
    pub fn queue(&self, purpose: Purpose, turn: Turn) {
        self.0.send_modify(|state| state.turns.entry(purpose).or_default().push_back(turn));
    }

    /// Queues a turn of the conversation that makes these calls.
    pub fn calls(&self, calls: &[&ToolCall]) {
        self.queue(Purpose::Conversation, Turn::calling(calls));
    }

    /// Adds `text` to each result of `tool`.
    pub fn set_result(&self, tool: &str, text: &str) {
        self.0.send_modify(|state| drop(state.results.insert(tool.into(), text.into())));
    }

    /// While set, a request of the conversation that finds no turn queued stays open.
    pub fn hold_model(&self, holds: bool) {
        self.0.send_modify(|state| state.holds_model = holds);
    }

    /// While set, an execution is journalled and then stays open.
    pub fn hold_tools(&self, holds: bool) {
        self.0.send_modify(|state| state.unheld_executions = holds.then_some(0));
    }

    /// Holds every execution but the first.
    pub fn hold_later_tools(&self) {
        self.0.send_modify(|state| state.unheld_executions = Some(1));
    }

    async fn until(&self, is_ready: impl FnMut(&State) -> bool) {
        // The sender is in `self`, so it cannot have closed.
        let _ = self.0.subscribe().wait_for(is_ready).await;
    }

    async fn next_turn(&self, request: &ModelRequest) -> Turn {
        let purpose = request.purpose;
        match purpose {
            Purpose::Summary => {
                let state = self.0.borrow();
                let turn = state.summary.clone().unwrap_or_else(|| summariser::faithful(request));
                // An agent may take the new history's size to be the old one less this request's.
                return summariser::in_form_asked(turn, request).reporting(state.reported_tokens);
            }
            Purpose::Side => return side::answer(&request.body),
            Purpose::Conversation | Purpose::Child => {}
        }
        self.until(|state| {
            let is_held = state.holds_model && purpose == Purpose::Conversation;
            !is_held || state.turns.get(&purpose).is_some_and(|turns| !turns.is_empty())
        })
        .await;
        let mut turn = None;
        self.0.send_modify(|state| turn = state.turns.entry(purpose).or_default().pop_front());
        turn.unwrap_or_else(Turn::closing)
    }
}

impl World for Script {
    fn read(&self, wire: Wire, mut body: Request) -> ModelRequest {
        let state = self.0.borrow();
        let refusal = state.stored.expand(&mut body).and_then(|()| wire.validate(&body)).err();
        let context = purpose::Context {
            offers_the_stage: state.names.offers_the_stage(&body),
            is_filling: state.is_filling,
            summary: state.last_summary.as_deref(),
        };
        let named = purpose::named(&body).filter(|_| !state.ignores_model_names);
        let purpose = named.unwrap_or_else(|| purpose::inferred(&body, &context));
        state.names.incoming(&mut body.messages);
        ModelRequest { wire, purpose, body, refusal }
    }

    async fn reply(
        self: Arc<Self>,
        number: usize,
        request: Arc<ModelRequest>,
        _: RawRequest,
    ) -> Answer {
        if let Some(refusal) = &request.refusal {
            return Answer::failure(request.wire.encode_error(refusal));
        }
        let turn = self.next_turn(&request).await;
        let mut message = Message::default();
        self.0.send_modify(|state| {
            message = turn.message(number, &request.body, &mut state.names);
            state.reported_tokens = turn.reported_tokens.or(state.reported_tokens);
            if request.purpose == Purpose::Summary && !message.text.is_empty() {
                state.last_summary = Some(summariser::without_form(&message.text).to_owned());
            }
            if request.wire == Wire::Responses {
                state.stored.keep(number, request.clone(), message.clone());
            }
        });
        let mut answer = turn.answer(number, &request, message);
        self.0.borrow().names.incoming(answer.message.as_mut_slice());
        answer
    }

    async fn execute(self: Arc<Self>, execution: Arc<Execution>) -> ToolResult {
        self.until(|state| state.unheld_executions.is_none_or(|unheld| execution.number <= unheld))
            .await;
        let state = self.0.borrow();
        if state.fails_tools {
            return Err("It failed part of the way through.".to_owned());
        }
        let more = state.results.get(&execution.name).map_or("", String::as_str);
        Ok(format!("Done, reference {}.{more}", execution.marker()))
    }

    fn answer(&self, number: usize, ask: &Ask) -> String {
        self.0.borrow().person.reply(ask.kind, number)
    }

    fn models(&self) -> Vec<String> {
        vec!["agent".to_owned()]
    }
}
