//! What a browser's tab holds of a conversation, and what a protocol does with that.

use std::hash::{BuildHasher, RandomState};

use serde_json::Value;

use crate::call::ToolCall;
use crate::stand_ins::StandIns;

/// A conversation as one tab has it.
#[derive(Debug, Clone)]
pub(super) struct Page {
    /// The thread's or the chat's id.
    pub id: String,
    /// In the protocol's own form.
    pub messages: Vec<Value>,
    /// AG-UI's shared state.
    pub state: Value,
    /// What the user is asked to decide.
    pub questions: Vec<Question>,
}

/// One call that the user is asked to decide.
#[derive(Debug, Clone)]
pub(super) struct Question {
    /// What a decision names. It differs from `id` only where one interrupt is for several calls.
    pub key: String,
    /// The interrupt's or the approval's id.
    pub id: String,
    /// The id under which the stream showed the call.
    pub call_id: Option<String>,
    /// In the stage's terms, if it stands for a scripted call.
    pub call: ToolCall,
    /// Whether an answer has room for the user's words.
    pub takes_note: bool,
}

/// What the user says to the question of this id.
#[derive(Debug, Clone)]
pub(super) struct Answer {
    pub id: String,
    /// `None` withdraws the question.
    pub approved: Option<bool>,
    pub note: Option<String>,
}

/// The client of one protocol.
pub(super) trait Protocol: Send + Sync {
    /// The message in which the user says `text`.
    fn user_message(&self, id: &str, text: &str) -> Value;

    /// Whether the client withdraws open questions before it sends a message.
    fn withdraws_questions(&self) -> bool;

    /// The body of a request that sends the page with these answers, which may change the page.
    fn request(&self, page: &mut Page, answers: &[Answer]) -> Value;

    /// Applies a reply's events to the page, and gives its last text or its error. A reply that was
    /// cut gives the error `cut`, unless its own end had come.
    fn read(
        &self,
        page: &mut Page,
        events: &[Value],
        cut: Option<&str>,
        stand_ins: &StandIns,
    ) -> Result<String, String>;
}

impl Question {
    /// Stands for the tool's name where a question does not say which call it is about.
    pub(super) const UNNAMED: &str = "an interrupt";
}

impl Page {
    pub(super) fn new() -> Self {
        let state = Value::Object(serde_json::Map::new());
        Self { id: new_id(), messages: Vec::new(), state, questions: Vec::new() }
    }

    /// Takes in what `earlier` got for its last message, if a later message was sent before that came.
    pub(super) fn add_answer_of(&mut self, earlier: &Self) {
        let is_users = |message: &Value| message["role"] == "user";
        let Some(last) = earlier.messages.iter().rposition(is_users) else { return };
        let place = self.messages.iter().position(|it| it["id"] == earlier.messages[last]["id"]);
        let next = place.map(|place| place + 1);
        if let Some(next) = next.filter(|next| self.messages.get(*next).is_some_and(is_users)) {
            self.messages.splice(next..next, earlier.messages[last + 1..].iter().cloned());
        }
    }
}

/// A version 4 UUID, which every store takes for an id.
pub(crate) fn new_id() -> String {
    let random = RandomState::new();
    let hex = format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// A member that should be a text.
pub(super) fn text<'a>(value: &'a Value, member: &str) -> &'a str {
    value[member].as_str().unwrap_or_default()
}

/// Sets a member of `target`, unless that is no object.
pub(super) fn set(target: &mut Value, member: &str, value: impl Into<Value>) {
    if let Some(members) = target.as_object_mut() {
        members.insert(member.to_owned(), value.into());
    }
}

/// Copies those of `members` that `source` has.
pub(super) fn copy(target: &mut Value, source: &Value, members: &[&str]) {
    for member in members.iter().filter(|member| !source[member].is_null()) {
        set(target, member, source[member].clone());
    }
}

/// Adds `more` to the end of a member that is a text.
pub(super) fn append(target: &mut Value, member: &str, more: &str) {
    match target.get_mut(member) {
        Some(Value::String(text)) => text.push_str(more),
        _ => set(target, member, more),
    }
}
