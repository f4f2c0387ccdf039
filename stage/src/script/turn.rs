//! A scripted turn of the model.

use proofrail_wires::{Call, Encoded, Message, ProviderError, Reply};

use crate::call::ToolCall;
use crate::journal::ModelRequest;
use crate::world::Answer;

/// How much of a reply is sent when it is garbled.
const GARBLED_BYTES: usize = 18;

/// What the model answers to one request.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    text: String,
    reasoning: Option<String>,
    calls: Vec<ToolCall>,
    fault: Option<Fault>,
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

    pub(super) fn answer(self, number: usize, request: &ModelRequest) -> Answer {
        let ModelRequest { wire, body, .. } = request;
        let calls = self.calls.iter().enumerate().map(|(index, call)| {
            let id = call.id.clone().unwrap_or(format!("call_{number}_{index}"));
            Call::new(id, &call.name, &call.arguments)
        });
        let message = Message::assistant(self.text).with_calls(calls);
        let message = self.reasoning.into_iter().fold(message, Message::with_reasoning);
        let encoded = wire.encode_reply(body, &Reply::to(body, message.clone()), number);
        Answer::failure(match self.fault {
            None => return Answer { encoded, message: Some(message) },
            Some(Fault::Error(error)) => wire.encode_error(&error),
            Some(Fault::Overflow { window }) => {
                wire.encode_error(&wire.overflow(body.estimate_tokens().max(window + 1), window))
            }
            Some(Fault::Garbled) => {
                let start = encoded.chunks.concat().chars().take(GARBLED_BYTES).collect();
                Encoded { chunks: vec![start], ..encoded }
            }
        })
    }
}
