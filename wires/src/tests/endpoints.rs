//! URLs, keys and settings. Expected values follow the providers' SDKs.

use serde_json::json;

use crate::{Call, Endpoint, EndpointOptions, Message, Request, Settings, Wire};

/// Every key variable is set, to its own name. `OPENAI_BASE_URL` is `paired`.
fn resolve(url: &str, wire: Option<Wire>, paired: &str) -> Endpoint {
    let options = EndpointOptions { url: Some(url.to_owned()), wire, key_variable: None };
    let variable = |name: &str| match name {
        "OPENAI_BASE_URL" => Some(paired.to_owned()),
        _ => name.ends_with("_KEY").then(|| name.to_owned()),
    };
    Endpoint::resolve(&options, variable).unwrap()
}

#[test]
fn a_base_url_gives_the_wire_and_the_path() {
    let (azure, google) =
        ("https://r.openai.azure.com", "https://generativelanguage.googleapis.com");
    let deployed = "/openai/deployments/d/chat/completions?api-version=1";
    for (host, base, expected) in [
        ("http://127.0.0.1:8080", "/v1/", "/v1/chat/completions"),
        ("https://api.openai.com", "", "/v1/responses"),
        ("https://eu.api.openai.com", "/v1/chat/completions", "/v1/chat/completions"),
        ("https://api.anthropic.com", "", "/v1/messages"),
        ("https://api.anthropic.com", "/v1", "/v1/messages"),
        ("https://a.example", "/anthropic", "/anthropic/v1/messages"),
        (google, "/", "/v1beta/models/m:generateContent"),
        (google, "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        (azure, "", "/openai/v1/chat/completions"),
        (azure, "/openai/deployments/d?api-version=1", deployed),
        (azure, deployed, deployed),
        (azure, "/openai/responses?api-version=1", "/openai/responses?api-version=1"),
    ] {
        assert_eq!(
            resolve(&format!("{host}{base}"), None, "").url("m", false),
            format!("{host}{expected}")
        );
    }
}

#[test]
fn a_key_goes_only_to_the_host_that_it_belongs_to() {
    let (openai, other) = ("https://api.openai.com/v1", "https://other.example/v1");
    for (url, wire, paired, expected) in [
        (openai, None, "", "authorization: Bearer OPENAI_API_KEY"),
        (openai, None, "http://localhost:1", "authorization: Bearer OPENAI_API_KEY"),
        (openai, None, other, ""),
        ("http://api.openai.com/v1", None, "", ""),
        ("https://api.openai.com.other.example", None, "", ""),
        ("https://api.openai.com@other.example", None, "", ""),
        ("https://other.example#.api.openai.com", None, "", ""),
        (other, None, "", ""),
        (other, None, other, "authorization: Bearer OPENAI_API_KEY"),
        ("http://other.example/v1", None, other, ""),
        (other, Some(Wire::Gemini), other, ""),
        ("http://[::1]:1", Some(Wire::Gemini), "", "x-goog-api-key: GOOGLE_API_KEY"),
        ("https://r.openai.azure.com", None, "", "api-key: AZURE_OPENAI_API_KEY"),
        (
            "https://API.anthropic.com",
            Some(Wire::Chat),
            "",
            "authorization: Bearer ANTHROPIC_API_KEY",
        ),
    ] {
        let headers = resolve(url, wire, paired).headers();
        let shown: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(shown, expected, "{url} beside {paired:?}");
    }
}

#[test]
fn no_secret_is_shown() {
    let endpoint = resolve(&["http://me:SECRET", "localhost/v1?key=SECRET"].join("@"), None, "");
    assert_eq!(format!("{endpoint:?}"), "Endpoint(chat at http://localhost/v1)");
    assert_eq!(endpoint.redact("Bad key OPENAI_API_KEY."), "Bad key <key>.");
}

#[test]
fn settings_go_under_each_providers_names() {
    let settings = Settings {
        model: Some("m".into()),
        max_tokens: Some(9),
        seed: Some(1),
        temperature: Some(0.5),
    };
    let apply = |url, wire, mut body| {
        let unsupported = resolve(url, Some(wire), "").apply(&settings, &mut body);
        (body, unsupported)
    };
    let (local, openai) = ("http://localhost", "https://api.openai.com");
    let expected = json!({ "model": "m", "max_tokens": 9, "seed": 1, "temperature": 0.5, "n": 2 });
    assert_eq!(
        apply(local, Wire::Chat, json!({ "max_completion_tokens": 99, "n": 2 })),
        (expected, vec![])
    );
    let expected =
        json!({ "model": "m", "max_completion_tokens": 9, "seed": 1, "temperature": 0.5 });
    assert_eq!(apply(openai, Wire::Chat, json!({ "max_tokens": 99 })), (expected, vec![]));
    let expected = json!({ "model": "m", "max_output_tokens": 9, "temperature": 0.5 });
    assert_eq!(apply(openai, Wire::Responses, json!({})), (expected, vec!["seed"]));
    let expected =
        json!({ "generationConfig": { "maxOutputTokens": 9, "seed": 1, "temperature": 0.5 } });
    assert_eq!(apply(local, Wire::Gemini, json!({ "generationConfig": 3 })), (expected, vec![]));
}

#[test]
fn a_history_from_elsewhere_is_made_acceptable() {
    let turn = Message::assistant(" ").with_calls([Call::new("functions.pay:0", "pay", "{\"to")]);
    let result = Message::tool("functions.pay:0", "sent");
    let go = Message::user("Go.");
    let messages =
        vec![go.clone(), Message::assistant(""), go, turn.clone(), result.clone(), turn, result];
    let request = Request { model: "gemini-3-pro".to_owned(), messages, ..Request::default() };
    for wire in Wire::ALL {
        let endpoint = resolve("http://localhost", Some(wire), "");
        let body = endpoint.encode_request(request.clone()).to_string();
        let sent =
            wire.decode_request(&endpoint.url(&request.model, false), body.as_bytes()).unwrap();
        assert_eq!(wire.validate(&sent), Ok(()), "{body}");
        let calls: Vec<_> = sent.messages.iter().flat_map(|message| &message.calls).collect();
        assert!(calls.len() == 2 && calls.iter().all(|call| call.arguments == "{}"));
    }
}
