//! Arms that did not meet the same tasks. In each pair of logs `base` passes 2 of 10, and `new` all.

use serde_json::json;
use zip::CompressionMethod;

use super::*;

const DIFFERENT: BlockerKind = BlockerKind::DifferentConditions;

fn score(arm: &str, task: usize) -> u8 {
    u8::from(arm == "new" || task < 2)
}

/// The logs as `.json` and as `.eval`, each with its ending.
pub(super) fn inspect(change: impl Fn(&str, &mut Value)) -> [(Folder, &'static str); 2] {
    let (plain, packed) = (Folder::new(), Folder::new());
    for arm in ["base", "new"] {
        let sample = |task| {
            json!({"id": task, "epoch": 1, "input": "q", "target": "a",
                "scores": {"match": {"value": score(arm, task)}}})
        };
        let mut log = json!({"status": "success", "results": null,
            "eval": {"task": "quiz", "task_id": arm, "task_version": 1, "model": arm, "shards": null,
                "dataset": {"name": "set", "sample_ids": Vec::from_iter(0..10)}, "config": {},
                "model_roles": {"grader": {"model": "g"}, "planner": {"model": arm}},
                "scorers": [{"name": "match", "options": {}}]},
            "samples": Vec::from_iter((0..10).map(sample))});
        change(arm, &mut log);
        plain.file(&format!("{arm}.json"), &log);
        let samples = log["samples"].take();
        let samples = samples.as_array().unwrap();
        let names = Vec::from_iter((0..samples.len()).map(|at| format!("samples/{at}.json")));
        let members = names.iter().map(String::as_str).zip(samples).chain([("header.json", &log)]);
        let members = Vec::from_iter(members.map(|(name, it)| (name, it.to_string().into())));
        let archive = super::inspect::archive(CompressionMethod::Stored, &members);
        packed.bytes(&format!("{arm}.eval"), archive);
    }
    [(plain, ".json"), (packed, ".eval")]
}

pub(super) fn tau2(change: impl Fn(&str, &mut Value)) -> Folder {
    let folder = Folder::new();
    for arm in ["base", "new"] {
        let task = |task| json!({"id": task, "evaluation_criteria": {"actions": ["refund"]}});
        let simulation = |task| {
            json!({"id": format!("{arm}{task}"), "task_id": task, "trial": 0,
                "reward_info": {"reward": score(arm, task)}})
        };
        let mut results = json!({"tasks": Vec::from_iter((0..10).map(task)),
            "info": {"num_trials": 1, "user_info": {"llm": "user", "llm_args": {"temperature": 0}},
                "agent_info": {"llm": arm}, "environment_info": {"domain_name": "shop"}},
            "simulations": Vec::from_iter((0..10).map(simulation))});
        change(arm, &mut results);
        folder.file(&format!("{arm}.json"), results);
    }
    folder
}

pub(super) fn harbor(change: impl Fn(&str, usize, &mut Value)) -> Folder {
    let folder = Folder::new();
    for (arm, task) in ["base", "new"].into_iter().flat_map(|arm| (0..10).map(move |t| (arm, t))) {
        let mut trial = json!({"task_name": format!("t{task}"), "trial_name": format!("{arm}{task}"),
            "task_checksum": format!("sum{task}"), "config": {}, "agent_info": {"name": arm},
            "verifier_result": {"rewards": {"reward": score(arm, task)}}});
        change(arm, task, &mut trial);
        folder.file(&format!("{arm}/{task}/result.json"), trial);
    }
    folder
}

fn set_in_new(place: &str, value: Value) -> impl Fn(&str, &mut Value) {
    move |arm, log| {
        if arm == "new" {
            *log.pointer_mut(place).unwrap() = value.clone();
        }
    }
}

#[track_caller]
fn differ(logs: Logs, condition: &str) {
    blocks(logs.clone(), DIFFERENT, &[&format!("`{condition}`"), "--allow different-conditions"]);
    assert_eq!(report(logs.clone())["comparisons"][0]["verdict"], "inconclusive");
    passes_allowing(logs, &[DIFFERENT]);
}

#[test]
fn inspect_logs_must_agree_on_the_task_and_its_grading() {
    inspect(|_, _| {}).iter().for_each(|(folder, ending)| passes(pair(folder, ending)));
    for (place, value, condition) in [
        ("/eval/task_version", json!("2-A"), "task version"),
        ("/eval/dataset/name", json!("easy"), "dataset"),
        ("/eval/model_roles/grader/model", json!("lenient"), "grader model"),
        ("/eval/scorers/0/options", json!({"location": "any"}), "scorer"),
        ("/samples/3/input", json!("other"), "input"),
        ("/samples/3/target", json!("other"), "target"),
    ] {
        for (folder, ending) in inspect(set_in_new(place, value)) {
            differ(pair(&folder, ending), condition);
        }
    }
}

#[test]
fn tau_logs_must_agree_on_the_user_and_the_tasks() {
    let with = |place, value| tau2(set_in_new(place, value));
    let rewritten = json!({"temperature": 0.0, "seed": null});
    passes(pair(&with("/info/user_info/llm_args", rewritten), ".json"));
    differ(pair(&with("/info/user_info/llm", json!("small")), ".json"), "user simulator");
    let secret = with("/info/user_info/llm_args", json!({"api_key": "hidden"}));
    differ(pair(&secret, ".json"), "user simulator");
    assert!(!report(pair(&secret, ".json")).to_string().contains("hidden"));
    differ(pair(&with("/tasks/3/evaluation_criteria", json!({})), ".json"), "task definition");

    let bench = |domains: [&str; 2]| {
        let folder = Folder::new();
        for (arm, domain) in ["base", "new"].into_iter().zip(domains) {
            let run = |task| json!({"task_id": task, "reward": score(arm, task), "info": {"task": {"instruction": domain}}});
            folder.file(&format!("{arm}.json"), Value::from_iter((0..10).map(run)));
        }
        folder
    };
    passes(bench(["airline", "airline"]).logs());
    differ(bench(["airline", "retail"]).logs(), "task definition");
}

#[test]
fn harbor_jobs_must_agree_on_checksums_and_the_user() {
    passes(pair(&harbor(|_, _, _| {}), ""));
    for (place, value, condition) in [
        ("/task_checksum", json!("edited"), "task checksum"),
        ("/config", json!({"user_agent": {"model_name": "small"}}), "user simulator"),
    ] {
        let change = set_in_new(place, value);
        let folder = harbor(|arm, task, trial| change(if task == 4 { arm } else { "" }, trial));
        differ(pair(&folder, ""), condition);
    }
}

#[test]
fn tables_must_agree_in_the_columns_that_describe_the_task() {
    for (column, [old, new]) in [
        ("task_version", ["1", "2"]),
        ("checksum", ["ab", "cd"]),
        ("user_model", ["large", "small"]),
        ("split", ["test", "train"]),
        ("metric", ["accuracy", "recall"]),
    ] {
        let with = |new: &str| {
            let rows = |task| format!("base,{task},0,{old}\nnew,{task},1,{new}\n");
            tables(&sheet(&format!("arm,task,score,{column}"), 10, rows))
        };
        with(old).iter().for_each(|folder| passes(folder.logs()));
        with(new).iter().for_each(|folder| differ(folder.logs(), column));
    }
}
