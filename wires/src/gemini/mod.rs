//! Google's `generateContent`.

mod client;
mod part;
mod rules;
mod server;

pub(crate) use rules::requires_signatures;

pub(crate) struct Gemini;
