//! Anthropic's messages.

mod block;
mod client;
mod rules;
mod server;

pub(crate) struct Anthropic;
