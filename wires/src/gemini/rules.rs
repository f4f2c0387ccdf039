//! What Gemini refuses.

use crate::conversation::{Message, Request, Role};

/// The first reason for which the request would be refused.
pub(super) fn refusal(request: &Request) -> Option<String> {
    let start = request.messages.iter().take_while(|message| message.role == Role::System).count();
    let messages = &request.messages[start..];
    if messages.is_empty() {
        return Some("* GenerateContentRequest.contents: contents is not specified".to_owned());
    }
    let unsigned = || unsigned_call(messages).filter(|_| requires_signatures(&request.model));
    broken_pair(messages).map(str::to_owned).or_else(unsigned)
}

/// Signatures are optional before Gemini 3.
pub(crate) fn requires_signatures(model: &str) -> bool {
    let model = model.trim_start_matches("models/");
    let version = model.strip_prefix("gemini-").and_then(|rest| rest.split(['.', '-']).next());
    version.and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major >= 3)
}

/// The provider counts the results of a turn, and does not match them by id.
fn broken_pair(messages: &[Message]) -> Option<&'static str> {
    messages.chunk_by(|_, next| next.role == Role::Tool).find_map(|group| {
        let results = group.iter().filter(|message| message.role == Role::Tool).count();
        match group[0].calls.len() {
            calls if calls == results => None,
            0 => Some(
                "Please ensure that function response turn comes immediately after a function call \
                 turn.",
            ),
            _ => Some(
                "Please ensure that the number of function response parts is equal to the number of \
                 function call parts of the function call turn.",
            ),
        }
    })
}

/// Only the first call of each step since the user last spoke must have its signature.
fn unsigned_call(messages: &[Message]) -> Option<String> {
    let turn = messages.iter().enumerate().rev().take_while(|(_, m)| m.role != Role::User);
    let mut first_calls = turn.filter_map(|(index, message)| Some((index, message.calls.first()?)));
    let (index, call) = first_calls.find(|(_, call)| call.signature.is_none())?;
    Some(format!(
        "Function call is missing a thought_signature in functionCall parts. This is required for \
         tools to work correctly, and missing thought_signature may lead to degraded model \
         performance. Additional data, function call `default_api:{}` , position {}.",
        call.name,
        index + 1
    ))
}
