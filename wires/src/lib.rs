//! One typed conversation, and a codec for each model provider's wire format. No I/O.
//!
//! A server finds the [`Route`] of a request, then calls [`Wire::decode_request`],
//! [`Wire::validate`] and [`Wire::encode_reply`] or [`Wire::encode_error`].
//!
//! ```
//! use proofrail_wires::{Message, Reply, Route, Wire};
//!
//! let path = "/v1/messages";
//! assert_eq!(Route::of("POST", path), Some(Route::Generate(Wire::Anthropic)));
//! let body = br#"{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}"#;
//! let request = Wire::Anthropic.decode_request(path, body)?;
//! Wire::Anthropic.validate(&request)?;
//! let reply = Reply::to(&request, Message::assistant("Hello"));
//! assert_eq!(Wire::Anthropic.encode_reply(&request, &reply, 1).status, 200);
//! # Ok::<(), proofrail_wires::ProviderError>(())
//! ```

mod anthropic;
mod chat;
mod codec;
mod conversation;
mod error;
mod gemini;
mod json;
mod openai;
mod pairing;
mod responses;
mod route;
mod sse;
mod wire;

pub use conversation::{Call, Finish, Message, Reasoning, Reply, Request, Role, Tool, Usage, Wire};
pub use error::{ErrorKind, ProviderError};
pub use route::Route;
pub use sse::Encoded;
pub use wire::UnknownWire;
