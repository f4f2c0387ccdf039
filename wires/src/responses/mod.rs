//! OpenAI's Responses.

mod item;
mod server;
mod stream;

pub(crate) struct Responses;
