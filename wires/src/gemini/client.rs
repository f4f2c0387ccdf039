//! The caller's side of Gemini.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Gemini, part};
use crate::codec::Client;
use crate::conversation::{Call, Finish, Message, Reply, Request, Role, Tool, Usage};
use crate::json::{items, present, set};

impl Client for Gemini {
    fn path(&self, model: &str, stream: bool) -> String {
        let method = if stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
        format!("/models/{}:{method}", model.trim_start_matches("models/"))
    }

    fn encode_request(&self, request: &Request) -> Value {
        let mut body = json!({ "contents": encode_contents(request) });
        let instructions =
            request.instructions().map(|text| json!({ "parts": [{ "text": text }] }));
        set(&mut body, "systemInstruction", instructions);
        if !request.tools.is_empty() {
            let declarations: Value = request.tools.iter().map(encode_tool).collect();
            body["tools"] = json!([{ "functionDeclarations": declarations }]);
        }
        if request.requires_call {
            let mut calling = json!({ "mode": "ANY" });
            set(
                &mut calling,
                "allowedFunctionNames",
                request.required_tool.clone().map(|n| vec![n]),
            );
            body["toolConfig"] = json!({ "functionCallingConfig": calling });
        }
        if let Some(limit) = request.max_tokens {
            body["generationConfig"]["maxOutputTokens"] = limit.into();
        }
        if let Some(schema) = &request.response_schema {
            body["generationConfig"]["responseMimeType"] = "application/json".into();
            body["generationConfig"]["responseJsonSchema"] = schema.clone();
        }
        body
    }

    fn setting_places(&self) -> [Option<&'static str>; 4] {
        [
            None,
            Some("/generationConfig/maxOutputTokens"),
            Some("/generationConfig/seed"),
            Some("/generationConfig/temperature"),
        ]
    }

    fn assemble(&self, events: &[Value]) -> Option<Value> {
        if let Some(blocked) = events.iter().find(|event| is_blocked(event)) {
            return Some(blocked.clone());
        }
        let candidates = events.iter().map(|event| &event["candidates"][0]);
        let finish = candidates.clone().rev().find_map(|one| present(&one["finishReason"]))?;
        let parts: Vec<_> = candidates.flat_map(|one| items(&one["content"]["parts"])).collect();
        let usage = events.iter().rev().find_map(|event| present(&event["usageMetadata"]));
        let candidate = json!({ "content": { "parts": parts }, "finishReason": finish });
        Some(json!({ "candidates": [candidate], "usageMetadata": usage }))
    }

    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let (mut message, usage) = (Message::assistant(""), decode_usage(&body["usageMetadata"]));
        if is_blocked(body) {
            return Some(Reply { message, finish: Finish::Filtered, usage });
        }
        let candidate = present(&body["candidates"][0])?;
        let parts = items(&candidate["content"]["parts"]);
        parts.iter().for_each(|value| part::decode_into(&mut message, value, "call"));
        // On this wire, no reason means that the model has not stopped.
        let finish = match candidate["finishReason"].as_str().unwrap_or("FINISH_REASON_UNSPECIFIED")
        {
            "STOP" => Finish::of(&message),
            "MAX_TOKENS" => Finish::Length,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => {
                Finish::Filtered
            }
            reason => Finish::Other(reason.to_owned()),
        };
        Some(Reply { message, finish, usage })
    }
}

fn is_blocked(response: &Value) -> bool {
    response["promptFeedback"]["blockReason"].is_string()
}

fn encode_tool(tool: &Tool) -> Value {
    let mut declaration = json!({ "name": tool.name, "description": tool.description });
    set(&mut declaration, "parametersJsonSchema", present(&tool.parameters).cloned());
    declaration
}

/// Results are sent in the order of their calls, since that is all that pairs calls without ids.
fn encode_contents(request: &Request) -> Vec<Value> {
    let content = |role, parts: Vec<Value>| json!({ "role": role, "parts": parts });
    let mut contents = Vec::new();
    for group in request.messages.chunk_by(|_, next| next.role == Role::Tool) {
        let first = &group[0];
        match first.role {
            _ if first.text.is_empty() && first.calls.is_empty() => {}
            Role::Assistant => contents.push(content("model", part::encode(first))),
            Role::User => contents.push(content("user", vec![json!({ "text": first.text })])),
            Role::System | Role::Tool => {}
        }
        let calls: HashMap<_, _> =
            first.calls.iter().enumerate().map(|(place, call)| (&call.id, (place, call))).collect();
        let call_of = |result: &Message| calls.get(result.call_id.as_ref()?).copied();
        let mut results: Vec<_> = group.iter().filter(|m| m.role == Role::Tool).collect();
        results.sort_by_key(|result| call_of(result).map(|(place, _)| place));
        let encode = |result| encode_result(result, call_of(result).map(|(_, call)| call));
        if !results.is_empty() {
            contents.push(content("user", results.into_iter().map(encode).collect()));
        }
    }
    contents
}

fn encode_result(result: &Message, call: Option<&Call>) -> Value {
    let member = if result.is_error { "error" } else { "output" };
    let mut response = json!({ "response": { member: result.text } });
    set(&mut response, "name", call.map(|call| call.name.as_str()));
    set(&mut response, "id", call.map_or(result.call_id.as_deref(), Call::shown_id));
    json!({ "functionResponse": response })
}

/// This wire leaves out a count that is 0.
fn decode_usage(usage: &Value) -> Option<Usage> {
    let reasoning = usage["thoughtsTokenCount"].as_u64();
    let answer = usage["candidatesTokenCount"].as_u64();
    answer.or(usage["totalTokenCount"].as_u64())?;
    Some(Usage {
        input: usage["promptTokenCount"].as_u64()?,
        output: answer.unwrap_or(0).checked_add(reasoning.unwrap_or(0))?,
        cached: usage["cachedContentTokenCount"].as_u64(),
        reasoning,
    })
}
