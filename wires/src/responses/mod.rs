//! OpenAI's Responses.

mod client;
mod item;
mod server;
mod stream;

pub(crate) struct Responses;
