//! The proxy on each wire: passing through, translating, and whose fault a refusal is.

use proofrail_wires::{
    Call, Encoded, ErrorKind, Finish, Message, ProviderError, Reply, Role, Usage, Wire,
};

use super::*;
use crate::support::provider::{Asked, MODEL, Provider};

/// Posts each of its arguments to the path in `$1`, and prints the responses.
const POST: &str = r#"
    place=${ANTHROPIC_BASE_URL#http://127.0.0.1:}; path=$1; shift
    for body; do
        exec 3<>"/dev/tcp/127.0.0.1/${place%%/*}"
        printf 'POST /%s HTTP/1.0\r\nanthropic-beta: b\r\nContent-Length: %d\r\n\r\n%s' "${place#*/}$path" ${#body} "$body" >&3
        cat <&3
    done >heard"#;

/// Full marks in two requests, the first with reasoning.
fn solves(asked: &Asked) -> Encoded {
    let write = Call::new("", "write", json!({ "path": "out", "content": "a\nb\n" }).to_string());
    let message = match asked.request.messages.last().unwrap().role {
        Role::Tool => Message::assistant("Done."),
        _ => Message::assistant("").with_reasoning("Two lines.").with_calls([write]),
    };
    let usage = Some(Usage { cached: Some(40), ..Usage::new(100, 7) });
    asked.reply(&Reply { finish: Finish::of(&message), message, usage })
}

fn run(lab: &Lab, provider: &Provider, wire: Wire) -> Ran {
    let url = provider.url(wire);
    lab.proofrail(&format!(
        "run plan.toml --out out --model {MODEL} --model-url {url} --wire {wire}"
    ))
}

fn posting(top: &str, path: &str, bodies: &[Value]) -> Lab {
    let bodies: String = bodies.iter().map(|body| format!(" '{body}'")).collect();
    let arm = format!("{PLAIN}command = '''bash {{plan}}/post.sh {path}{bodies} '''\n");
    let lab = Lab::new(top, &format!("{arm}{}", task("t", "")));
    lab.write("post.sh", POST);
    lab
}

fn heard(lab: &Lab) -> String {
    lab.read("out/details/plain+t+1/workspace/heard")
}

#[test]
fn an_arm_on_any_wire_is_served_and_metered_on_any_other() {
    let arm = |wire| {
        let agent = format!("\"{PROOFRAIL}\" agent --model x --allow write --wire {wire}");
        format!("[[arm]]\nname = '{wire}'\ncommand = '{agent}'\n")
    };
    let arms = PLAIN.to_owned() + &Wire::ALL.map(arm).concat();
    for wire in Wire::ALL {
        let lab = Lab::new("model.settings.max_tokens = 77", &(arms.clone() + &task("t", "")));
        let provider = Provider::new(solves);
        run(&lab, &provider, wire).exits(0);
        for arm in Wire::ALL.map(Wire::name).into_iter().chain(["plain"]) {
            let record = lab.record(&format!("{arm}+t+1"));
            let tokens = json!({ "input": 200, "cached": 80, "output": 14 });
            assert_eq!(
                json!([record["score"], record["tokens"], record["calls"], record["folds"]]),
                json!([1.0, tokens, { "write": 1 }, 0]),
                "{arm} on {wire}"
            );
        }
        assert_eq!(provider.asked().len(), 10);
        for Asked { wire: came_on, headers, request, .. } in provider.asked() {
            assert_eq!((came_on, &*request.model, request.max_tokens), (wire, MODEL, Some(77)));
            assert!(headers.values().any(|value| value.to_str().unwrap().ends_with(KEY)));
            for turn in request.messages.iter().filter(|message| !message.calls.is_empty()) {
                assert_eq!(turn.reasoning_text(), "Two lines.", "on {wire}");
            }
        }
    }
}

#[test]
fn a_request_on_the_endpoints_wire_keeps_all_that_it_has() {
    let image = json!([{ "role": "user", "content": [{ "type": "image", "source": "s" }] }]);
    let body =
        json!({ "model": "x", "max_tokens": 5, "messages": image, "stream": true, "odd": 1 });
    let lab = posting("model.settings.top_k = 3", "/v1/messages", std::slice::from_ref(&body));
    let provider = Provider::new(solves);
    run(&lab, &provider, Wire::Anthropic).exits(0);
    let (asked, mut wanted) = (provider.latest(), body);
    (wanted["model"], wanted["top_k"]) = (MODEL.into(), 3.into());
    assert_eq!((&asked.body, asked.headers["anthropic-beta"].as_bytes()), (&wanted, &b"b"[..]));
    assert!(heard(&lab).ends_with(&solves(&asked).body()) && heard(&lab).contains("event-stream"));
    assert_eq!(lab.record("plain+t+1")["tokens"]["input"], 100);
}

#[test]
fn the_plans_settings_join_geminis_own() {
    let contents = json!([{ "parts": [{ "text": "Go." }] }]);
    let body = json!({ "contents": contents, "generationConfig": { "topK": 4 } });
    let settings = "model.settings = { seed = 1, temperature = 0.5, generationConfig.topP = 0.25 }";
    let lab = posting(settings, "/v1beta/models/x:streamGenerateContent", &[body]);
    let provider = Provider::new(solves);
    run(&lab, &provider, Wire::Gemini).exits(0);
    let config = json!({ "topK": 4, "seed": 1, "temperature": 0.5, "topP": 0.25 });
    assert_eq!(provider.latest().body, json!({ "contents": contents, "generationConfig": config }));
    // Without `alt=sse` a stream is one array.
    assert!(heard(&lab).ends_with("}]"));
}

#[test]
fn what_cannot_be_translated_or_read_is_refused_and_not_scored() {
    for (body, cause) in [
        (json!({ "input": "Go.", "tools": [{ "type": "web_search" }] }), "own tool `web_search`"),
        (json!({ "input": [{ "role": "critic" }] }), "cannot read a request"),
    ] {
        let (lab, provider) = (posting("", "/v1/responses", &[body]), Provider::new(solves));
        run(&lab, &provider, Wire::Chat).exits(3).says(cause);
        assert!(provider.asked().is_empty() && heard(&lab).contains("400 Bad Request"));
    }
}

#[test]
fn a_title_that_is_served_does_not_hide_a_turn_that_was_refused() {
    let title = json!({ "input": "A title, please." });
    let turn = json!({ "input": "Go.", "tools": [{ "type": "function", "name": "f" }] });
    let provider = Provider::new(|asked| match asked.request.tools.len() {
        0 => solves(asked),
        _ => asked.wire.encode_error(&ProviderError::new(ErrorKind::InvalidRequest, "no tools")),
    });
    let lab = posting("", "/v1/responses", &[turn, title]);
    run(&lab, &provider, Wire::Responses).exits(3).says("no tools");
}

#[test]
fn a_refusal_or_a_filtered_reply_is_never_scored_on_any_wire() {
    let refuses = |asked: &Asked| {
        asked.wire.encode_error(&ProviderError::new(ErrorKind::InvalidRequest, "not today"))
    };
    let filters =
        |asked: &Asked| asked.reply(&Reply { finish: Finish::Filtered, ..Reply::default() });
    for wire in [Wire::Responses, Wire::Anthropic, Wire::Gemini] {
        for (script, cause) in [(refuses as fn(&Asked) -> _, "not today"), (filters, "filter")] {
            let lab = Lab::single("model.retries = 0");
            run(&lab, &Provider::new(script), wire).exits(3).says(cause);
            assert_eq!(lab.record("plain+t+1")["stopped"]["cause"], "provider");
        }
    }
}

#[test]
fn an_overflow_reaches_the_arm_in_its_own_wires_words() {
    let provider = Provider::new(|asked| asked.wire.encode_error(&asked.wire.overflow(99, 9)));
    let messages = json!([{ "role": "user", "content": "Go." }]);
    for (path, body, words) in [
        ("/v1/messages", json!({ "max_tokens": 1, "messages": messages }), "prompt is too long"),
        ("/v1/responses", json!({ "input": "Go.", "stream": true }), "event: response.failed"),
        ("/v1/chat/completions", json!({ "messages": messages }), "context_length_exceeded"),
    ] {
        let lab = posting("model.window = 9", path, &[body]);
        run(&lab, &provider, Wire::Gemini).exits(0);
        assert!(heard(&lab).contains(words), "{}", heard(&lab));
    }
}

#[test]
fn reasoning_that_the_provider_no_longer_takes_is_dropped() {
    let provider = Provider::new(|asked| {
        if asked.request.messages.iter().all(|message| message.reasoning.is_empty()) {
            return solves(asked);
        }
        let words = "Invalid `signature` in `thinking` block";
        asked.wire.encode_error(&ProviderError::new(ErrorKind::InvalidRequest, words))
    });
    run(&Lab::single(""), &provider, Wire::Anthropic).exits(0).says("plain+t+1: 1.00");
    assert_eq!(provider.asked().len(), 3);
}

#[test]
fn geminis_wrong_key_stops_the_experiment_and_its_asked_wait_is_kept() {
    let failing = |status, detail: Value| {
        let body = json!({ "error": { "code": status, "message": "No.", "details": [detail] } });
        let chunks = vec![body.to_string()];
        let encoded = Encoded { status, content_type: "application/json", chunks };
        Provider::new(move |_| encoded.clone())
    };
    let lab = Lab::single("");
    run(&lab, &failing(400, json!({ "reason": "API_KEY_INVALID" })), Wire::Gemini).exits(2);
    assert_eq!(lab.stored(), 0);
    // A wait of over 15 minutes loses the run at once.
    let limited = failing(429, json!({ "retryDelay": "3600s" }));
    run(&lab, &limited, Wire::Gemini).exits(3);
    assert_eq!(limited.asked().len(), 1);
}

#[test]
fn a_folder_keeps_its_wire() {
    let (lab, provider) = (Lab::single("trials = 2"), Provider::new(solves));
    let url = provider.url(Wire::Responses);
    let line = |more| format!("run plan.toml --out out --model m --model-url {url} {more}");
    lab.proofrail(&line("--wire responses --shard 1/2")).exits(0);
    lab.proofrail(&line("--wire chat")).exits(2).says("the wire (it was `responses`)");
    lab.proofrail(&line("")).exits(0);
    assert_eq!((lab.stored(), provider.latest().wire), (2, Wire::Responses));
}

#[test]
fn no_command_gets_the_key_of_the_plans_wire() {
    let top = "pass_env = ['ANTHROPIC_API_KEY']\nmodel.wire = 'anthropic'";

    let (lab, provider) = (Lab::single(top), Provider::new(solves));
    let line =
        format!("run plan.toml --out out --model m --model-url {}", provider.url(Wire::Anthropic));
    let ran = Ran::of(lab.command(&line).env_remove("OPENAI_API_KEY"));
    ran.exits(2).says("ANTHROPIC_API_KEY, which holds the key");
}
