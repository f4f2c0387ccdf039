//! The provider's side of Responses.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Responses, compaction, item, stream};
use crate::codec::{CREATED, Server, made_up_signature};
use crate::conversation::{
    Finish, Message, Part, Reasoning, Reply, Request, Role, Tool, Usage, Wire, open_turn,
};
use crate::error::ProviderError;
use crate::json::{content, items, some_text, text, unknown_role};
use crate::openai;
use crate::sse::{self, Encoded};

impl Server for Responses {
    fn decode_request(&self, path: &str, body: &Value) -> Result<Request, ProviderError> {
        let format = &body["text"]["format"];
        let required_tool = some_text(&body["tool_choice"]["name"]);
        let conversation = &body["conversation"];
        let mut request = Request {
            model: some_text(&body["model"]).or(openai::deployment(path)).unwrap_or_default(),
            messages: Vec::from_iter(some_text(&body["instructions"]).map(Message::system)),
            tools: decode_tools(&body["tools"], None),
            stream: body["stream"] == true,
            max_tokens: body["max_output_tokens"].as_u64(),
            previous_response_id: some_text(&body["previous_response_id"]),
            references: Vec::from_iter(some_text(conversation).or(some_text(&conversation["id"]))),
            response_schema: openai::decode_schema(&format["type"], &format["schema"]),
            requires_call: body["tool_choice"] == "required" || required_tool.is_some(),
            required_tool,
            is_compaction: compaction::is_asked_at(path),
            ..Request::default()
        };
        request.messages.extend(body["input"].as_str().map(Message::user));
        for (index, item) in items(&body["input"]).iter().enumerate() {
            decode_item(&mut request, index, item)?;
        }
        Ok(request)
    }

    /// A result need not come directly after its call on this wire.
    fn validate(&self, request: &Request) -> Result<(), ProviderError> {
        let is_whole = request.previous_response_id.is_none() && request.references.is_empty();
        if is_whole && request.messages.is_empty() {
            let message = "One of \"input\" or \"previous_response_id\" or 'prompt' or \
                           'conversation_id' must be provided.";
            return Err(ProviderError::invalid(message).with_code("missing_required_parameter"));
        }
        let mut calls = request.messages.iter().flat_map(|m| &m.calls).map(|call| &call.id);
        let mut results = request.messages.iter().filter_map(|message| message.call_id.as_ref());
        let called: HashSet<_> = calls.clone().collect();
        let answered: HashSet<_> = results.clone().collect();
        if let Some(id) = results.find(|id| is_whole && !called.contains(id)) {
            let message = format!("No tool call found for function call output with call_id {id}.");
            return Err(ProviderError::invalid(message));
        }
        calls.find(|id| !answered.contains(id)).map_or(Ok(()), |id| {
            Err(ProviderError::invalid(format!("No tool output found for function call {id}.")))
        })
    }

    fn encode_reply(&self, request: &Request, reply: &Reply, number: usize) -> Encoded {
        if request.is_compaction {
            let usage = reply.usage.as_ref().map(encode_usage);
            return Encoded::json(200, &compaction::encode(request, &reply.message, usage, number));
        }
        let reason = match &reply.finish {
            Finish::Stop | Finish::ToolCalls => None,
            Finish::Length => Some("max_output_tokens"),
            Finish::Filtered => Some("content_filter"),
            Finish::Other(reason) => Some(reason.as_str()),
        };
        let status = if reason.is_some() { "incomplete" } else { "completed" };
        let response = json!({
            "id": format!("resp_{number}"),
            "object": "response",
            "created_at": CREATED,
            "model": request.model,
            "status": status,
            "error": null,
            "incomplete_details": reason.map(|reason| json!({ "reason": reason })),
            "previous_response_id": request.previous_response_id,
            "output": encode_output(request, &reply.message, number, status),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": reply.usage.as_ref().map(encode_usage),
        });
        if request.stream { stream::encode(&response) } else { Encoded::json(200, &response) }
    }

    fn encode_error(&self, error: &ProviderError) -> (u16, Value) {
        openai::encode_error(error)
    }

    fn encode_stream_error(&self, error: &ProviderError, number: usize) -> String {
        let code = some_text(&openai::encode_error(error).1["error"]["code"]);
        let response = json!({
            "id": format!("resp_{number}"),
            "object": "response",
            "created_at": CREATED,
            "status": "failed",
            "error": { "code": code.as_deref().unwrap_or("server_error"), "message": error.message },
            "model": "",
            "output": [],
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
        });
        sse::named(
            &json!({ "type": "response.failed", "sequence_number": 0, "response": response }),
        )
    }

    fn overflow_message(&self, _tokens: u64, _window: u64) -> String {
        "Your input exceeds the context window of this model. Please adjust your input and try again."
            .to_owned()
    }

    fn encode_token_count(&self, tokens: u64) -> Value {
        openai::encode_token_count(tokens)
    }
}

fn decode_item(request: &mut Request, index: usize, item: &Value) -> Result<(), ProviderError> {
    let is_reference = item["role"].is_null() && item["id"].is_string();
    let untyped = if is_reference { "item_reference" } else { "message" };
    match item["type"].as_str().unwrap_or(untyped) {
        "message" if item["role"] != "assistant" => {
            let role = openai::decode_role(&item["role"]);
            let role = role.ok_or_else(|| unknown_role("input", index, &item["role"]))?;
            let (text, other_parts) = content(&item["content"]);
            request.messages.push(Message { other_parts, ..Message::new(role, text) });
        }
        "function_call_output" | "custom_tool_call_output" => {
            let (output, other_parts) = content(&item["output"]);
            let result = Message::tool(text(&item["call_id"]), output);
            request.messages.push(Message { other_parts, ..result });
        }
        "compaction" => request.messages.push(compaction::decode(item)),
        "item_reference" => request.references.push(text(&item["id"])),
        // Tools can be added in the middle of a conversation, as by a tool search.
        _ if item["tools"].is_array() => request.tools.extend(decode_tools(&item["tools"], None)),
        kind if kind.ends_with("_output") || kind.ends_with("_response") => {
            request.messages.push(Message { other_parts: 1, ..Message::new(Role::User, "") });
        }
        _ => item::decode_into(open_turn(&mut request.messages), item),
    }
    Ok(())
}

fn decode_tools(list: &Value, namespace: Option<&str>) -> Vec<Tool> {
    let decode = |tool: &Value| match tool["type"].as_str().unwrap_or("function") {
        "namespace" => decode_tools(&tool["tools"], tool["name"].as_str()),
        kind => Vec::from_iter(
            openai::decode_tool(kind, tool)
                .map(|tool| Tool { namespace: namespace.map(str::to_owned), ..tool }),
        ),
    };
    items(list).iter().flat_map(decode).collect()
}

/// An item's id is its kind's prefix, the reply's number and its place: `fc_3_0`.
fn encode_output(request: &Request, message: &Message, number: usize, status: &str) -> Vec<Value> {
    let mut parts = message.parts();
    if message.text.is_empty() && message.calls.is_empty() {
        parts.push(Part::Text(""));
    }
    let last = parts.len() - 1;
    let encode = |(index, part)| {
        let (prefix, mut item) = match part {
            Part::Reasoning(block) => {
                return encode_reasoning(block, &format!("rs_{number}_{index}"), number);
            }
            Part::Text(_) => ("msg", item::encode_text(message)),
            Part::Call(call) if item::is_custom(call, &request.tools) => {
                ("ctc", item::encode_call(call, true))
            }
            Part::Call(call) => ("fc", item::encode_call(call, false)),
        };
        item["id"] = format!("{prefix}_{number}_{index}").into();
        item["status"] = if index == last { status } else { "completed" }.into();
        item
    };
    parts.into_iter().enumerate().map(encode).collect()
}

fn encode_reasoning(block: &Reasoning, id: &str, number: usize) -> Value {
    block.original_on(Wire::Responses).cloned().unwrap_or_else(|| {
        json!({
            "type": "reasoning",
            "id": id,
            "summary": [{ "type": "summary_text", "text": block.text }],
            "encrypted_content": block.signature.clone().unwrap_or(made_up_signature(number)),
        })
    })
}

/// The format requires both details, so here an unknown count has to be sent as 0.
fn encode_usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "input_tokens_details": { "cached_tokens": usage.cached.unwrap_or(0), "cache_write_tokens": 0 },
        "output_tokens": usage.output,
        "output_tokens_details": { "reasoning_tokens": usage.reasoning.unwrap_or(0) },
        "total_tokens": usage.total(),
    })
}
