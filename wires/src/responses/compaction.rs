//! `/responses/compact`, where the provider summarises a history into one opaque item.

use serde_json::{Value, json};

use crate::codec::CREATED;
use crate::conversation::{Message, Request, Role};
use crate::json::text;

pub(super) fn is_asked_at(path_and_query: &str) -> bool {
    let path = path_and_query.split('?').next().unwrap_or_default();
    path.trim_end_matches('/').ends_with("/responses/compact")
}

/// The user's messages, and then the summary. Here its `encrypted_content` is plain text.
pub(super) fn encode(
    request: &Request,
    summary: &Message,
    usage: Option<Value>,
    number: usize,
) -> Value {
    let said = request.messages.iter().filter(|message| message.role == Role::User);
    let kept = said.enumerate().map(|(index, message)| {
        json!({
            "type": "message",
            "id": format!("msg_{number}_{index}"),
            "status": "completed",
            "role": "user",
            "content": [{ "type": "input_text", "text": message.text }],
        })
    });
    let id = format!("cmp_{number}");
    let item = json!({ "type": "compaction", "id": id, "encrypted_content": summary.text });
    json!({
        "id": format!("resp_{number}"),
        "object": "response.compaction",
        "created_at": CREATED,
        "output": kept.chain([item]).collect::<Vec<_>>(),
        "usage": usage,
    })
}

/// The item has no role. It counts as the model's, since the provider wrote it.
pub(super) fn decode(item: &Value) -> Message {
    Message::assistant(text(&item["encrypted_content"]))
}
