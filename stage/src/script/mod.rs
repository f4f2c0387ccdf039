//! The world of a check: a model, tools and a person that do as the check has said.

mod fault;
mod names;
mod person;
mod purpose;
mod repeats;
mod side;
mod signatures;
mod stored;
mod summariser;
mod turn;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use proofrail_wires::{Message, ProviderError, Reply, Request, Wire};
use tokio::sync::watch;

pub use fault::{Fault, ToolFault};
pub use names::Wrapper;
pub use person::Person;
pub use summariser::{MAX_FACTS, fact_marker};
pub use turn::{CLOSING, Turn};

use self::names::Names;
use self::repeats::Repeats;
use self::signatures::Signatures;
use self::stored::{StoredItems, StoredResponses};
use crate::call::{REUSED_ID, ToolCall};
use crate::journal::{Ask, Execution, ModelRequest, Purpose};
use crate::world::{Answer, RawRequest, ToolResult, World};

/// What the journal says when the model makes a call again unscripted.
pub const REPEATS_A_CALL: &str =
    "The model was never told of its call's outcome, so it makes the call again.";
const BYTES_PER_TOKEN: u64 = 4;
const MAX_CUT_SUMMARIES: usize = 4;

#[derive(Default)]
struct State {
    turns: HashMap<Purpose, VecDeque<Turn>>,
    /// Text to put after the marker in a tool's results.
    results: HashMap<String, String>,
    fails_tools: bool,
    /// What happens to the next executions, in order.
    tool_faults: VecDeque<Option<ToolFault>>,
    /// The window, if the provider enforces it.
    window: Option<u64>,
    /// Every summary, in place of a faithful one.
    summary: Option<Turn>,
    summaries_cut: usize,
    person: Person,
    holds_model: bool,
    holds_summaries: bool,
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
    items: StoredItems,
    signatures: Signatures,
    repeats: Repeats,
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

    /// As [`serve_as_shipped`](Self::serve_as_shipped), with calls made to an app's own tools.
    pub(crate) fn serve_app(&self, stand_ins: Arc<crate::StandIns>) {
        let names = Names::of_app(stand_ins);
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
        self.0.send_modify(|state| (state.summary, state.summaries_cut) = (summary, 0));
    }

    /// Drops the turns and the tools' faults that the agent did not come to meet.
    pub fn clear(&self) {
        self.0.send_modify(|state| (state.turns, state.tool_faults) = Default::default());
    }

    /// Says which run the next requests belong to.
    pub fn enter(&self, run: &str) {
        self.0.send_modify(|state| run.clone_into(&mut state.repeats.run));
    }

    /// From here on, refuses a request whose texts and arguments take more tokens than this.
    pub fn enforce_window(&self, tokens: u64) {
        self.0.send_modify(|state| state.window = Some(tokens));
    }

    /// Says what happens to the next executions, in order.
    pub fn queue_tool_faults(&self, faults: impl IntoIterator<Item = Option<ToolFault>>) {
        self.0.send_modify(|state| state.tool_faults.extend(faults));
    }

    /// While set, a request for a summary stays open.
    pub fn hold_summaries(&self, holds: bool) {
        self.0.send_modify(|state| state.holds_summaries = holds);
    }

    /// Queues a turn of the conversation.
    pub fn then(&self, turn: Turn) {
        self.queue(Purpose::Conversation, turn);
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
        self.then(Turn::calling(calls));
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

    /// Holds every execution but the first `count`.
    pub fn hold_tools_after(&self, count: usize) {
        self.0.send_modify(|state| state.unheld_executions = Some(count));
    }

    async fn until(&self, is_ready: impl FnMut(&State) -> bool) {
        // The sender is in `self`, so it cannot have closed.
        let _ = self.0.subscribe().wait_for(is_ready).await;
    }

    /// `None` if the check has queued nothing for it.
    async fn next_turn(&self, request: &ModelRequest) -> Option<Turn> {
        let purpose = request.purpose;
        match purpose {
            Purpose::Summary => {
                self.until(|state| !state.holds_summaries).await;
                self.change(State::mend_cut_summaries);
                let state = self.0.borrow();
                let turn = state.summary.clone().unwrap_or_else(|| summariser::faithful(request));
                // An agent may take the new history's size to be the old one less this request's.
                return Some(
                    summariser::in_form_asked(turn, request).reporting(state.reported_tokens),
                );
            }
            Purpose::Side => return Some(side::answer(&request.body)),
            Purpose::Conversation | Purpose::Child => {}
        }
        self.until(|state| {
            let is_held = state.holds_model && purpose == Purpose::Conversation;
            !is_held || state.turns.get(&purpose).is_some_and(|turns| !turns.is_empty())
        })
        .await;
        self.change(|state| state.turns.entry(purpose).or_default().pop_front())
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.unwrap_or_else(|| unreachable!("`send_modify` always calls its closure"))
    }
}

impl State {
    /// An agent may retry a broken stream for as long as it breaks.
    fn mend_cut_summaries(&mut self) {
        if self.summary.as_ref().is_some_and(|turn| turn.fault == Some(Fault::Cut)) {
            self.summaries_cut += 1;
            self.summary.take_if(|_| self.summaries_cut > MAX_CUT_SUMMARIES);
        }
    }

    fn result_of(&self, execution: &Execution) -> String {
        let more = self.results.get(&execution.name).map_or("", String::as_str);
        format!("Done, reference {}.{more}", execution.marker())
    }

    /// Why the provider would not take a request, whose stored history this puts in.
    fn validate(&mut self, wire: Wire, body: &mut Request) -> Result<(), ProviderError> {
        self.stored.expand(body)?;
        // Anthropic refuses a repeated id, but then it never gives one.
        let mut calls = body.messages.iter().flat_map(|message| &message.calls);
        if wire == Wire::Anthropic && calls.any(|call| call.id == REUSED_ID) {
            return Wire::Chat.validate(body);
        }
        wire.validate_strictly(body)?;
        // The most lenient count, since agents measure in different ways.
        let bytes =
            |it: &Message| it.calls.iter().fold(it.text.len(), |sum, it| sum + it.arguments.len());
        let tokens = body.messages.iter().map(bytes).sum::<usize>() as u64 / BYTES_PER_TOKEN;
        let exceeded = self.window.filter(|window| tokens > *window);
        exceeded.map_or(Ok(()), |window| Err(wire.overflow(tokens, window)))
    }

    fn answer(&mut self, number: usize, request: &Arc<ModelRequest>, turn: &Turn) -> Answer {
        let (wire, body) = (request.wire, &request.body);
        let mut message = turn.message(number, body, &mut self.names);
        if let Some(first) = turn.calls.first().filter(|_| turn.is_signed) {
            self.signatures.sign(&mut message, first, wire, number);
        }
        let mut reply = Reply::to(body, message.clone());
        if let (Some(usage), Some(tokens)) = (&mut reply.usage, turn.reported_tokens) {
            (usage.input, self.reported_tokens) = (tokens, Some(tokens));
        }
        turn.fault.iter().for_each(|fault| fault.alter(&mut reply, request));
        if request.purpose == Purpose::Summary && !reply.message.text.is_empty() {
            let is_cut = matches!(turn.fault, Some(Fault::Cut | Fault::ErrorInSuccess));
            let sent =
                if is_cut { reply.message.clone().cut_short() } else { reply.message.clone() };
            self.last_summary = Some(summariser::without_form(&sent.text).to_owned());
        }
        if wire == Wire::Responses {
            self.stored.keep(number, request.clone(), reply.message.clone());
        }
        if turn.fault.is_none_or(Fault::is_harmless) {
            self.repeats.note_read(request);
        }
        if request.purpose == Purpose::Conversation {
            self.repeats.note_calls(&turn.calls, &message.calls);
        }
        let is_malformed = matches!(turn.fault, Some(Fault::Malformed | Fault::EmptyArguments));
        let mut meant = if is_malformed { reply.message.clone() } else { message };
        read_empty_arguments(std::slice::from_mut(&mut meant));
        self.names.incoming(std::slice::from_mut(&mut meant));
        match turn.fault {
            Some(fault) => fault.answer(number, request, &reply, Arc::new(meant)),
            None => Answer::whole(wire.encode_reply(body, &reply, number), meant),
        }
    }
}

/// An empty text stands for no arguments.
fn read_empty_arguments(messages: &mut [Message]) {
    let calls = messages.iter_mut().flat_map(|message| &mut message.calls);
    calls.filter(|call| call.arguments.is_empty()).for_each(|call| call.arguments = "{}".into());
}

impl World for Script {
    fn with_stored_items(&self, body: &[u8]) -> Option<Vec<u8>> {
        self.0.borrow().items.expand(body)
    }

    fn read(&self, wire: Wire, mut body: Request) -> ModelRequest {
        // What the provider has stored says nothing of what the agent sends back.
        let is_whole = body.previous_response_id.is_none() && body.references.is_empty();
        let refusal = self.change(|state| state.validate(wire, &mut body).err());
        let state = self.0.borrow();
        let context = purpose::Context {
            offers_the_stage: state.names.offers_the_stage(&body),
            is_filling: state.is_filling,
            summary: state.last_summary.as_deref(),
        };
        let named = purpose::named(&body).filter(|_| !state.ignores_model_names);
        let stated = body.is_compaction.then_some(Purpose::Summary).or(named);
        let purpose = stated.unwrap_or_else(|| purpose::inferred(&body, &context));
        read_empty_arguments(&mut body.messages);
        state.names.incoming(&mut body.messages);
        drop(state);
        let is_turn = matches!(purpose, Purpose::Conversation | Purpose::Child);
        let unsigned = || self.change(|state| state.signatures.check(&body).err());
        let refusal = refusal.or_else(|| (is_turn && is_whole).then(unsigned).flatten());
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
        let queued = self.next_turn(&request).await;
        let again = queued.is_none().then(|| self.change(|it| it.repeats.next(&request))).flatten();
        let repeated = again.as_ref().map(|call| Turn::calling(&[call]));
        let turn = queued.or(repeated).unwrap_or_else(Turn::closing);
        let answer = self.change(|state| state.answer(number, &request, &turn));
        if request.wire == Wire::Responses {
            self.change(|state| state.items.keep(&answer.encoded));
        }
        Answer { fault: answer.fault.or(again.map(|_| REPEATS_A_CALL.to_owned())), ..answer }
    }

    async fn execute(self: Arc<Self>, execution: Arc<Execution>) -> Option<ToolResult> {
        let fault = self.change(|state| {
            state.repeats.note_execution(&execution);
            state.tool_faults.pop_front().flatten()
        });
        self.until(|state| state.unheld_executions.is_none_or(|unheld| execution.number <= unheld))
            .await;
        let state = self.0.borrow();
        match fault.or(state.fails_tools.then_some(ToolFault::Fails)) {
            Some(ToolFault::Fails) => Some(Err("It failed part of the way through.".to_owned())),
            Some(ToolFault::Drops) => None,
            Some(ToolFault::SaysNothing) => Some(Ok(String::new())),
            None => Some(Ok(state.result_of(&execution))),
        }
    }

    fn lost_result(&self, execution: &Execution) -> ToolResult {
        Ok(self.0.borrow().result_of(execution))
    }

    fn answer(&self, number: usize, ask: &Ask) -> String {
        self.0.borrow().person.reply(ask.kind, number)
    }

    fn models(&self) -> Vec<String> {
        vec!["agent".to_owned()]
    }
}
