//! Anthropic's messages.

mod block;
mod rules;
mod server;

pub(crate) struct Anthropic;
