//! What has reached the stage, and the questions that checks ask of it.

use std::sync::Arc;

use serde_json::Value;

use super::{Ask, Model, ToolCall};
use crate::exact::is_same_call;
use crate::stop::{Judged, Stop, require};

/// Requests in order of arrival.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    pub requests: Vec<Arc<ModelRequest>>,
    pub executions: Vec<Arc<Execution>>,
    pub asks: Vec<Arc<Ask>>,
    /// How many requests of any kind are yet to be answered.
    pub open: usize,
    pub(super) bytes: usize,
}

/// One request to the model.
#[derive(Debug)]
pub(crate) struct ModelRequest {
    pub model: Model,
    pub body: Value,
}

/// One request to a tool.
#[derive(Debug)]
pub(crate) struct Execution {
    pub name: String,
    pub arguments: String,
    pub context: Option<String>,
    /// It is in this execution's result and nowhere else.
    pub marker: String,
}

impl Execution {
    /// Letters and digits, which no framework escapes.
    pub(super) fn marker(number: usize) -> String {
        format!("RESULT{number}QZ")
    }

    pub(crate) fn is_of(&self, call: &ToolCall) -> bool {
        self.name == call.name && is_same_call(&self.arguments, &call.arguments)
    }
}

impl Record {
    pub(crate) fn requests_to(&self, model: Model) -> impl Iterator<Item = &Arc<ModelRequest>> {
        self.requests.iter().filter(move |request| request.model == model)
    }

    /// The conversation's latest request. An aside, as for a title, has no tools and no history.
    pub(crate) fn last_request(&self) -> Judged<Arc<ModelRequest>> {
        let requests = || self.requests_to(Model::Agent);
        let is_aside = |request: &ModelRequest| {
            request.body["tools"].is_null() && request.messages().len() <= 2
        };
        let latest = requests().filter(|request| !is_aside(request)).last();
        latest.or_else(|| requests().last()).cloned().ok_or_else(|| {
            Stop::wrong(
                "the agent never asked the stage's model",
                "a request for the model agent",
                "none",
            )
        })
    }

    /// Fails the case unless exactly these calls have executed, in any order.
    pub(crate) fn require_executed(&self, calls: &[&ToolCall], problem: &str) -> Judged {
        let count = |call| self.executions.iter().filter(|done| done.is_of(call)).count();
        let wanted = |call: &ToolCall| {
            let is_twin = |other: &&&ToolCall| {
                (&other.name, &other.arguments) == (&call.name, &call.arguments)
            };
            calls.iter().filter(is_twin).count()
        };
        let holds = self.executions.len() == calls.len()
            && calls.iter().all(|call| count(call) == wanted(call));
        let expected = list_executions(calls.iter().map(ToString::to_string).collect());
        require(holds, problem, expected, self.describe_executions())
    }

    pub(crate) fn describe_executions(&self) -> String {
        let each = |done: &Arc<Execution>| format!("{}({})", done.name, done.arguments);
        list_executions(self.executions.iter().map(each).collect())
    }

    /// The marker in the result of this call's first execution.
    pub(crate) fn result_marker(&self, call: &ToolCall) -> Judged<&str> {
        let execution = self.executions.iter().find(|done| done.is_of(call));
        execution.map(|done| done.marker.as_str()).ok_or_else(|| {
            Stop::wrong(
                "the call never ran",
                format_args!("an execution of {call}"),
                self.describe_executions(),
            )
        })
    }

    /// Fails the case unless the model's latest request has this call's true result.
    pub(crate) fn require_result_reached(&self, call: &ToolCall) -> Judged {
        let what = format!("the result of {}", call.name);
        self.last_request()?.require_holds(self.result_marker(call)?, &what)
    }
}

fn list_executions(calls: Vec<String>) -> String {
    match calls.as_slice() {
        [] => "no execution".to_owned(),
        [call] => format!("1 execution: {call}"),
        _ => format!("{} executions: {}", calls.len(), calls.join(", ")),
    }
}

impl ModelRequest {
    pub(crate) fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The messages that hold a marker of letters and digits.
    pub(crate) fn holding<'a>(&'a self, marker: &'a str) -> impl Iterator<Item = &'a Value> {
        self.messages().iter().filter(move |message| message.to_string().contains(marker))
    }

    pub(crate) fn holds(&self, marker: &str) -> bool {
        self.holding(marker).next().is_some()
    }

    pub(crate) fn require_holds(&self, marker: &str, what: &str) -> Judged {
        require(
            self.holds(marker),
            format_args!("{what} did not reach the model"),
            format_args!("a request that holds {marker}"),
            format_args!(
                "its messages end with {}",
                self.messages().last().unwrap_or(&Value::Null)
            ),
        )
    }

    /// The tool messages that answer `call`, or `None` if the request does not show that call. It
    /// is found by name and arguments, since an agent may give it another id.
    pub(crate) fn results_for(&self, call: &ToolCall) -> Option<Vec<&Value>> {
        let ids: Vec<&Value> = self
            .messages()
            .iter()
            .filter_map(|message| message["tool_calls"].as_array())
            .flatten()
            .filter(|shown| {
                let arguments = shown["function"]["arguments"].as_str().unwrap_or_default();
                shown["function"]["name"] == call.name && is_same_call(arguments, &call.arguments)
            })
            .map(|shown| &shown["id"])
            .collect();
        let answers =
            |message: &&Value| message["role"] == "tool" && ids.contains(&&message["tool_call_id"]);
        (!ids.is_empty()).then(|| self.messages().iter().filter(answers).collect())
    }

    /// Fails the case if `call` is answered with the result of another call, which was `done`.
    pub(crate) fn require_uncrossed(&self, call: &ToolCall, done: &Execution) -> Judged {
        let mut results = self.results_for(call).into_iter().flatten();
        results.find(|result| result.to_string().contains(&done.marker)).map_or(Ok(()), |result| {
            Err(Stop::wrong("a call was given the other's result", "its own", result))
        })
    }

    /// Fails the case unless the model is told once what became of `call`: by one tool message or,
    /// where the agent builds a prompt without the call, by a message that names its tool.
    pub(crate) fn require_one_result(&self, call: &ToolCall) -> Judged {
        let is_news = |message: &Value| !is_instruction(message) && message["role"] != "assistant";
        let results = self.results_for(call).map_or_else(
            || usize::from(self.holding(&call.name).any(is_news)),
            |results| results.len(),
        );
        let problem = format_args!("the model did not get exactly one result for {call}");
        require(results == 1, problem, "1 result", format_args!("{results} results"))
    }
}

/// A message's content, which is a string or a list of parts.
pub(crate) fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}

/// Whether a model takes this message as the operator's own words.
pub(crate) fn is_instruction(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}
