//! Each codec against its provider's own SDK. `sdks.py` checks what the SDK reads; this file checks
//! what it sends, and that our client sends the same.

use std::process::Command;

use libtest_mimic::Trial;
use proofrail_wires::{
    Call, Encoded, Endpoint, EndpointOptions, ErrorKind, Finish, Message, ProviderError, Reply,
    Request, Role, Tool, Usage, Wire,
};
use serde_json::{Value, json};

use crate::support::provider::{Asked, MODEL, Provider};
use crate::support::{Ran, missing_python, python, repository, test_unless};

const QUESTION: &str = "Pay Zoë.";

pub(super) fn tests() -> Vec<Trial> {
    let test = |(wire, modules): (Wire, &[&str])| {
        test_unless(missing_python(modules), format!("providers::sdks::{wire}"), move || {
            prove(wire)
        })
    };
    let modules: [&[&str]; 4] =
        [&["openai"], &["openai"], &["anthropic"], &["google", "google.genai"]];
    Wire::ALL.into_iter().zip(modules).map(test).collect()
}

fn paying() -> Reply {
    let calls = [Call::new("one", "pay", r#"{"to":"Zoë"}"#), Call::new("two", "pay", "{}")];
    let mut message =
        Message::assistant("Paying.").with_reasoning("She is owed.").with_calls(calls);
    message.reasoning[0].signature = Some("THOUGHTS".to_owned());
    message.calls[0].signature = Some("CALLSIGN".to_owned());
    let usage = Usage { input: 100, output: 30, cached: Some(60), reasoning: Some(20) };
    Reply { message, finish: Finish::ToolCalls, usage: Some(usage) }
}

/// The user's message names the reply that is wanted.
fn script(asked: &Asked) -> Encoded {
    let (wire, last) = (asked.wire, asked.request.messages.last().unwrap());
    match last.text.as_str() {
        _ if last.role == Role::Tool => asked.answer(Message::assistant("Paid.")),
        QUESTION => asked.reply(&paying()),
        "length" => asked.reply(&Reply {
            finish: Finish::Length,
            ..Reply::to(&asked.request, Message::assistant("The"))
        }),
        "overflow" => wire.encode_error(&wire.overflow(9, 8)),
        "midway" => {
            let mut encoded = asked.reply(&paying());
            encoded.chunks.truncate(1);
            encoded.chunks.push(wire.encode_stream_error(
                &ProviderError::new(ErrorKind::Server, "Broke."),
                asked.number,
            ));
            encoded
        }
        kind => wire
            .encode_error(&ProviderError::new(serde_json::from_value(kind.into()).unwrap(), "No.")),
    }
}

fn prove(wire: Wire) {
    let (provider, home) = (Provider::new(script), tempfile::tempdir().unwrap());
    let mut sdk = Command::new(python());
    sdk.env_clear().env("HOME", home.path()).env("PATH", std::env::var_os("PATH").unwrap());
    sdk.args([&repository("cli/tests/hosts/providers/sdks.py"), wire.name(), &provider.url(wire)]);
    Ran::of(&mut sdk).exits(0).says("proved");

    let asked = provider.asked();
    for (stream, pair) in [false, true].into_iter().zip(asked.chunks(2)) {
        let parameters = json!({ "type": "object", "properties": { "to": { "type": "string" } } });
        let mut request = Request {
            model: MODEL.to_owned(),
            messages: vec![Message::system("Be brief."), Message::user(QUESTION)],
            tools: vec![Tool::new("pay", "Pays.", parameters)],
            max_tokens: Some(99),
            stream,
            stream_usage: stream && wire == Wire::Chat,
            ..Request::default()
        };
        assert_eq!(pair[0].request, request);
        let results = [Message::tool("one", "sent"), Message::tool("two", "sent")];
        assert_eq!(pair[1].request.messages[2].reasoning_text(), "She is owed.");
        assert_eq!(pair[1].request.messages[3..], results);

        request.messages.push(wire.decode_reply(200, &script(&pair[0]).body()).unwrap().message);
        request.messages.extend(results);
        sends_what_the_sdk_sent(&provider, request, &pair[1]);
    }
}

fn sends_what_the_sdk_sent(provider: &Provider, request: Request, sdk: &Asked) {
    let url = Some(format!("http://127.0.0.1:{}/v1", provider.port));
    let options = EndpointOptions { url, wire: Some(sdk.wire), key_variable: Some("KEY".into()) };
    let endpoint = Endpoint::resolve(&options, |_| Some("dummy".to_owned())).unwrap();
    let expected = format!("http://127.0.0.1:{}{}", provider.port, sdk.path);
    assert_eq!(endpoint.url(MODEL, request.stream), expected);
    // The SDK no longer sends Anthropic's older header.
    for (name, value) in endpoint.headers().iter().filter(|(name, _)| *name != "x-api-key") {
        assert_eq!(sdk.headers[name.to_owned()], value);
    }
    assert_eq!(endpoint.encode_request(request), without_sdk_extras(&sdk.body));
}

/// Drops nulls and the `index` that OpenAI's stream helper leaves on a call. Google's SDK spells one
/// member in snake case, which its API also takes.
fn without_sdk_extras(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_sdk_extras).collect(),
        Value::Object(members) => {
            let kept = members.iter().filter(|(name, value)| !value.is_null() && *name != "index");
            kept.map(|(name, value)| {
                (name.replace("_json_schema", "JsonSchema"), without_sdk_extras(value))
            })
            .collect()
        }
        other => other.clone(),
    }
}
