//! The parts of a model's turn, which are the same in a request and in a reply.

use serde_json::{Value, json};

use crate::conversation::{Call, Message, Part, Wire};
use crate::json::{arguments, present, set, some_text, text};

/// A member by its camel-case name or its snake-case one, since the API takes both.
pub(super) fn member<'a>(value: &'a Value, name: &str) -> &'a Value {
    present(&value[name]).unwrap_or_else(|| {
        let snake = |letter: char| {
            letter.is_ascii_uppercase().then_some('_').into_iter().chain(letter.to_lowercase())
        };
        &value[name.chars().flat_map(snake).collect::<String>()]
    })
}

/// Adds a part of the model's to its turn. A call with no id gets `{id_prefix}_{index}`.
pub(super) fn decode_into(turn: &mut Message, part: &Value, id_prefix: &str) {
    let signature = some_text(member(part, "thoughtSignature"));
    if let Some(call) = present(member(part, "functionCall")) {
        let given = some_text(&call["id"]);
        let id = given.clone().unwrap_or(format!("{id_prefix}_{}", turn.calls.len()));
        let call = Call::new(id, text(&call["name"]), arguments(&call["args"]));
        turn.calls.push(Call { omits_id: given.is_none(), signature, ..call });
    } else if part["thought"] == true {
        turn.push_reasoning(text(&part["text"]), signature, (Wire::Gemini, part.clone()));
    } else if part["text"].is_string() || signature.is_some() {
        turn.text.push_str(&text(&part["text"]));
        turn.signature = signature.or(turn.signature.take());
    } else {
        turn.other_parts += 1;
    }
}

/// The parts of a model's turn. There is always one.
pub(super) fn encode(message: &Message) -> Vec<Value> {
    let mut parts = message.parts();
    if parts.is_empty() || (message.text.is_empty() && message.signature.is_some()) {
        parts.push(Part::Text(""));
    }
    let encode = |part| {
        let (mut value, signature) = match part {
            Part::Text(text) => (json!({ "text": text }), &message.signature),
            Part::Reasoning(block) => match block.original_on(Wire::Gemini) {
                Some(original) => return original.clone(),
                None => (json!({ "text": block.text, "thought": true }), &block.signature),
            },
            Part::Call(call) => {
                let args = call.arguments_object().unwrap_or(json!({}));
                let mut function = json!({ "name": call.name, "args": args });
                set(&mut function, "id", call.shown_id());
                (json!({ "functionCall": function }), &call.signature)
            }
        };
        set(&mut value, "thoughtSignature", signature.as_deref());
        value
    };
    parts.into_iter().map(encode).collect()
}
