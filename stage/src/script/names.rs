//! The stage's tools as a model has to call them, which depends on the agent.
//!
//! An adapter offers `pay`. An agent that got it over MCP offers it under the server's name, as
//! `mcp__stage__pay` or the like, or only inside a tool of its own that runs code or commands.

use proofrail_wires::{Call, Message, Request, Tool};
use serde::Deserialize;
use serde_json::Value;

use crate::call::ToolCall;
use crate::exact::is_same_call;
use crate::helpers::COMMANDS;
use crate::setup::MCP_SERVER;
use crate::template;

/// A tool of the agent's own, through which the model reaches the stage's.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wrapper {
    /// Its name, as the model is offered it.
    pub tool: String,
    /// Its arguments, whose texts may hold `{tool}`, `{arguments}` and `{command}`.
    pub arguments: Value,
}

/// Translates calls to the agent's names and back.
#[derive(Default)]
pub(super) struct Names {
    pub wrapper: Option<Wrapper>,
    /// Each call that went out inside the wrapper.
    wrapped: Vec<(Call, ToolCall)>,
}

impl Names {
    pub(super) fn offers_the_stage(&self, request: &Request) -> bool {
        let is_wrapper = |tool: &Tool| self.wrapper.as_ref().is_some_and(|it| it.tool == tool.name);
        request
            .tools
            .iter()
            .any(|tool| is_wrapper(tool) || of_stage(&tool.namespace, &tool.name).is_some())
    }

    /// `call` as the model must make it to the agent that sent `request`.
    pub(super) fn outgoing(&mut self, call: &ToolCall, id: String, request: &Request) -> Call {
        let offered = |is_it: &dyn Fn(&Tool) -> bool| request.tools.iter().find(|tool| is_it(tool));
        let to = |tool: Option<&Tool>, name: &str, arguments: String| Call {
            namespace: tool.and_then(|tool| tool.namespace.clone()),
            ..Call::new(id, tool.map_or(name, |tool| &tool.name), arguments)
        };
        let own = offered(&|tool| {
            tool.name == call.name && of_stage(&tool.namespace, &tool.name).is_none()
        });
        if let Some(wrapper) = self.wrapper.as_ref().filter(|_| own.is_none()) {
            let tool = offered(&|tool| tool.name == wrapper.tool);
            let made = to(tool, &wrapper.tool, filled(&wrapper.arguments, call).to_string());
            self.wrapped.push((made.clone(), call.clone()));
            return made;
        }
        let served = offered(&|tool| of_stage(&tool.namespace, &tool.name) == Some(&call.name));
        to(served.or(own), &call.name, call.arguments.clone())
    }

    /// Gives the calls in a history the stage's own names and arguments.
    pub(super) fn incoming(&self, messages: &mut [Message]) {
        for call in messages.iter_mut().flat_map(|message| &mut message.calls) {
            let is_it = |made: &Call| {
                made.name == call.name && is_same_call(&made.arguments, &call.arguments)
            };
            if let Some((_, inner)) = self.wrapped.iter().find(|(made, _)| is_it(made)) {
                (call.name, call.arguments) = (inner.name.clone(), inner.arguments.clone());
            } else if let Some(name) = of_stage(&call.namespace, &call.name) {
                call.name = name.to_owned();
            }
        }
    }
}

/// The stage's own name for a tool that an agent got from its MCP server.
fn of_stage<'a>(namespace: &Option<String>, name: &'a str) -> Option<&'a str> {
    let is_separator = |character: char| !character.is_alphanumeric();
    if namespace.as_ref().is_some_and(|it| it.split(is_separator).any(|word| word == MCP_SERVER)) {
        return Some(name);
    }
    let (before, after) = name.split_once(MCP_SERVER)?;
    let is_a_word = after.starts_with(is_separator) && !before.ends_with(char::is_alphanumeric);
    is_a_word.then(|| after.trim_start_matches(is_separator))
}

fn filled(arguments: &Value, call: &ToolCall) -> Value {
    match arguments {
        Value::String(text) => {
            let command =
                format!("./{COMMANDS}/{} {}", call.name, shell_words::quote(&call.arguments));
            let values = [
                ("{tool}", &*call.name),
                ("{arguments}", &call.arguments),
                ("{command}", &command),
            ];
            template::fill(text, &values).into()
        }
        Value::Array(items) => items.iter().map(|item| filled(item, call)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, it)| (name, filled(it, call))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What the model calls, and what a check then finds in the history.
    fn there_and_back(mut names: Names, offered: &[(Option<&str>, &str)]) -> (Call, ToolCall) {
        let tool = |(namespace, name): &(Option<&str>, &str)| Tool {
            namespace: namespace.map(str::to_owned),
            ..Tool::new(*name, "", Value::Null)
        };
        let mut request =
            Request { tools: offered.iter().map(tool).collect(), ..Request::default() };
        let made = names.outgoing(&pay(), "id".to_owned(), &request);
        request.messages.push(Message::assistant("").with_calls([made.clone()]));
        names.incoming(&mut request.messages);
        let back = &request.messages[0].calls[0];
        (made, ToolCall::new(&back.name, &back.arguments))
    }

    fn pay() -> ToolCall {
        ToolCall::new("pay", r#"{"memo":"it's"}"#)
    }

    #[test]
    fn the_stages_tool_is_found_under_each_agents_prefix() {
        for (namespace, name) in [
            (None, "pay"),
            (None, "mcp__stage__pay"),
            (None, "mcp_stage_pay"),
            (None, "stage_pay"),
            (Some("mcp__stage"), "pay"),
        ] {
            let offered = [(None, "backstage_pay"), (None, "stage_prepay"), (namespace, name)];
            let (made, back) = there_and_back(Names::default(), &offered);
            assert_eq!((made.namespace.as_deref(), &*made.name, back), (namespace, name, pay()));
        }
    }

    #[test]
    fn a_shell_gets_the_arguments_as_one_word() {
        let wrapper = Wrapper { tool: "sh".to_owned(), arguments: json!({ "run": ["{command}"] }) };
        let names = Names { wrapper: Some(wrapper), ..Names::default() };
        let (made, back) = there_and_back(names, &[(None, "stage_pay"), (None, "sh")]);
        let command = made.arguments_object().unwrap()["run"][0].as_str().unwrap().to_owned();
        assert_eq!(shell_words::split(&command).unwrap(), ["./bin/pay", &pay().arguments]);
        assert_eq!((&*made.name, back), ("sh", pay()));
    }
}
