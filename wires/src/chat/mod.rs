//! OpenAI's chat completions.

mod client;
mod message;
mod server;

pub(crate) use message::encode_message;

pub(crate) struct Chat;
