//! Response bodies: plain JSON and server-sent events.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

/// An HTTP response.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Encoded {
    /// The HTTP status.
    pub status: u16,
    /// The value of `Content-Type`.
    pub content_type: &'static str,
    /// The body: one chunk for each event of a stream, or one in all.
    pub chunks: Vec<String>,
}

impl Encoded {
    /// The whole body.
    pub fn body(&self) -> String {
        self.chunks.concat()
    }

    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/json", chunks: vec![body.to_string()] }
    }

    pub(crate) fn stream(chunks: impl IntoIterator<Item = String>) -> Self {
        Self { status: 200, content_type: "text/event-stream", chunks: Vec::from_iter(chunks) }
    }
}

/// An event with no name.
pub(crate) fn data(data: impl Display) -> String {
    format!("data: {data}\n\n")
}

/// An event that is named after its `type`.
pub(crate) fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}

/// Text in two pieces, since a client must cope with any split.
pub(crate) fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

/// The data of each event of a stream. The last need not be terminated.
pub fn payloads(body: &str) -> Vec<String> {
    let lines: Vec<_> = body.lines().collect();
    let payload = |event: &[&str]| {
        let data: Vec<_> = event.iter().filter_map(|line| line.strip_prefix("data:")).collect();
        data.join("\n").trim().to_owned()
    };
    lines.split(|line| line.is_empty()).map(payload).filter(|data| !data.is_empty()).collect()
}
