//! What OpenAI's two wires share: errors, usage and tool definitions.

use serde_json::{Value, json};

use crate::conversation::{Role, Tool, Usage};
use crate::error::{ErrorKind, ProviderError};
use crate::json::{present, set, text};

pub(crate) fn encode_error(error: &ProviderError) -> (u16, Value) {
    let (kind, code) = match error.kind {
        ErrorKind::InvalidRequest | ErrorKind::Permission => ("invalid_request_error", None),
        ErrorKind::ContextOverflow => ("invalid_request_error", Some("context_length_exceeded")),
        ErrorKind::Authentication => ("invalid_request_error", Some("invalid_api_key")),
        ErrorKind::NotFound => ("invalid_request_error", Some("model_not_found")),
        ErrorKind::RateLimit => ("requests", Some("rate_limit_exceeded")),
        _ => ("server_error", None),
    };
    let code = error.code.as_deref().or(code);
    let body = json!({ "message": error.message, "type": kind, "code": code });
    (error.kind.status(), json!({ "error": body }))
}

pub(crate) fn encode_token_count(tokens: u64) -> Value {
    json!({ "object": "response.input_tokens", "input_tokens": tokens })
}

pub(crate) fn decode_role(role: &Value) -> Option<Role> {
    match role.as_str()? {
        "system" | "developer" => Some(Role::System),
        "user" => Some(Role::User),
        "assistant" => Some(Role::Assistant),
        _ => None,
    }
}

/// The tool that `definition` describes, unless its `kind` is one that the provider runs.
pub(crate) fn decode_tool(kind: &str, definition: &Value) -> Option<Tool> {
    let name = definition["name"].as_str().filter(|_| matches!(kind, "function" | "custom"))?;
    let tool = Tool::new(name, text(&definition["description"]), definition["parameters"].clone());
    Some(Tool { is_custom: kind == "custom", ..tool })
}

/// The schema that a response format of this `kind` demands.
pub(crate) fn decode_schema(kind: &Value, schema: &Value) -> Option<Value> {
    matches!(kind.as_str(), Some("json_schema" | "json_object"))
        .then(|| present(schema).cloned().unwrap_or(json!({ "type": "object" })))
}

/// The deployment in one of Azure's paths, which stands for the model.
pub(crate) fn deployment(path: &str) -> Option<String> {
    Some(path.split_once("/deployments/")?.1.split_once('/')?.0.to_owned())
}

/// A function tool's definition, without the wrapping that differs between the two wires.
pub(crate) fn encode_function(tool: &Tool) -> Value {
    let mut function = json!({ "name": tool.name, "description": tool.description });
    set(&mut function, "parameters", present(&tool.parameters).cloned());
    function
}

/// `input` and `output` are the members' names, which differ between the two wires.
pub(crate) fn decode_usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let prompt = usage[input].as_u64()?;
    // The second is DeepSeek's name.
    let cached = usage[format!("{input}_details")]["cached_tokens"]
        .as_u64()
        .or(usage["prompt_cache_hit_tokens"].as_u64());
    // Some providers count reasoning in the total alone.
    let beyond_prompt = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt);
    Some(Usage {
        input: prompt,
        output: usage[output].as_u64()?.max(beyond_prompt),
        cached,
        reasoning: usage[format!("{output}_details")]["reasoning_tokens"].as_u64(),
    })
}
