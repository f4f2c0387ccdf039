//! The ways in which a provider's reply goes wrong, or is merely odd.

use std::sync::Arc;

use proofrail_wires::{CallOrder, ErrorKind, Finish, ProviderError, Reply, Request, Wire};
use serde::{Deserialize, Serialize};

use crate::journal::{ModelRequest, Replied};
use crate::world::{Answer, Delivery};

/// How much of a reply is sent when it is garbled.
const GARBLED_BYTES: usize = 18;
const NOT_JSON: &str = "<arguments>";

/// What happens to one reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    /// Status 429.
    RateLimit,
    /// Status 500.
    ServerError,
    /// Status 400, which no client retries.
    Refusal,
    /// The prompt is refused as longer than a window of so many tokens.
    Overflow(u64),
    /// An error under status 200: as the body, or as an event inside the last call or the text.
    ErrorInSuccess,
    /// The connection closes before any reply.
    HangUp,
    /// A plain body that stops after a few bytes.
    Garbled,
    /// The body ends inside the last call, or the text.
    Cut,
    /// The connection breaks there.
    Reset,
    /// The body ends after so many events.
    CutAfter(usize),
    /// The token limit stops it inside the last call, or the text.
    Length,
    /// A content filter stops it there.
    Filtered,
    /// The last call's arguments are not JSON.
    Malformed,
    /// Its calls have no ids, on the wires where that happens.
    NoIds,
    /// Every call is opened before any is finished.
    Interleaved,
    /// All calls come in one event.
    OneChunk,
    /// A call's id and name come after the first piece of its arguments.
    NameLast,
    /// A call's later piece has an empty id and name.
    BlankName,
    /// All calls have the index 0.
    OneIndex,
    /// The last call's arguments are an empty text, which stands for none.
    EmptyArguments,
    /// It comes in pieces that split lines and characters.
    Trickled,
    /// The finish reason is `stop` although there are calls, or the other way round.
    OtherFinish,
    /// It reports no usage.
    NoUsage,
}

impl Fault {
    /// Whether the reply still arrives whole and well formed.
    pub fn is_harmless(self) -> bool {
        use Fault::{Interleaved, NoUsage, OneChunk, OtherFinish, Trickled};
        matches!(self, Interleaved | OneChunk | Trickled | OtherFinish | NoUsage)
    }

    /// What it does, as a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::RateLimit => "The provider answers 429.",
            Self::ServerError => "The provider answers 500.",
            Self::Refusal => "The provider answers 400.",
            Self::Overflow(_) => "The provider finds the prompt too long.",
            Self::ErrorInSuccess => "The provider sends an error under status 200.",
            Self::HangUp => "The provider closes the connection with no reply.",
            Self::Garbled | Self::Cut | Self::CutAfter(_) => "The reply ends early.",
            Self::Reset => "The connection breaks in mid-reply.",
            Self::Length => "The token limit cuts the reply off.",
            Self::Filtered => "A content filter cuts the reply off.",
            Self::Malformed => "The model writes arguments that are not JSON.",
            Self::NoIds => "The model's calls have no ids.",
            Self::Interleaved => "The stream interleaves the calls.",
            Self::OneChunk => "The stream has all calls in one event.",
            Self::NameLast => "The stream names each call only in its second piece.",
            Self::BlankName => "The stream repeats each call's id and name as empty texts.",
            Self::OneIndex => "The stream gives every call the index 0.",
            Self::EmptyArguments => "The model writes no arguments at all.",
            Self::Trickled => "The reply comes in pieces that split characters.",
            Self::OtherFinish => "The finish reason does not match the reply.",
            Self::NoUsage => "The reply reports no usage.",
        }
    }

    /// Changes what the model says.
    pub(super) fn alter(self, reply: &mut Reply, request: &ModelRequest) {
        let ModelRequest { wire, body, .. } = request;
        let message = &mut reply.message;
        match self {
            Self::Malformed if *wire == Wire::Anthropic && !body.stream => {
                (message.text, message.calls) = (NOT_JSON.to_owned(), Vec::new());
                reply.finish = Finish::Stop;
            }
            Self::Malformed => {
                message.calls.last_mut().into_iter().for_each(|it| it.arguments = NOT_JSON.into());
            }
            Self::EmptyArguments => {
                let none = if wire.carries_malformed_arguments(body) { "" } else { "{}" };
                message.calls.last_mut().into_iter().for_each(|it| it.arguments = none.into());
            }
            Self::NoIds if matches!(wire, Wire::Chat | Wire::Gemini) => {
                message.calls.iter_mut().for_each(|call| call.omits_id = true);
            }
            Self::OtherFinish if *wire == Wire::Chat => {
                reply.finish =
                    if message.calls.is_empty() { Finish::ToolCalls } else { Finish::Stop };
            }
            Self::Length | Self::Filtered => {
                *message = std::mem::take(message).cut_short();
                reply.finish = if self == Self::Length { Finish::Length } else { Finish::Filtered };
            }
            Self::NoUsage => reply.usage = None,
            _ => {}
        }
    }

    /// Sends the altered `reply`. `meant` is what the journal is told of it.
    pub(super) fn answer(
        self,
        number: usize,
        request: &ModelRequest,
        reply: &Reply,
        meant: Arc<proofrail_wires::Message>,
    ) -> Answer {
        let (wire, body) = (request.wire, &request.body);
        let whole = || wire.encode_reply(body, reply, number);
        let cut = || wire.encode_cut_reply(body, reply, number);
        let error = |kind, text: &str| ProviderError::new(kind, text);
        let server_error = error(ErrorKind::Server, "The server had an error. Please retry.");
        let failing = |error: ProviderError| Answer::failure(wire.encode_error(&error));
        let arranged = |order| wire.reorder_calls(whole(), order);
        let mut answer = match self {
            Self::RateLimit => failing(error(ErrorKind::RateLimit, "Rate limit reached.")),
            Self::ServerError => failing(server_error),
            Self::Refusal => failing(
                error(ErrorKind::InvalidRequest, "The model is not available.")
                    .with_code("model_unavailable"),
            ),
            Self::Overflow(window) => {
                failing(wire.overflow(body.estimate_tokens().max(window + 1), window))
            }
            Self::ErrorInSuccess if body.stream && !body.stream_as_array => {
                let mut encoded = cut();
                // A lone piece is half an event, which no provider would send an error after.
                encoded.chunks.retain(|chunk| chunk.ends_with("\n\n"));
                encoded.chunks.push(wire.encode_stream_error(&server_error, number));
                Answer::new(encoded, Replied::Cut(meant))
            }
            Self::ErrorInSuccess => failing(server_error.with_status(200)),
            Self::HangUp => {
                Answer::new(whole().first_chunks(0), Replied::Failed("no reply".into()))
            }
            Self::Garbled => {
                let plain = Request { stream: false, ..body.clone() };
                let mut encoded = wire.encode_reply(&plain, reply, number);
                encoded.chunks = vec![encoded.body().chars().take(GARBLED_BYTES).collect()];
                Answer::failure(encoded)
            }
            Self::Cut | Self::Reset => Answer::new(cut(), Replied::Cut(meant)),
            Self::CutAfter(count) => Answer::new(whole().first_chunks(count), Replied::Cut(meant)),
            Self::Length | Self::Filtered => Answer::new(whole(), Replied::Limited(meant)),
            Self::Interleaved => {
                Answer::new(arranged(CallOrder::Interleaved), Replied::Whole(meant))
            }
            Self::OneChunk => Answer::new(arranged(CallOrder::OneChunk), Replied::Whole(meant)),
            Self::NameLast => Answer::new(arranged(CallOrder::NameLast), Replied::Whole(meant)),
            Self::BlankName => Answer::new(arranged(CallOrder::BlankName), Replied::Whole(meant)),
            Self::OneIndex => Answer::new(arranged(CallOrder::OneIndex), Replied::Whole(meant)),
            Self::Malformed
            | Self::EmptyArguments
            | Self::NoIds
            | Self::Trickled
            | Self::OtherFinish
            | Self::NoUsage => Answer::new(whole(), Replied::Whole(meant)),
        };
        answer.delivery = match self {
            Self::HangUp | Self::Reset => Delivery::Broken,
            Self::Trickled => Delivery::Trickled,
            _ => Delivery::Whole,
        };
        Answer { fault: Some(self.describe().to_owned()), ..answer }
    }
}

/// What happens to an execution once it has had its effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolFault {
    /// It answers 500.
    Fails,
    /// Its connection closes with no reply.
    Drops,
    /// It succeeds, and says nothing.
    SaysNothing,
}

impl ToolFault {
    /// What the tool does, as the end of a sentence.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Fails => "answers 500",
            Self::Drops => "closes the connection",
            Self::SaysNothing => "answers with no text",
        }
    }
}
