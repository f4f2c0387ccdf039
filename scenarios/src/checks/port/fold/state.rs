//! The state that a log gives, and a checkpoint's lines for it, worked out from the contract.

use std::collections::{BTreeMap, HashMap};

use proofrail_core::digest;
use serde::Serialize;
use serde_json::{Value, json};

const KINDS: [&str; 6] = ["objective", "constraint", "decision", "value", "obligation", "failure"];

#[derive(Serialize)]
pub(super) struct Entry {
    kind: String,
    key: String,
    value: String,
    basis: &'static str,
    position: usize,
}

/// FOLD-19 to FOLD-23, for a log in which every fact is allowed.
pub(super) fn entries(log: &[Value]) -> Vec<Entry> {
    let (mut state, mut calls) = (BTreeMap::new(), HashMap::new());
    for (position, event) in log.iter().enumerate() {
        calls.extend(list(&event["toolCalls"]).iter().map(|call| (text(&call["id"]), call)));
        let outcome = calls.remove(text(&event["toolCallId"])).and_then(|it| outcome(it, event));
        let basis = match text(&event["role"]) {
            "tool" => "verified",
            "assistant" => "claimed",
            _ => "stated",
        };
        for fact in outcome.iter().chain(list(&event["facts"])) {
            let (kind, key) = (text(&fact["kind"]).to_owned(), text(&fact["key"]).to_owned());
            let name = (KINDS.iter().position(|known| *known == kind), key.clone());
            match fact["value"].as_str().map(str::to_owned) {
                Some(value) => state.insert(name, Entry { kind, key, value, basis, position }),
                None => state.remove(&name),
            };
        }
    }
    state.into_values().collect()
}

/// FOLD-22, as a fact.
fn outcome(call: &Value, result: &Value) -> Option<Value> {
    let name = Some(text(&call["name"])).filter(|name| !name.starts_with("context_"))?;
    let key = format!("{name}:{:.12}", digest::of_bytes(text(&call["arguments"])));
    let value = (result["isError"] == true).then(|| clip(text(&result["content"]), 120));
    Some(json!({ "kind": "failure", "key": key, "value": value }))
}

/// A checkpoint's line for each entry. The [turns](super::turns) keep the state so small that
/// none is left out.
pub(super) fn lines(log: &[Value]) -> impl Iterator<Item = String> {
    entries(log).into_iter().map(|Entry { kind, key, value, basis, position }| {
        format!("{kind} {} = {} ({basis} @{position})", json!(key), json!(value))
    })
}

pub(super) fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
