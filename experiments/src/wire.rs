//! What the proxy reads in the chat completions API: usage, calls, faults and dropped history.

use std::collections::HashSet;

use proofrail_core::digest;
use proofrail_graders::run_folder::Tokens;
use serde_json::Value;

/// How OpenRouter and DeepSeek end a reply that they could not finish.
const BROKEN_ENDS: [&str; 4] =
    ["error", "insufficient_system_resource", "aborted", "content_filter"];

/// A whole reply, plain or streamed.
#[derive(Debug, PartialEq)]
pub(crate) struct Completion {
    pub tokens: Option<Tokens>,
    /// The names of the tools called.
    pub calls: Vec<String>,
}

pub(crate) fn is_stream(body: &str) -> bool {
    !body.trim_start().starts_with('{')
}

/// The error is the fault that a reply with status 200 holds.
pub(crate) fn read(body: &str) -> Result<Completion, String> {
    let texts: Vec<&str> =
        if is_stream(body) { body.lines().filter_map(data).collect() } else { vec![body] };
    let mut is_whole = !is_stream(body);
    let (mut has_choice, mut completion) = (false, Completion { tokens: None, calls: Vec::new() });
    for text in texts {
        if text == "[DONE]" {
            is_whole = true;
            continue;
        }
        let part: Value =
            serde_json::from_str(text).map_err(|error| format!("its reply is no JSON: {error}"))?;
        let choices = part["choices"].as_array().map_or(&[][..], Vec::as_slice);
        let has_failed = choices
            .iter()
            .any(|choice| BROKEN_ENDS.iter().any(|end| choice["finish_reason"] == *end));
        if has_failed || !part["error"].is_null() {
            return Err(format!("its reply holds an error: {text}"));
        }
        for choice in choices {
            has_choice = true;
            is_whole |= choice["finish_reason"].is_string();
            let calls = ["message", "delta"]
                .iter()
                .filter_map(|name| choice[name]["tool_calls"].as_array())
                .flatten();
            let names = calls.filter_map(|call| call["function"]["name"].as_str());
            completion.calls.extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        }
        // Some servers repeat a running total in every chunk.
        completion.tokens = tokens(&part["usage"]).or(completion.tokens);
    }
    match (has_choice, is_whole) {
        (false, _) => Err("its reply is no chat completion".to_owned()),
        (_, false) => Err("its stream was cut short".to_owned()),
        _ => Ok(completion),
    }
}

fn data(line: &str) -> Option<&str> {
    line.strip_prefix("data:").map(str::trim).filter(|data| !data.is_empty())
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let input = usage["prompt_tokens"].as_u64()?;
    let cached = usage["prompt_tokens_details"]["cached_tokens"]
        .as_u64()
        .or(usage["prompt_cache_hit_tokens"].as_u64());
    // Some providers count reasoning in the total alone.
    let beyond_input = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input);
    let output = usage["completion_tokens"].as_u64()?.max(beyond_input);
    Some(Tokens { input, cached: cached.filter(|cached| *cached <= input), output })
}

/// For a client that did not ask for usage, and may expect a choice in every chunk.
pub(crate) fn without_usage_chunk(stream: &str) -> String {
    let is_usage = |line: &str| {
        let chunk = data(line).and_then(|data| serde_json::from_str::<Value>(data).ok());
        chunk.is_some_and(|chunk| chunk["usage"].is_object() && chunk["choices"][0].is_null())
    };
    stream.split_inclusive('\n').filter(|line| !is_usage(line)).collect()
}

/// The conversation as the model was last sent it.
#[derive(Default)]
pub(crate) struct History(HashSet<String>);

impl History {
    /// Takes the next request, and says whether it has lost a message that the last one had.
    pub(crate) fn has_folded(&mut self, request: &Value) -> bool {
        let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let is_aside =
            request["tools"].is_null() && messages.len() <= 2 && request["model"] != "agent";
        if is_aside || ["summary", "child"].iter().any(|name| request["model"] == *name) {
            return false;
        }
        let said = messages
            .iter()
            .filter(|message| !matches!(message["role"].as_str(), Some("system" | "developer")));
        let now = said.map(identity).collect();
        let before = std::mem::replace(&mut self.0, now);
        !before.is_subset(&self.0)
    }
}

/// Clients move cache marks from message to message, and may turn a text into parts to do so.
fn identity(message: &Value) -> String {
    let text: String = match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    digest::of_bytes(format!("{} {} {text}", message["role"], message["tool_call_id"]))
}
