//! Seeded conversations: what is encoded is decoded again, and damage is refused without a panic.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{Call, ErrorKind, Finish, Message, ProviderError, Reply, Request, Tool, Usage, Wire};

const SEEDS: u64 = 60;

fn words(rng: &mut Rng) -> String {
    let pieces =
        ["a", " ", "é", "🦀", "\"", "\\", "\n\n", "\r\n", "data: [DONE]", "{", "\u{2028}", "\0"];
    (0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]).chain(["."]).collect()
}

/// A turn that has only what `wire` can carry.
fn turn(rng: &mut Rng, wire: Wire, number: usize) -> Message {
    let calls: Vec<_> = (0..rng.usize(..4))
        .map(|index| Call {
            signature: (matches!(wire, Wire::Chat | Wire::Gemini) && rng.bool())
                .then(|| words(rng)),
            namespace: (wire == Wire::Responses && rng.bool()).then(|| words(rng)),
            ..Call::new(
                format!("c{number}_{index}"),
                "pay",
                json!({ "to": words(rng) }).to_string(),
            )
        })
        .collect();
    let text = if calls.is_empty() || rng.bool() { words(rng) } else { String::new() };
    let mut message = Message::assistant(text).with_calls(calls);
    let others = message.parts().len();
    for position in 0..if wire == Wire::Chat { 1 } else { others } {
        if rng.bool() {
            message = message.with_reasoning(words(rng));
            let block = message.reasoning.last_mut().unwrap();
            (block.position, block.signature) =
                (position, (wire != Wire::Chat).then(|| words(rng)));
        }
    }
    message
}

fn reply(rng: &mut Rng, wire: Wire, number: usize) -> Reply {
    let message = turn(rng, wire, number);
    let finish = rng.choice([Finish::of(&message), Finish::Length, Finish::Filtered]).unwrap();
    let (input, output) = (rng.u64(..1 << 40), rng.u64(..1 << 40));
    let (cached, reasoning) = (Some(rng.u64(..=input)), Some(rng.u64(..=output)));
    Reply { message, finish, usage: Some(Usage { input, output, cached, reasoning }) }
}

/// A history whose turns came through `wire`, as a client's do.
fn request(rng: &mut Rng, wire: Wire) -> Request {
    let (stream, required_tool) = (rng.bool(), rng.bool().then(|| "pay".to_owned()));
    let mut request = Request {
        model: "m".to_owned(),
        messages: vec![Message::system(words(rng)), Message::user(words(rng))],
        tools: vec![Tool::new("pay", words(rng), json!({ "type": "object" }))],
        stream,
        stream_usage: stream && wire == Wire::Chat,
        max_tokens: Some(rng.u64(1..9999)),
        response_schema: rng.bool().then(|| json!({ "type": "string" })),
        requires_call: required_tool.is_some() || rng.bool(),
        required_tool,
        ..Request::default()
    };
    for number in 0..rng.usize(..4) {
        let body = wire.encode_reply(&request, &reply(rng, wire, number), number).body();
        let turn = wire.decode_reply(200, &body).unwrap().message;
        let mut next: Vec<_> =
            turn.calls.iter().map(|c| Message::tool(&c.id, words(rng))).collect();
        next.extend((next.is_empty() || rng.bool()).then(|| Message::user(words(rng))));
        request.messages.push(turn);
        request.messages.extend(next);
    }
    request
}

fn for_each_case(test: impl Fn(&mut Rng, Wire, Request)) {
    for (seed, wire) in (0..SEEDS).flat_map(|seed| Wire::ALL.map(|wire| (seed, wire))) {
        println!("seed {seed} on {wire}");
        let rng = &mut Rng::with_seed(seed);
        let request = request(rng, wire);
        test(rng, wire, request);
    }
}

fn path(wire: Wire, request: &Request) -> String {
    wire.client().path(&request.model, request.stream)
}

#[test]
fn a_request_comes_through_whole_and_is_valid() {
    for_each_case(|_, wire, request| {
        let body = wire.encode_request(&request).to_string();
        assert_eq!(
            wire.decode_request(&path(wire, &request), body.as_bytes()),
            Ok(request.clone())
        );
        assert_eq!(wire.validate(&request), Ok(()));
    });
}

#[test]
fn a_history_without_one_result_or_one_turn_of_calls_is_refused() {
    for_each_case(|_, wire, request| {
        for (index, message) in request.messages.iter().enumerate() {
            if message.call_id.is_some() || !message.calls.is_empty() {
                let mut broken = request.clone();
                broken.messages.remove(index);
                assert_eq!(wire.validate(&broken).unwrap_err().kind, ErrorKind::InvalidRequest);
            }
        }
    });
}

#[test]
fn a_reply_comes_through_whole() {
    for_each_case(|rng, wire, mut request| {
        request.stream_as_array = wire == Wire::Gemini && rng.bool();
        let sent = reply(rng, wire, 9);
        let mut read =
            wire.decode_reply(200, &wire.encode_reply(&request, &sent, 9).body()).unwrap();
        // Decoding also keeps the wire's own form, to send back.
        read.message.item_id = None;
        read.message.reasoning.iter_mut().for_each(|block| block.original = None);
        for call in &mut read.message.calls {
            (call.item_id, call.extra) = Default::default();
        }
        assert_eq!(read, sent);
    });
}

#[test]
fn a_reply_that_is_cut_anywhere_is_an_error_or_has_lost_nothing() {
    for_each_case(|rng, wire, request| {
        let encoded = wire.encode_reply(&request, &reply(rng, wire, 9), 9);
        let body = encoded.body();
        let whole = wire.decode_reply(200, &body).unwrap();
        let between = (0..encoded.chunks.len()).map(|count| encoded.chunks[..count].concat().len());
        for end in between.chain((0..4).map(|_| rng.usize(..body.len()))) {
            match wire.decode_reply(200, &body[..body.floor_char_boundary(end)]) {
                Ok(read) => {
                    assert_eq!((&read.message, &read.finish), (&whole.message, &whole.finish))
                }
                Err(error) => {
                    assert!(matches!(error.kind, ErrorKind::Truncated | ErrorKind::Malformed))
                }
            }
        }
    });
}

#[test]
fn an_error_keeps_its_kind_under_its_status_inside_a_success_and_in_a_stream() {
    use ErrorKind::{Authentication, NotFound, RateLimit, Server};
    for wire in Wire::ALL {
        let errors =
            [Authentication, NotFound, RateLimit, Server].map(|k| ProviderError::new(k, "No."));
        for error in errors.into_iter().chain([wire.overflow(9, 8)]) {
            let encoded = wire.encode_error(&error);
            let stream = wire.encode_stream_error(&error, 1);
            for (status, body) in
                [(encoded.status, encoded.body()), (200, encoded.body()), (200, stream)]
            {
                let read = wire.decode_reply(status, &body).unwrap_err();
                assert_eq!((read.kind, &read.message), (error.kind, &error.message), "{body}");
            }
        }
    }
}

/// Puts a value of another type at some places.
fn damage(rng: &mut Rng, value: &mut Value) {
    let odd =
        [json!(null), json!(-1), json!(u64::MAX), json!(""), json!([]), json!([[]]), json!({})];
    match value {
        _ if rng.u8(..12) == 0 => *value = rng.choice(odd).unwrap(),
        Value::Array(items) => items.iter_mut().for_each(|item| damage(rng, item)),
        Value::Object(members) => members.values_mut().for_each(|member| damage(rng, member)),
        _ => {}
    }
}

#[test]
fn nothing_panics_on_values_of_the_wrong_type() {
    for_each_case(|rng, wire, request| {
        let mut body = wire.encode_request(&request);
        damage(rng, &mut body);
        let encoded = wire.encode_reply(&request, &reply(rng, wire, 9), 9).body();
        let events: Vec<Value> = crate::sse::payloads(&encoded)
            .iter()
            .flat_map(|data| serde_json::from_str(data))
            .collect();
        let mut answer = serde_json::from_str(&encoded).unwrap_or(Value::from(events));
        damage(rng, &mut answer);
        for reader in Wire::ALL {
            let outcomes = (
                reader.decode_request(&path(wire, &request), body.to_string().as_bytes()),
                reader.decode_reply(200, &answer.to_string()),
            );
            if let Ok(request) = &outcomes.0 {
                let _ = (reader.validate(request), request.estimate_tokens());
                assert!(wire.encode_request(request).is_object());
            }
            if let Ok(reply) = &outcomes.1 {
                assert_eq!(wire.encode_reply(&request, reply, 9).status, 200);
            }
        }
    });
}

#[test]
fn what_is_not_json_or_is_nested_too_deeply_is_refused() {
    let deep = format!(r#"{{"messages":{}"#, "[".repeat(100_000));
    for wire in Wire::ALL {
        for body in ["", "<html>", "[]", "null", "data: 1\n\n", &deep] {
            assert!(wire.decode_request("", body.as_bytes()).is_err());
            assert!(wire.decode_reply(200, body).is_err());
        }
        assert!(wire.decode_request("", b"{\"model\":\"\xff\"}").is_err());
    }
}
