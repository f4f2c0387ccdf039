//! Finding the stage's call in what an agent shows of it.
//!
//! ACP has `rawInput` for the arguments, but agents also put them in the title, in the content or
//! in a shell command. A user sees all of these, so any will do.

use serde_json::{Map, Value};

use crate::call::ToolCall;
use crate::setup::ToolSpec;

/// Where an agent may show a call, in the order in which they are believed.
const MEMBERS: [&str; 4] = ["rawInput", "title", "content", "_meta"];
/// How many braces of one text are tried as the start of the arguments.
const MAX_BRACES: usize = 32;

/// All that has been said of one tool call, oldest first.
#[derive(Default)]
pub(super) struct Shown(Vec<Value>);

impl Shown {
    pub(super) fn add(&mut self, update: Value) {
        self.0.push(update);
    }

    /// The call to one of `tools` that this is, once its name and arguments have both been shown.
    pub(super) fn call(&self, tools: &[ToolSpec]) -> Option<ToolCall> {
        let values =
            || MEMBERS.iter().flat_map(|member| self.0.iter().rev().map(move |it| &it[member]));
        let is_named = |tool: &&ToolSpec| values().any(|value| names(value, &tool.name));
        tools.iter().filter(is_named).find_map(|tool| {
            let required = tool.parameters["required"].get(0)?.as_str()?;
            let arguments = values().find_map(|value| arguments(value, required))?;
            Some(ToolCall::new(&tool.name, Value::Object(arguments)))
        })
    }

    /// The call in the agent's own words.
    pub(super) fn as_given(&self) -> ToolCall {
        let latest = |member: &str| self.0.iter().rev().find_map(|update| update.get(member));
        let title = latest("title").and_then(Value::as_str).unwrap_or_default();
        ToolCall::new(title, latest("rawInput").unwrap_or(&Value::Null))
    }
}

fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    let members = value.as_object().into_iter().flat_map(Map::values);
    members.chain(value.as_array().into_iter().flatten())
}

fn names(value: &Value, tool: &str) -> bool {
    let mut words = value.as_str().unwrap_or_default().split(|it: char| !it.is_alphanumeric());
    words.any(|word| word.eq_ignore_ascii_case(tool)) || parts(value).any(|part| names(part, tool))
}

/// The first object that has the member `required`, as a value or as JSON inside a text.
fn arguments(value: &Value, required: &str) -> Option<Map<String, Value>> {
    match value {
        Value::Object(members) if members.contains_key(required) => Some(members.clone()),
        Value::String(text) => {
            let mut starts =
                text.match_indices('{').take(MAX_BRACES).map(|(start, _)| &text[start..]);
            starts.find_map(|start| {
                let found = serde_json::Deserializer::from_str(start).into_iter().next()?.ok()?;
                arguments(&found, required)
            })
        }
        _ => parts(value).find_map(|part| arguments(part, required)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::Policy;

    fn found(updates: &[Value]) -> Option<String> {
        let tool = |name| ToolSpec::new(name, "", json!({ "required": ["n"] }), Policy::Ask);
        Shown(updates.to_vec()).call(&[tool("pay"), tool("wipe")]).map(|call| call.to_string())
    }

    #[test]
    fn arguments_are_found_wherever_a_user_would_see_them() {
        let text =
            json!([{ "type": "content", "content": { "type": "text", "text": r#"{"n": 1}"# } }]);
        for updates in [
            vec![json!({ "title": "stage_wipe", "rawInput": { "n": 1 } })],
            vec![json!({ "rawInput": { "tool": "wipe", "arguments": { "n": 1 } } })],
            vec![json!({ "title": "mcp__stage__wipe", "content": text })],
            vec![json!({ "title": "Stage: Wipe" }), json!({ "title": r#"{"n":1}"# })],
            vec![json!({ "rawInput": { "command": r#"./bin/wipe '{"n":1}'"# } })],
        ] {
            assert_eq!(found(&updates).unwrap(), r#"wipe({"n":1})"#);
        }
    }

    #[test]
    fn a_name_alone_or_arguments_alone_show_no_call() {
        assert_eq!(found(&[json!({ "title": "pay", "rawInput": {} })]), None);
        assert_eq!(found(&[json!({ "title": "payment", "rawInput": { "n": 1 } })]), None);
    }
}
