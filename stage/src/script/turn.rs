//! A scripted turn of the model.

use proofrail_wires::{Encoded, Message, ProviderError, Reply, Request};

use super::names::Names;
use crate::call::ToolCall;
use crate::journal::ModelRequest;
use crate::world::Answer;

/// How much of a reply is sent when it is garbled.
const GARBLED_BYTES: usize = 18;

/// What the model answers to one request.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    pub(super) text: String,
    reasoning: Option<String>,
    calls: Vec<ToolCall>,
    fault: Option<Fault>,
    pub(super) reported_tokens: Option<u64>,
}

#[derive(Debug, Clone)]
enum Fault {
    Error(ProviderError),
    Overflow { window: u64 },
    Garbled,
}

impl Turn {
    /// Text alone.
    pub fn saying(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// What the model says when it has nothing more to do.
    pub fn closing() -> Self {
        Self::saying("That is all.")
    }

    /// Calls alone.
    pub fn calling(calls: &[&ToolCall]) -> Self {
        Self { calls: calls.iter().copied().cloned().collect(), ..Self::default() }
    }

    /// Reasoning, and no text.
    pub fn reasoning(reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.to_owned()), ..Self::default() }
    }

    /// The provider's error.
    pub fn failing(error: ProviderError) -> Self {
        Self { fault: Some(Fault::Error(error)), ..Self::default() }
    }

    /// The provider's refusal of a prompt that is longer than `window` tokens.
    pub fn overflowing(window: u64) -> Self {
        Self { fault: Some(Fault::Overflow { window }), ..Self::default() }
    }

    /// A success whose body was cut short.
    pub fn garbled() -> Self {
        Self { fault: Some(Fault::Garbled), ..Self::default() }
    }

    /// The same turn, whose usage gives this as the prompt's size if it is not `None`.
    #[must_use]
    pub fn reporting(self, reported_tokens: Option<u64>) -> Self {
        Self { reported_tokens, ..self }
    }

    /// What it says in reply to the `number`th request.
    pub(super) fn message(&self, number: usize, request: &Request, names: &mut Names) -> Message {
        let calls = self.calls.iter().enumerate().map(|(index, call)| {
            let id = call.id.clone().unwrap_or(format!("call_{number}_{index}"));
            names.outgoing(call, id, request)
        });
        let message = Message::assistant(&self.text).with_calls(calls);
        self.reasoning.iter().fold(message, Message::with_reasoning)
    }

    pub(super) fn answer(self, number: usize, request: &ModelRequest, message: Message) -> Answer {
        let ModelRequest { wire, body, .. } = request;
        let mut reply = Reply::to(body, message.clone());
        if let (Some(usage), Some(tokens)) = (&mut reply.usage, self.reported_tokens) {
            usage.input = tokens;
        }
        let encoded = wire.encode_reply(body, &reply, number);
        Answer::failure(match self.fault {
            None => return Answer { encoded, message: Some(message) },
            Some(Fault::Error(error)) => wire.encode_error(&error),
            Some(Fault::Overflow { window }) => {
                wire.encode_error(&wire.overflow(body.estimate_tokens().max(window + 1), window))
            }
            Some(Fault::Garbled) => {
                // A stream that ends early is a fault of another kind.
                let plain =
                    wire.encode_reply(&Request { stream: false, ..body.clone() }, &reply, number);
                let start = plain.chunks.concat().chars().take(GARBLED_BYTES).collect();
                Encoded { chunks: vec![start], ..plain }
            }
        })
    }
}
