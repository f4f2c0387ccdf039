//! The proxy: retries, whose fault a bad end is, budgets and metering.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::response::IntoResponse;

use super::*;
use crate::support::model::fails;

fn fails_for(status: u16, wait: &str) -> Response {
    ([("retry-after", wait)], fails(status, "{}")).into_response()
}

#[test]
fn faults_are_retried_no_sooner_than_asked_and_at_no_cost_to_the_agent() {
    let times = Arc::<Mutex<Vec<Instant>>>::default();
    let kept = times.clone();
    let model = Model::new(move |request, number| {
        kept.lock().unwrap().push(Instant::now());
        match number {
            0 => fails_for(429, "2"),
            1 => fails_for(503, "Thu, 01 Jan 2015 00:00:00 GMT"),
            2 => ([("retry-after", "0")], r#"{"error":{"code":502}}"#).into_response(),
            _ => solves(request, number),
        }
    });
    let lab =
        Lab::single("budget.requests = 2\nmodel.prices = { input = 2, cached = 1, output = 10 }");
    lab.run(&model).exits(0);
    let (record, times) = (lab.record("plain+t+1"), times.lock().unwrap());
    assert!(times[1] - times[0] >= Duration::from_secs(2));
    assert_eq!(
        json!([record["score"], record["requests"], record["retries"], record["stopped"]]),
        json!([1.0, 2, 3, null])
    );
    assert_eq!(lab.graded("out")["arms"][0]["cost"], (120.0 * 2.0 + 80.0 + 14.0 * 10.0) / 1e6);
}

#[test]
fn a_run_lost_to_the_provider_is_invalid_and_is_made_again_only_on_request() {
    let model = Model::new(|request, number| match number {
        1..=3 => fails_for(500, "0"),
        _ => solves(request, number),
    });
    let lab = Lab::single("model.retries = 2");
    lab.run(&model).exits(3).says("invalid; lost to the provider: 500");
    lab.run(&model).exits(3).says("add --retry-lost");
    assert_eq!(model.requests().len(), 4);
    // Its workspace would have earned full marks.
    let report = lab.graded("out");
    assert_eq!(json!([report["arms"][0]["unscored"], report["arms"][0]["mean"]]), json!([1, null]));
    assert_eq!(report["experiments"][0]["invalid"][0]["cause"], "provider");
    lab.proofrail("grade out").exits(3).says("Invalid: plain on t, trial 1: lost to the provider");

    lab.proofrail(&Lab::run_line(&model, "--out out --retry-lost")).exits(0);
    lab.proofrail("grade out").exits(0).says("earlier attempt was lost");
    assert_eq!(lab.graded("out")["arms"][0]["runs"], 1);
}

#[test]
fn an_endpoint_that_cannot_be_used_stops_the_experiment_and_records_nothing() {
    for (status, body) in
        [(401, "bad key"), (429, "insufficient_quota"), (402, "pay"), (404, "no model")]
    {
        let (lab, model) = (Lab::single("trials = 5"), Model::new(move |_, _| fails(status, body)));
        lab.run(&model).exits(2).says(body);
        assert_eq!((model.requests().len(), lab.stored()), (1, 0));
        lab.proofrail(&Lab::run_line(&Model::new(solves), "--out out --shard 1/5")).exits(0);
    }
}

#[test]
fn an_account_that_runs_dry_in_mid_run_is_never_the_agents_fault() {
    for (status, body) in [
        (400, "You have reached your specified API usage limits."),
        (400, "Your credit balance is too low"),
        (429, "enforced_spend_limit_reached"),
        (429, "project_spend_limit_exceeded"),
    ] {
        let model = Model::new(move |request, number| match number {
            0 => solves(request, number),
            _ => fails(status, body),
        });
        let lab = Lab::single("");
        lab.run(&model).exits(2).says(body);
        assert_eq!((model.requests().len(), lab.stored()), (2, 0));
    }
}

#[test]
fn a_blocked_or_broken_reply_is_the_providers_fault() {
    let broken = r#"{"choices":[{"message":{},"finish_reason":"insufficient_system_resource"}]}"#;
    for (status, body) in [
        (403, "flagged"),
        (200, broken),
        (200, r#"{"choices":[{"message":{"content":""},"finish_reason":"content_filter"}]}"#),
        (500, "Failed to parse tool call arguments as JSON"),
    ] {
        let model = Model::new(move |request, number| match number {
            0 => solves(request, number),
            _ => fails(status, body),
        });
        let lab = Lab::single("model.retries = 0");
        lab.run(&model);
        assert_eq!(lab.record("plain+t+1")["stopped"]["cause"], "provider");
    }
}

#[test]
fn a_refusal_is_scored_only_if_the_prompt_was_too_long_for_the_plans_window() {
    let long = "word ".repeat(1200);
    for (served, prompt, body, cause, score) in [
        (
            1,
            "Do t.",
            "Missing `reasoning_content` in the assistant message",
            "provider",
            json!(null),
        ),
        (0, "Do t.", "unsupported parameter", "provider", json!(null)),
        (0, "Do t.", "context_length_exceeded", "provider", json!(null)),
        (0, &long, "context_length_exceeded", "agent", json!(0.0)),
    ] {
        let model =
            Model::new(
                move |request, number| {
                    if number < served { solves(request, number) } else { fails(400, body) }
                },
            );
        let lab = Lab::single("model.window = 3000");
        lab.replace("plan.toml", "Do t.", prompt);
        lab.run(&model).says(body);
        let record = lab.record("plain+t+1");
        assert_eq!((&record["stopped"]["cause"], &record["score"]), (&json!(cause), &score));
    }
}

#[test]
fn an_arm_that_gets_past_a_refusal_is_scored_and_one_that_hides_it_is_not() {
    let agent = format!("\"{PROOFRAIL}\" agent --model x --allow write");
    for (script, more, score) in [
        (format!("echo Do. | {agent} || echo Do. | {agent}"), "", json!(1.0)),
        (format!("{agent}; true"), "event = [{ message = 'Again.' }]", json!(null)),
    ] {
        let lab =
            Lab::new("", &format!("{PLAIN}command = 'sh {{plan}}/arm.sh'\n{}", task("t", more)));
        lab.write("arm.sh", &script);
        lab.run(&Model::new(|request, number| match number {
            0 => fails(400, "no"),
            _ => solves(request, number),
        }));
        assert_eq!(lab.record("plain+t+1")["score"], score);
    }
}

#[test]
fn a_request_that_hangs_until_the_time_is_up_is_the_providers_fault() {
    let gate = Arc::new(Mutex::new(()));
    let (held, waits) = (gate.lock().unwrap(), gate.clone());
    let model = Model::new(move |request, number| {
        drop((number == 1).then(|| waits.lock()));
        solves(request, number)
    });
    let lab = Lab::single("budget.seconds = 4");
    lab.run(&model).exits(3).says("lost to the provider: it had given no reply");
    drop(held);
}

#[test]
fn a_run_that_uses_up_its_budget_is_scored_unless_the_question_says_otherwise() {
    for (budget, cause, requests) in
        [("requests = 3", "requests", 3), ("tokens = 200", "tokens", 2)]
    {
        let (lab, model) =
            (Lab::single(&format!("budget.{budget}")), Model::new(|_, _| writes("a\n")));
        lab.run(&model).exits(0);
        assert_eq!(model.requests().len(), requests);
        let report = lab.graded("out");
        assert_eq!(report["arms"][0]["mean"], 0.5);
        assert_eq!(report["experiments"][0]["flagged"][0]["cause"], cause);
    }
    let lab = Lab::new(
        "budget.requests = 1",
        &format!("invalid = ['requests']\n{PLAIN}{}", task("t", "")),
    );
    lab.run(&Model::new(solves)).exits(3);
    assert_eq!(lab.graded("out")["experiments"][0]["invalid"][0]["cause"], "requests");
}

#[test]
fn usage_that_the_endpoint_leaves_out_is_unknown_and_still_ends_a_run() {
    let call = json!({ "id": "c", "function": { "name": "read", "arguments": "{}" } });
    let reply = json!({ "choices": [{ "message": { "tool_calls": [call] } }] }).to_string();
    let lab = Lab::single("budget.tokens = 10\nmodel.prices = { input = 1, output = 1 }");
    lab.run(&Model::new(move |_, _| reply.clone().into_response())).exits(0).says("out of tokens");
    let arm = &lab.graded("out")["arms"][0];
    assert_eq!(json!([arm["mean"], arm["tokens"], arm["cost"]]), json!([0.0, null, null]));
}
