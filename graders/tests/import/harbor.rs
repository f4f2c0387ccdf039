//! Harbor jobs, and ATIF trajectories in them and alone.

use serde_json::json;

use super::*;

fn trial(name: &str, changes: Value) -> Value {
    let mut trial = json!({"task_name": "suite/fix", "task_id": {"path": "x"}, "trial_name": name,
        "config": {"agent": {"kwargs": {}}}, "agent_info": {"name": "bot", "model_info": null},
        "verifier_result": {"rewards": {"reward": 1.0}}, "exception_info": null, "agent_result": used()});
    trial.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    trial
}

fn used() -> Value {
    json!({"n_input_tokens": 100, "n_cache_tokens": 60, "n_output_tokens": 5, "cost_usd": 0.25})
}

fn job(trials: &[Value]) -> Folder {
    let summary = json!({"n_total_trials": 4, "stats": {"n_trials": 4, "n_input_tokens": 400, "cost_usd": 1.0}});
    let folder = Folder::with("job/result.json", summary);
    folder.file("job/config.json", json!({"job_name": "job"}));
    for (trial, number) in trials.iter().zip(1..) {
        folder.file(&format!("job/{number}/result.json"), trial);
    }
    folder
}

fn step(tokens: u32) -> Value {
    json!({"metrics": {"prompt_tokens": tokens, "cached_tokens": 1, "completion_tokens": 1}})
}

fn trajectory(steps: &[Value], total: Option<u32>) -> Value {
    json!({"schema_version": "ATIF-v1.7", "agent": {"name": "bot"}, "steps": steps,
        "final_metrics": total.map(|total| json!({"total_prompt_tokens": total}))})
}

#[test]
fn a_job_is_recomputed_from_its_trials() {
    let raised = |kind| json!({"exception_type": kind});
    let steps = json!([{"agent_result": used()}, {"agent_result": used(), "exception_info": raised("OSError")}]);
    let folder = job(&[
        trial("a", json!({"exception_info": raised("AgentTimeoutError")})),
        trial("b", json!({"exception_info": raised("CancelledError"), "verifier_result": null})),
        trial("c", json!({"agent_result": null, "step_results": steps})),
    ]);
    let expected = json!({"name": "bot", "runs": 3, "tasks": 1, "mean": 1.0, "unscored": 1, "errored": 2,
        "cancelled": 1, "tokens": {"input": 400, "cached": 240, "output": 20}, "cost": 1.0});
    holds(&folder.arm(), expected);
    says(&folder.report()["blockers"], &["only 3 of the job's 4 trials"]);
    assert_eq!(
        report(Logs::default().path(folder.0.path().join("job/result.json"))),
        folder.report()
    );
    refuses(job(&[]).logs(), &["no trials"]);
    refuses(job(&[trial("a", json!({})), trial("a", json!({}))]).logs(), &["repeats the run"]);
}

#[test]
fn agents_of_one_name_and_different_settings_are_two_arms() {
    let other = json!({"config": {"agent": {"kwargs": {"key": "secret"}}}});
    let found = job(&[trial("a", json!({})), trial("b", other)]).report();
    assert_eq!(found["comparisons"].as_array().unwrap().len(), 1);
    says(&found["notes"], &["1/result.json: its settings differ", "2/result.json", "`bot #"]);
    assert!(!found.to_string().contains("secret"));
}

#[test]
fn several_rewards_need_a_choice() {
    let folder =
        job(&[trial("a", json!({"verifier_result": {"rewards": {"reward": 1, "speed": 0.5}}}))]);
    refuses(folder.logs(), &["--score", "`reward`, `speed`"]);
    assert_eq!(report(folder.logs().score("speed"))["arms"][0]["mean"], 0.5);
}

#[test]
fn a_trajectory_gives_only_the_usage_that_its_trial_lacks() {
    let folder = job(&[
        trial("a", json!({})),
        trial("b", json!({"agent_result": {}})),
        trial("c", json!({})),
    ]);
    folder.file("job/1/agent/trajectory.json", trajectory(&[step(100)], Some(100)));
    folder.file("job/2/agent/trajectory.json", trajectory(&[step(7)], None));
    folder.file("job/3/agent/trajectory.json", "{\"steps\": [");
    holds(
        &folder.arm(),
        json!({"runs": 3, "tokens": {"input": 207, "cached": 121, "output": 11}, "cost": null}),
    );
    says(&folder.report()["notes"], &["trajectory was passed over"]);
}

#[test]
fn continuations_subagents_and_copied_steps_are_counted_once() {
    let delegating = json!({"observation": {"results": [{"subagent_trajectory_ref":
        [{"trajectory_path": "helper.json"}, {"trajectory_path": "gone.json"}, {"trajectory_path": "trajectory.json"}]}]}});
    let mut first = trajectory(&[step(1000), delegating], Some(1000));
    first["continued_trajectory_ref"] = json!("trajectory.cont-1.json");
    first["subagent_trajectories"] = json!([trajectory(&[step(3)], Some(3))]);
    let mut copied = step(1000);
    copied["is_copied_context"] = json!(true);
    let folder = Folder::with("run/trajectory.json", first);
    folder.file("run/helper.json", trajectory(&[step(20)], Some(20)));
    holds(&folder.arm(), json!({"runs": 1, "tokens": null}));
    says(&folder.report()["notes"], &["continues it is missing"]);

    folder.file("run/trajectory.cont-1.json", trajectory(&[copied, step(400)], Some(1500)));
    let arm = folder.arm();
    holds(&arm, json!({"runs": 1, "unscored": 1}));
    assert_eq!([&arm["tokens"]["input"], &arm["asides"]["steps"]["tokens"]["input"]], [1500, 1423]);
    says(&folder.report()["notes"], &["steps hold 1423", "is 1500"]);
}
