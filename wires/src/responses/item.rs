//! The items of a model's turn, which are the same in a request and in a reply.

use serde_json::{Value, json};

use crate::conversation::{Call, Message, Tool, Wire};
use crate::json::{arguments, content, present, set, some_text, text};

/// Adds an item of the model's to its turn. Items of other kinds are only counted.
pub(super) fn decode_into(turn: &mut Message, item: &Value) {
    match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let (words, other_parts) = content(&item["content"]);
            if !turn.text.is_empty() && !words.is_empty() {
                turn.text.push('\n');
            }
            turn.text.push_str(&words);
            turn.other_parts += other_parts;
            turn.phase = some_text(&item["phase"]);
            turn.item_id = turn.item_id.take().or(some_text(&item["id"]));
        }
        "reasoning" => {
            let (full, summary) = (content(&item["content"]).0, content(&item["summary"]).0);
            let readable = if full.is_empty() { summary } else { full };
            let signature = some_text(&item["encrypted_content"]);
            turn.push_reasoning(readable, signature, (Wire::Responses, item.clone()));
        }
        "function_call" | "custom_tool_call" => {
            let input = arguments(present(&item["arguments"]).unwrap_or(&item["input"]));
            turn.calls.push(Call {
                omits_id: item["call_id"].is_null(),
                item_id: some_text(&item["id"]),
                namespace: some_text(&item["namespace"]),
                ..Call::new(text(&item["call_id"]), text(&item["name"]), input)
            });
        }
        _ => turn.other_parts += 1,
    }
}

pub(super) fn encode_text(message: &Message) -> Value {
    let part = json!({ "type": "output_text", "text": message.text, "annotations": [] });
    let mut item = json!({ "type": "message", "role": "assistant", "content": [part] });
    set(&mut item, "phase", message.phase.as_deref());
    item
}

/// Whether `call` is to a tool that takes free-form text.
pub(super) fn is_custom(call: &Call, tools: &[Tool]) -> bool {
    tools
        .iter()
        .any(|tool| tool.is_custom && tool.name == call.name && tool.namespace == call.namespace)
}

pub(super) fn encode_call(call: &Call, is_custom: bool) -> Value {
    let mut item = if is_custom {
        json!({ "type": "custom_tool_call", "name": call.name, "input": call.arguments })
    } else {
        json!({ "type": "function_call", "name": call.name, "arguments": call.arguments })
    };
    set(&mut item, "call_id", call.shown_id());
    set(&mut item, "namespace", call.namespace.as_deref());
    item
}
