//! The provider's side of Anthropic's messages.

use serde_json::{Value, json};

use super::{Anthropic, block, rules};
use crate::codec::{Server, made_up_signature};
use crate::conversation::{Finish, Message, Part, Reply, Request, Role, Tool, Usage, open_turn};
use crate::error::{ErrorKind, ProviderError};
use crate::json::{content, items, present, required_items, set, some_text, text, unknown_role};
use crate::sse::{self, Encoded};

impl Server for Anthropic {
    fn decode_request(&self, _path: &str, body: &Value) -> Result<Request, ProviderError> {
        let system = content(&body["system"]).0;
        let mut messages = Vec::from_iter((!system.is_empty()).then(|| Message::system(system)));
        for (index, message) in required_items(body, "messages")?.iter().enumerate() {
            let value = &message["content"];
            let plain = value.as_str().map(|text| [json!({ "type": "text", "text": text })]);
            let blocks = plain.as_ref().map_or(items(value), |blocks| blocks);
            match message["role"].as_str() {
                Some("assistant") => {
                    let turn = open_turn(&mut messages);
                    blocks.iter().for_each(|value| block::decode_into(turn, value));
                }
                Some("user") => messages.extend(decode_user(blocks)),
                Some("system") => messages.push(Message::system(content(value).0)),
                _ => return Err(unknown_role("messages", index, &message["role"])),
            }
        }
        let tool = |tool: &Value| {
            let schema = present(&tool["input_schema"])?.clone();
            Some(Tool::new(tool["name"].as_str()?, text(&tool["description"]), schema))
        };
        let format = present(&body["output_config"]["format"]).unwrap_or(&body["output_format"]);
        Ok(Request {
            model: text(&body["model"]),
            messages,
            tools: items(&body["tools"]).iter().filter_map(tool).collect(),
            stream: body["stream"] == true,
            max_tokens: body["max_tokens"].as_u64(),
            response_schema: present(&format["schema"]).cloned(),
            requires_call: matches!(body["tool_choice"]["type"].as_str(), Some("any" | "tool")),
            required_tool: some_text(&body["tool_choice"]["name"]),
            ..Request::default()
        })
    }

    fn validate(&self, request: &Request) -> Result<(), ProviderError> {
        rules::refusal(request).map_or(Ok(()), |message| Err(ProviderError::invalid(message)))
    }

    fn encode_reply(&self, request: &Request, reply: &Reply, number: usize) -> Encoded {
        let (parts, signature) = (reply.message.parts(), made_up_signature(number));
        let blocks: Vec<_> = parts.iter().map(|part| block::encode(part, &signature)).collect();
        let usage = encode_usage(&reply.usage.unwrap_or_default());
        let mut message = json!({
            "id": format!("msg_{number}"),
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": blocks,
            "stop_reason": stop_reason(&reply.finish),
            "stop_sequence": null,
            "usage": usage,
        });
        if !request.stream {
            return Encoded::json(200, &message);
        }
        let end = json!({ "stop_reason": message["stop_reason"].take(), "stop_sequence": null });
        message["content"] = json!([]);
        message["usage"]["output_tokens"] = 0.into();
        let mut events = vec![json!({ "type": "message_start", "message": message })];
        for (index, (part, block)) in parts.iter().zip(blocks).enumerate() {
            let (empty, deltas) = split(part, block);
            let delta =
                |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
            events.push(
                json!({ "type": "content_block_start", "index": index, "content_block": empty }),
            );
            events.extend(deltas.into_iter().map(delta));
            events.push(json!({ "type": "content_block_stop", "index": index }));
        }
        events.push(json!({ "type": "message_delta", "delta": end, "usage": usage }));
        events.push(json!({ "type": "message_stop" }));
        Encoded::stream(events.iter().map(sse::named))
    }

    fn encode_error(&self, error: &ProviderError) -> (u16, Value) {
        let kind = match error.kind {
            ErrorKind::InvalidRequest | ErrorKind::ContextOverflow => "invalid_request_error",
            ErrorKind::Authentication => "authentication_error",
            ErrorKind::Permission => "permission_error",
            ErrorKind::NotFound => "not_found_error",
            ErrorKind::RateLimit => "rate_limit_error",
            ErrorKind::Overloaded => "overloaded_error",
            ErrorKind::Server | ErrorKind::Truncated | ErrorKind::Malformed => "api_error",
        };
        let status = if error.kind == ErrorKind::Overloaded { 529 } else { error.kind.status() };
        (status, json!({ "type": "error", "error": { "type": kind, "message": error.message } }))
    }

    fn encode_stream_error(&self, error: &ProviderError, _number: usize) -> String {
        sse::named(&self.encode_error(error).1)
    }

    fn overflow_message(&self, tokens: u64, window: u64) -> String {
        format!("prompt is too long: {tokens} tokens > {window} maximum")
    }

    fn encode_token_count(&self, tokens: u64) -> Value {
        json!({ "input_tokens": tokens })
    }
}

/// One message for each result, and one for each run of other blocks.
fn decode_user(blocks: &[Value]) -> Vec<Message> {
    if blocks.is_empty() {
        return vec![Message::user("")];
    }
    let is_result = |block: &Value| block["type"] == "tool_result";
    let decode = |run: &[Value]| {
        let first = &run[0];
        if is_result(first) {
            let (output, other_parts) = content(&first["content"]);
            let result = Message::tool(text(&first["tool_use_id"]), output);
            return Message { is_error: first["is_error"] == true, other_parts, ..result };
        }
        let (words, other_parts) = content(&run.into());
        Message { other_parts, ..Message::new(Role::User, words) }
    };
    blocks.chunk_by(|one, next| !is_result(one) && !is_result(next)).map(decode).collect()
}

/// A block as it is first announced, and the deltas that fill it.
fn split(part: &Part, mut block: Value) -> (Value, Vec<Value>) {
    let pieces = |kind: &str, member: &str, whole: &str| {
        sse::halves(whole).map(|piece| json!({ "type": kind, member: piece })).to_vec()
    };
    let deltas = match part {
        Part::Text(whole) => {
            block["text"] = "".into();
            pieces("text_delta", "text", whole)
        }
        Part::Call(call) => {
            block["input"] = json!({});
            pieces("input_json_delta", "partial_json", &call.arguments)
        }
        Part::Reasoning(_) if block["type"] == "thinking" => {
            let mut deltas = pieces("thinking_delta", "thinking", &text(&block["thinking"]));
            deltas.push(json!({ "type": "signature_delta", "signature": block["signature"] }));
            block = json!({ "type": "thinking", "thinking": "", "signature": "" });
            deltas
        }
        Part::Reasoning(_) => Vec::new(),
    };
    (block, deltas)
}

fn stop_reason(finish: &Finish) -> &str {
    match finish {
        Finish::Stop => "end_turn",
        Finish::ToolCalls => "tool_use",
        Finish::Length => "max_tokens",
        Finish::Filtered => "refusal",
        Finish::Other(reason) => reason,
    }
}

/// This wire leaves cached tokens out of `input_tokens`.
fn encode_usage(usage: &Usage) -> Value {
    let uncached = usage.input.saturating_sub(usage.cached.unwrap_or(0));
    let mut value = json!({ "input_tokens": uncached, "output_tokens": usage.output });
    set(&mut value, "cache_read_input_tokens", usage.cached);
    let reasoning = usage.reasoning.map(|tokens| json!({ "thinking_tokens": tokens }));
    set(&mut value, "output_tokens_details", reasoning);
    value
}
