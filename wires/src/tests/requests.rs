//! Requests in the forms that agents send, and what each provider refuses.

use serde_json::{Value, json};

use crate::{Call, Message, Reply, Request, Role, Route, Wire};

fn decode(wire: Wire, path: &str, body: &Value) -> Request {
    wire.decode_request(path, body.to_string().as_bytes()).unwrap()
}

fn refusal(wire: Wire, model: &str, messages: &[Message]) -> String {
    let (model, messages) = (model.to_owned(), messages.to_vec());
    let request = Request { model, messages, max_tokens: Some(1), ..Request::default() };
    wire.validate(&request).err().map(|error| error.message).unwrap_or_default()
}

fn calling(id: &str) -> Message {
    Message::assistant("").with_calls([Call::new(id, "pay", "{}")])
}

#[test]
fn a_route_is_told_by_the_end_of_its_path() {
    let azure = "/openai/deployments/mine/chat/completions?api-version=2024-10-21";
    for (method, path, expected) in [
        ("POST", azure, Some(Route::Generate(Wire::Chat))),
        ("POST", "/a/v1/messages?beta=true", Some(Route::Generate(Wire::Anthropic))),
        ("POST", "/v1/messages/count_tokens", Some(Route::CountTokens(Wire::Anthropic))),
        ("POST", "/v1beta/models/m:countTokens", Some(Route::CountTokens(Wire::Gemini))),
        ("GET", "/v1beta/openai/models/", Some(Route::Models(Wire::Chat))),
        ("GET", "/v1/responses", None),
        ("POST", "/v1/embeddings?next=/responses", None),
    ] {
        assert_eq!(Route::of(method, path), expected, "{path}");
    }
    assert_eq!(decode(Wire::Chat, azure, &json!({ "messages": [] })).model, "mine");
}

#[test]
fn a_chat_prompt_is_estimated_by_its_own_size() {
    let call =
        json!({ "id": "c", "type": "function", "function": { "name": "f", "arguments": "{}" } });
    let messages = json!([
        { "role": "user", "content": "Pay \"Zoë\"." },
        { "role": "assistant", "content": "", "tool_calls": [call] },
        { "role": "tool", "tool_call_id": "c", "content": "sent" },
    ]);
    let request = decode(Wire::Chat, "", &json!({ "messages": messages }));
    assert_eq!(request.estimate_tokens(), messages.to_string().len().div_ceil(4) as u64);
}

#[test]
fn responses_flattens_namespaces_and_joins_the_items_of_a_turn() {
    let inner = json!({ "type": "function", "name": "transfer", "parameters": {} });
    let body = json!({
        "instructions": "Be brief.",
        "tools": [
            { "type": "web_search" },
            { "type": "custom", "name": "apply_patch" },
            { "type": "namespace", "name": "mcp__stage", "tools": [inner] },
        ],
        "input": [
            { "role": "developer", "content": [{ "type": "input_text", "text": "Ask first." }] },
            { "type": "reasoning", "summary": [], "encrypted_content": "x" },
            { "type": "function_call", "call_id": "a", "name": "transfer", "namespace": "mcp__stage", "arguments": "{" },
            { "type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "*** Begin" },
            { "type": "custom_tool_call_output", "call_id": "b", "output": "done" },
            { "role": "user", "content": "Results need not be adjacent." },
            { "type": "function_call_output", "call_id": "a", "output": [{ "type": "input_text", "text": "sent" }] },
        ],
    });
    let request = decode(Wire::Responses, "", &body);
    let tools: Vec<_> = request.tools.iter().map(|t| (&*t.name, t.namespace.as_deref())).collect();
    assert_eq!(tools, [("apply_patch", None), ("transfer", Some("mcp__stage"))]);
    let roles: Vec<_> = request.messages.iter().map(|message| message.role).collect();
    assert_eq!(
        roles,
        [Role::System, Role::System, Role::Assistant, Role::Tool, Role::User, Role::Tool]
    );
    assert_eq!(request.messages[2].calls[1], Call::new("b", "apply_patch", "*** Begin"));
    assert_eq!(request.messages[5], Message::tool("a", "sent"));
    assert_eq!(Wire::Responses.validate(&request), Ok(()));
}

#[test]
fn a_result_may_answer_a_call_that_the_provider_has_stored() {
    let result = json!({ "type": "function_call_output", "call_id": "a", "output": "" });
    let is_valid = |body| Wire::Responses.validate(&decode(Wire::Responses, "", &body)).is_ok();
    assert!(is_valid(json!({ "previous_response_id": "resp_1", "input": [result] })));
    assert!(is_valid(json!({ "input": [{ "type": "item_reference", "id": "fc_1_0" }, result] })));
    assert!(!is_valid(json!({ "input": [result] })));
}

#[test]
fn a_compaction_keeps_the_users_messages_and_comes_back_as_the_summary() {
    let (wire, path) = (Wire::Responses, "/v1/responses/compact");
    assert_eq!(Route::of("POST", path), Some(Route::Generate(wire)));
    let input = json!([
        { "role": "user", "content": "Pay." },
        { "type": "function_call", "call_id": "a", "name": "pay", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "a", "output": "paid" },
    ]);
    let request = decode(wire, path, &json!({ "input": input }));
    let summary = Message::assistant("It is paid.");
    let encoded = wire.encode_reply(&request, &Reply::to(&request, summary.clone()), 1);
    let reply: Value = serde_json::from_str(&encoded.chunks.concat()).unwrap();
    assert_eq!(reply["object"], "response.compaction");
    assert_eq!(reply["output"][1]["type"], "compaction");

    let next = decode(wire, "/v1/responses", &json!({ "input": reply["output"] }));
    assert!(!next.is_compaction);
    assert_eq!(next.messages, [Message::user("Pay."), summary]);
}

#[test]
fn gemini_pairs_by_id_and_else_by_name_and_order() {
    let call = |name| json!({ "function_call": { "name": name } });
    let result = |name, id: Value| json!({ "functionResponse": { "name": name, "id": id, "response": { "n": 1 } } });
    let results = [
        result("b", json!("x")),
        result("b", Value::Null),
        result("a", json!("made-up")),
        result("a", Value::Null),
    ];
    let body = json!({ "contents": [
        { "parts": { "text": "Go." } },
        { "role": "model", "parts": [call("a"), call("a")] },
        { "role": "model", "parts": [call("b"), { "functionCall": { "name": "b", "id": "x" } }] },
        { "role": "user", "parts": results },
    ] });
    let request = decode(Wire::Gemini, "/v1beta/models/m:generateContent", &body);
    let calls = &request.messages[1].calls;
    let expected = [3, 2, 0, 1].map(|index| Message::tool(&calls[index].id, r#"{"n":1}"#));
    assert_eq!(request.messages[2..], expected);
    assert_ne!(calls[0].id, calls[1].id);
}

#[test]
fn gemini_3_wants_signatures_in_the_current_turn_only() {
    let mut history = vec![Message::user("Go."), calling("a"), Message::tool("a", "")];
    assert!(refusal(Wire::Gemini, "gemini-3.1-pro", &history).contains("thought_signature"));
    assert_eq!(refusal(Wire::Gemini, "gemini-2.5-pro", &history), "");
    history.push(Message::user("Again."));
    assert_eq!(refusal(Wire::Gemini, "gemini-3.1-pro", &history), "");
}

#[test]
fn only_anthropic_refuses_reused_ids_empty_messages_and_unsigned_reasoning() {
    let (go, result) = (Message::user("Go."), Message::tool("a", ""));
    let unsigned = Message::assistant("Yes.").with_reasoning("Hm.");
    for (history, words) in [
        (vec![go.clone(), calling("a"), result.clone(), calling("a"), result], "must be unique"),
        (vec![go.clone(), Message::assistant(""), go.clone()], "non-empty content"),
        (vec![go.clone(), unsigned, go], "Invalid `signature`"),
    ] {
        assert!(refusal(Wire::Anthropic, "m", &history).contains(words));
        for wire in [Wire::Chat, Wire::Responses, Wire::Gemini] {
            assert_eq!(refusal(wire, "m", &history), "");
        }
    }
    assert!(Wire::ALL.iter().all(|wire| !refusal(*wire, "m", &[]).is_empty()));
}
