//! The list of models. Every SDK asks for it at `/v1/models`, so one body has each provider's members.

use serde_json::{Value, json};

use crate::codec::CREATED;

pub(crate) fn encode(names: &[&str]) -> Value {
    let openai_and_anthropic = |name| {
        json!({
            "id": name,
            "object": "model",
            "created": CREATED,
            "owned_by": "system",
            "type": "model",
            "display_name": name,
            "created_at": "2023-11-14T22:13:20Z",
            "lifecycle": "active",
        })
    };
    let gemini = |name| {
        json!({
            "name": format!("models/{name}"),
            "displayName": name,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
        })
    };
    json!({
        "object": "list",
        "data": Value::from_iter(names.iter().map(openai_and_anthropic)),
        "has_more": false,
        "models": Value::from_iter(names.iter().map(gemini)),
    })
}
