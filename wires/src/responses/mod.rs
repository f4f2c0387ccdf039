//! OpenAI's Responses.

mod client;
mod compaction;
mod item;
mod server;
mod stream;

pub(crate) struct Responses;
