//! A finished response as the events that would have built it.

use serde_json::{Value, json};

use crate::json::{items, set, text};
use crate::sse::{self, Encoded};

pub(super) fn encode(response: &Value) -> Encoded {
    let mut begun = response.clone();
    begun["status"] = "in_progress".into();
    begun["output"] = json!([]);
    begun["usage"] = Value::Null;
    begun["incomplete_details"] = Value::Null;
    let mut events = vec![
        json!({ "type": "response.created", "response": begun }),
        json!({ "type": "response.in_progress", "response": begun }),
    ];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let (empty, mut filling) = split(item);
        filling.iter_mut().for_each(|event| event["item_id"] = item["id"].clone());
        let added = json!({ "type": "response.output_item.added", "item": empty });
        let done = json!({ "type": "response.output_item.done", "item": item });
        for mut event in [added].into_iter().chain(filling).chain([done]) {
            event["output_index"] = index.into();
            events.push(event);
        }
    }
    let end = format!("response.{}", text(&response["status"]));
    events.push(json!({ "type": end, "response": response }));
    Encoded::stream(events.into_iter().enumerate().map(|(number, mut event)| {
        event["sequence_number"] = number.into();
        sse::named(&event)
    }))
}

/// An item as it is first announced, and the events that fill it.
fn split(item: &Value) -> (Value, Vec<Value>) {
    let (member, blank, events) = match item["type"].as_str() {
        Some("message") => {
            let events = parts(&item["content"], "content_index", "content_part", "output_text");
            ("content", json!([]), events)
        }
        Some("reasoning") => {
            let (part, words) = ("reasoning_summary_part", "reasoning_summary_text");
            ("summary", json!([]), parts(&item["summary"], "summary_index", part, words))
        }
        Some("custom_tool_call") => {
            ("input", json!(""), pieces("custom_tool_call_input", item, "input"))
        }
        _ => {
            let mut events = pieces("function_call_arguments", item, "arguments");
            events.last_mut().into_iter().for_each(|done| done["name"] = item["name"].clone());
            ("arguments", json!(""), events)
        }
    };
    let mut empty = item.clone();
    set(&mut empty, member, Some(blank));
    set(&mut empty, "status", item.get("status").map(|_| "in_progress"));
    (empty, events)
}

/// The events for a list of text parts.
fn parts(list: &Value, index_name: &str, part_event: &str, text_event: &str) -> Vec<Value> {
    let mut events = Vec::new();
    for (index, part) in items(list).iter().enumerate() {
        let mut empty = part.clone();
        set(&mut empty, "text", Some(""));
        let added = json!({ "type": format!("response.{part_event}.added"), "part": empty });
        let done = json!({ "type": format!("response.{part_event}.done"), "part": part });
        let mut filling = pieces(text_event, part, "text");
        if text_event == "output_text" {
            filling.iter_mut().for_each(|event| event["logprobs"] = json!([]));
        }
        for mut event in [added].into_iter().chain(filling).chain([done]) {
            event[index_name] = index.into();
            events.push(event);
        }
    }
    events
}

/// The deltas of the text in `member`, and then the whole.
fn pieces(event: &str, holder: &Value, member: &str) -> Vec<Value> {
    let whole = text(&holder[member]);
    let delta = |piece| json!({ "type": format!("response.{event}.delta"), "delta": piece });
    let done = json!({ "type": format!("response.{event}.done"), member: whole });
    sse::halves(&whole).map(delta).into_iter().chain([done]).collect()
}
