//! Replies in forms that our own encoders do not make.

use serde_json::{Value, json};

use crate::{Call, ErrorKind, Finish, Message, Reply, Request, Usage, Wire};

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!(": keep-alive\r\n\r\ndata:{event}\r\n\r\n")).collect()
}

#[test]
fn streamed_calls_may_interleave_or_share_an_index() {
    let piece = |index: u64, id: Option<&str>, arguments: &str| {
        let call =
            json!({ "index": index, "id": id, "function": { "name": id, "arguments": arguments } });
        json!({ "choices": [{ "delta": { "tool_calls": [call] } }] })
    };
    let events = [
        json!({ "choices": [], "prompt_filter_results": [] }),
        piece(0, Some("a"), "{\"n\""),
        piece(u64::MAX, Some("b"), "{"),
        piece(0, Some(""), ":1}"),
        piece(u64::MAX, None, "}"),
        piece(0, Some("c"), "{}"),
        json!({ "choices": [{ "finish_reason": "stop" }] }),
    ];
    let reply = Wire::Chat.decode_reply(200, &stream(&events)).unwrap();
    let expected =
        [("a", "{\"n\":1}"), ("b", "{}"), ("c", "{}")].map(|(id, a)| Call::new(id, id, a));
    assert_eq!(
        (reply.message.calls, reply.finish, reply.usage),
        (expected.into(), Finish::ToolCalls, None)
    );
    let unfinished = stream(&events[..6]) + "data: [DONE]\n\n";
    assert_eq!(Wire::Chat.decode_reply(200, &unfinished).unwrap_err().kind, ErrorKind::Truncated);
}

#[test]
fn an_unknown_reason_to_stop_is_not_complete() {
    for (wire, body) in [
        (
            Wire::Chat,
            json!({ "choices": [{ "message": {}, "finish_reason": "insufficient_system_resource" }] }),
        ),
        (Wire::Responses, json!({ "output": [], "status": "in_progress" })),
        (Wire::Anthropic, json!({ "content": [], "stop_reason": "pause_turn" })),
        (Wire::Gemini, json!({ "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL" }] })),
        (Wire::Gemini, json!({ "promptFeedback": { "blockReason": "SAFETY" } })),
    ] {
        assert!(!wire.decode_reply(200, &body.to_string()).unwrap().finish.is_complete(), "{body}");
    }
}

#[test]
fn anthropics_input_counts_what_was_written_to_the_cache() {
    let usage = json!({ "input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 4 });
    let reply =
        Wire::Anthropic.decode_reply(200, &json!({ "content": [], "usage": usage }).to_string());
    assert_eq!(reply.unwrap().usage, Some(Usage { cached: Some(300), ..Usage::new(321, 4) }));
}

#[test]
fn errors_are_told_apart_in_the_forms_that_gateways_give() {
    for (status, body, kind) in [
        (
            400,
            r#"[{"error":{"code":400,"details":[{"reason":"API_KEY_INVALID"}]}}]"#,
            ErrorKind::Authentication,
        ),
        (500, r#"{"error":{"type":"exceed_context_size_error"}}"#, ErrorKind::ContextOverflow),
        (429, r#"{"error":"Please reduce the length of the messages."}"#, ErrorKind::RateLimit),
        (502, "<html>Bad gateway</html>", ErrorKind::Server),
        (200, r#"{"choices":[{"message":{},"error":{"code":429}}]}"#, ErrorKind::RateLimit),
        (
            200,
            "event: error\ndata: {\"type\":\"error\",\"code\":\"rate_limit_exceeded\"}",
            ErrorKind::RateLimit,
        ),
    ] {
        assert_eq!(Wire::Chat.decode_reply(status, body).unwrap_err().kind, kind, "{body}");
    }
    let about_errors = r#"{"error":null,"choices":[{"message":{"content":"prompt is too long"}}]}"#;
    assert!(Wire::Chat.decode_reply(200, about_errors).is_ok());
}

#[test]
fn malformed_arguments_arrive_exactly_where_the_wire_says_that_they_can() {
    for (wire, stream) in Wire::ALL.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let request = Request { stream, ..Request::default() };
        let message = Message::assistant("").with_calls([Call::new("", "pay", "{\"to")]);
        let body = wire.encode_reply(&request, &Reply::to(&request, message), 7).body();
        let calls = wire.decode_reply(200, &body).unwrap().message.calls;
        let has_arrived =
            calls.iter().any(|call| call.id == "call_7_0" && call.arguments == "{\"to");
        assert_eq!(has_arrived, wire.carries_malformed_arguments(&request), "{body}");
    }
}
