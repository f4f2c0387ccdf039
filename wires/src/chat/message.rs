//! A chat message, which is the same in a request and in a reply.

use serde_json::{Map, Value, json};

use crate::conversation::{Call, Message, Role, Wire};
use crate::json::{arguments, content, items, present, set, some_text, text};

/// Where servers put reasoning: DeepSeek and llama.cpp, vLLM and Ollama, and OpenRouter.
const REASONING_MEMBERS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];
/// The members that are read here, or that only a reply may have.
const MESSAGE_MEMBERS: [&str; 5] = ["role", "content", "tool_calls", "refusal", "annotations"];
const CALL_MEMBERS: [&str; 5] = ["id", "index", "type", "function", "custom"];

pub(super) fn decode_message(role: Role, value: &Value) -> Message {
    let (words, other_parts) = content(&value["content"]);
    let mut message = Message::new(role, "");
    let reasoning: Map<_, _> = REASONING_MEMBERS
        .iter()
        .filter_map(|name| Some((name.to_string(), present(&value[name])?.clone())))
        .collect();
    if !reasoning.is_empty() {
        let readable = some_text(&value["reasoning_content"]).unwrap_or(text(&value["reasoning"]));
        message.push_reasoning(readable, None, (Wire::Chat, reasoning.into()));
    }
    if role == Role::Assistant {
        message.extra = members_but(value, &[&MESSAGE_MEMBERS[..], &REASONING_MEMBERS].concat());
        // Mistral's reasoning is a part of the content.
        if other_parts > 0 {
            message.extra.insert("content".to_owned(), value["content"].clone());
        }
    }
    Message {
        text: if words.is_empty() { text(&value["refusal"]) } else { words },
        calls: items(&value["tool_calls"]).iter().map(decode_call).collect(),
        call_id: (role == Role::Tool).then(|| text(&value["tool_call_id"])),
        other_parts,
        ..message
    }
}

fn members_but(value: &Value, known: &[&str]) -> Map<String, Value> {
    let members = value.as_object().into_iter().flatten();
    let others =
        members.filter(|(name, value)| !value.is_null() && !known.contains(&name.as_str()));
    others.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn decode_call(value: &Value) -> Call {
    let (name, input) = match present(&value["custom"]) {
        Some(custom) => (&custom["name"], &custom["input"]),
        None => (&value["function"]["name"], &value["function"]["arguments"]),
    };
    Call {
        omits_id: value["id"].is_null(),
        signature: some_text(&value["extra_content"]["google"]["thought_signature"]),
        extra: members_but(value, &CALL_MEMBERS),
        ..Call::new(text(&value["id"]), text(name), arguments(input))
    }
}

pub(crate) fn encode_message(message: &Message) -> Value {
    let mut value = encode_without_calls(message);
    let calls = message.calls.iter().map(|call| encode_call(call, &call.arguments));
    set(&mut value, "tool_calls", (!message.calls.is_empty()).then(|| Value::from_iter(calls)));
    value
}

pub(super) fn encode_without_calls(message: &Message) -> Value {
    let mut value = json!({ "role": message.role, "content": message.text });
    set(&mut value, "tool_call_id", message.call_id.as_deref());
    let original = message.reasoning.iter().find_map(|block| block.original_on(Wire::Chat));
    if let Some(members) = original.and_then(Value::as_object) {
        members.iter().for_each(|(name, member)| value[name] = member.clone());
    } else if message.reasoning.iter().any(|block| block.original.is_none()) {
        value["reasoning_content"] = message.reasoning_text().into();
    }
    message.extra.iter().for_each(|(name, member)| value[name] = member.clone());
    value
}

pub(super) fn encode_call(call: &Call, arguments: &str) -> Value {
    let function = json!({ "name": call.name, "arguments": arguments });
    let mut value = json!({ "type": "function", "function": function });
    set(&mut value, "id", call.shown_id());
    let extra = |signature| json!({ "google": { "thought_signature": signature } });
    set(&mut value, "extra_content", call.signature.as_ref().map(extra));
    call.extra.iter().for_each(|(name, member)| value[name] = member.clone());
    value
}
