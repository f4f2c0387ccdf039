//! Google's `generateContent`.

mod part;
mod rules;
mod server;

pub(crate) struct Gemini;
