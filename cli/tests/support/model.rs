//! A model on loopback whose replies a test decides.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// Every reply of [`message`] reports these prompt, cached and completion tokens.
pub(crate) const USAGE: [u64; 3] = [100, 40, 7];

pub(crate) struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    _serving: tokio::sync::oneshot::Sender<()>,
}

impl Model {
    /// `reply` gets each request with its number from 0, and may block. A request's
    /// `authorization` header is added to it as a member.
    pub(crate) fn new(reply: impl Fn(&Value, usize) -> Response + Send + Sync + 'static) -> Self {
        let (requests, reply) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(reply));
        let kept = requests.clone();
        let complete = move |headers: HeaderMap, body: String| async move {
            let mut request: Value = serde_json::from_str(&body).unwrap();
            request["authorization"] =
                json!(headers.get("authorization").map(|key| key.to_str().unwrap()));
            let number = {
                let mut kept = kept.lock().unwrap();
                kept.push(request.clone());
                kept.len() - 1
            };
            tokio::task::spawn_blocking(move || reply(&request, number)).await.unwrap()
        };
        let router =
            axum::Router::new().route("/v1/chat/completions", axum::routing::post(complete));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (_serving, stop) = tokio::sync::oneshot::channel();
        proofrail_stage::serve(listener, router, stop).unwrap();
        Self { url, requests, _serving }
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }
}

pub(crate) fn usage() -> Value {
    let [input, cached, output] = USAGE;
    json!({ "prompt_tokens": input, "prompt_tokens_details": { "cached_tokens": cached }, "completion_tokens": output })
}

pub(crate) fn message(message: Value) -> Response {
    json!({ "choices": [{ "message": message }], "usage": usage() }).to_string().into_response()
}

pub(crate) fn says(text: &str) -> Response {
    message(json!({ "content": text }))
}

pub(crate) fn calls(name: &str, arguments: Value) -> Response {
    let function = json!({ "name": name, "arguments": arguments.to_string() });
    message(json!({ "tool_calls": [{ "id": "c", "function": function }] }))
}

pub(crate) fn fails(status: u16, body: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), body.to_owned()).into_response()
}

/// The text of each message of a request.
pub(crate) fn texts(request: &Value) -> Vec<&str> {
    let messages = request["messages"].as_array().unwrap();
    messages.iter().map(|message| message["content"].as_str().unwrap_or_default()).collect()
}

/// How many turns the model has had since the user last spoke.
pub(crate) fn turn(request: &Value) -> usize {
    let newest_first = request["messages"].as_array().unwrap().iter().rev();
    let since = newest_first.take_while(|message| message["role"] != "user");
    since.filter(|message| message["role"] == "assistant").count()
}
