//! The throughput of 64 runs at once, against a model that answers in a fixed time.

use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, io};

use proofrail_benches::{Outcome, Targets, scratch, time};
use proofrail_experiments::{Experiment, Options, Runner, write_starter};
use proofrail_wires::EndpointOptions;
use serde_json::{Value, json};

const JOBS: u32 = 64;
/// Runs for each job, one after another.
const ROUNDS: u32 = 3;
/// For each of the starter task's two messages: a read, a write and an answer.
const REQUESTS: u32 = 6;
const LATENCY: Duration = Duration::from_secs(1);

async fn complete(body: String) -> String {
    tokio::time::sleep(LATENCY).await;
    let request: Value = serde_json::from_str(&body).unwrap_or_default();
    let messages = request["messages"].as_array().into_iter().flatten();
    let call = |name, arguments: Value| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "tool_calls": [{ "id": "c", "function": function }] })
    };
    let message = match messages.filter(|message| message["role"] == "assistant").count() % 3 {
        0 => call("read", json!({ "path": "SPEC.md" })),
        1 => call("write", json!({ "path": "app.conf", "content": "port=5310\nregion=oslo\n" })),
        _ => json!({ "content": "Done." }),
    };
    let usage = json!({ "prompt_tokens": 1, "completion_tokens": 0 });
    json!({ "choices": [{ "message": message }], "usage": usage }).to_string()
}

fn main() -> Outcome<ExitCode> {
    if std::env::args().any(|argument| argument == "--adapter") {
        proofrail_agent::serve_adapter(io::stdin().lock(), io::stdout(), None)?;
        return Ok(ExitCode::SUCCESS);
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    let (_serving, stop) = tokio::sync::oneshot::channel();
    proofrail_stage::serve(listener, axum::Router::new().fallback(complete), stop)?;

    let folder = scratch()?;
    let plan = write_starter(folder.path())?;
    let trials = format!("trials = {}", JOBS * ROUNDS / 2);
    fs::write(&plan, fs::read_to_string(&plan)?.replace("trials = 3", &trials))?;
    let options = Options {
        out: folder.path().join("results"),
        endpoint: EndpointOptions { url: Some(url), ..EndpointOptions::default() },
        model: Some("fixed".to_owned()),
        jobs: JOBS as usize,
        reference: vec![std::env::current_exe()?.display().to_string(), "--adapter".to_owned()],
        ..Options::default()
    };
    let taken = time(|| {
        let experiment = Experiment::load(&plan, &[])?;
        let runner = Runner::new(&experiment, options)?;
        runner.run(drop)?;
        let runs = (JOBS * ROUNDS) as usize;
        // Each request counts one token, so this also shows that every one was made.
        let tally = runner.tally()?;
        let is_whole = (tally.stored, tally.invalid) == (runs, 0)
            && runner.tokens_spent() == u64::from(JOBS * ROUNDS * REQUESTS);
        is_whole.then_some(()).ok_or("some runs or requests are missing".into())
    })?;

    let (ideal, mut targets) = (LATENCY * REQUESTS * ROUNDS, Targets::default());
    let what =
        format!("the share of the ideal throughput that is lost ({taken:.2?} for {ideal:.2?})");
    targets.at_most(&what, 1.0 - ideal.div_duration_f64(taken), ("throughput lost", 0.1));
    Ok(targets.finish())
}
