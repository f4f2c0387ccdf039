//! Which way a score points, how epochs reduce to one, and which tasks are one observation.

use proofrail_graders::Direction;
use serde_json::json;

use super::conditions::{harbor, inspect};
use super::*;

#[test]
fn only_a_usual_measure_of_success_is_presumed_to_be_better_when_higher() {
    let named = |name: &str| {
        let rename = |scores: &mut Value, old: &str| *scores = json!({name: scores[old].take()});
        let [json, eval] = inspect(|_, log| {
            (0..10).for_each(|at| rename(&mut log["samples"][at]["scores"], "match"));
        });
        let job = harbor(|_, _, trial| rename(&mut trial["verifier_result"]["rewards"], "reward"));
        [json, eval, (job, "")]
    };
    for name in ["model_graded_qa", "exactMatch", "pass@1"] {
        named(name).iter().for_each(|(folder, ending)| passes(pair(folder, ending)));
    }
    for name in ["toxicity", "toxicity_score", "attack_success", "rate"] {
        for (folder, ending) in named(name) {
            let logs = pair(&folder, ending);
            blocks(logs.clone(), BlockerKind::UnknownDirection, &[name, "--lower-is-better"]);
            assert_eq!(report(logs.clone())["comparisons"][0]["verdict"], "inconclusive");
            passes(logs.clone().direction(Direction::HigherIsBetter));
            let found = report(logs.direction(Direction::LowerIsBetter));
            holds(&found, json!({"score": name, "direction": "lower-is-better"}));
            holds(&found["comparisons"][0], json!({"verdict": "worse", "losses": 8}));
            near(&found["comparisons"][0]["difference"], 0.8);
            near(&found["comparisons"][0]["p"], 2.0 / 256.0);
        }
    }
}

#[test]
fn lower_is_better_mirrors_higher_is_better() {
    let graded = |tasks: usize, direction| {
        let cell =
            |gain: usize| if direction == Direction::LowerIsBetter { 1 - gain } else { gain };
        let text = sheet("arm,task,score", 60, |run| {
            let new =
                if run == 7 { String::new() } else { cell(usize::from(run % 9 > 0)).to_string() };
            format!("base,{0},{1}\nnew,{0},{new}\n", run % tasks, cell(usize::from(run % 5 > 0)))
        });
        let mut question = Question::default();
        question.margin = Some(0.2);
        let runs = Folder::with("a.csv", text).logs().direction(direction).read().unwrap();
        serde_json::to_value(question.grade(&runs).unwrap()).unwrap()
    };
    for tasks in [1, 60] {
        let [high, low] =
            [Direction::HigherIsBetter, Direction::LowerIsBetter].map(|it| graded(tasks, it));
        assert_eq!(high["arms"][1]["passHatKWithFailures"], low["arms"][1]["passHatKWithFailures"]);
        let [high, low] = [&high["comparisons"][0], &low["comparisons"][0]];
        holds(low, json!({"verdict": "non-inferior", "wins": high["wins"]}));
        near(&low["pNonInferior"], high["pNonInferior"].as_f64().unwrap());
        for (mirrored, plain) in [("/ci/0", "/ci/1"), ("/withFailures/ci/1", "/withFailures/ci/0")]
        {
            near(low.pointer(mirrored).unwrap(), -high.pointer(plain).unwrap().as_f64().unwrap());
        }
    }
}

/// Every sample of both arms has these epochs, with `x` for a crash.
fn reduced(reducers: impl Fn(&str) -> Value, epochs: [&str; 2]) -> [(Folder, &'static str); 2] {
    inspect(|arm, log| {
        let epochs = epochs[usize::from(arm == "new")];
        let sample = |task, (value, epoch): (char, u32)| match value {
            'x' => json!({"id": task, "epoch": epoch, "error": {}}),
            _ => json!({"id": task, "epoch": epoch, "scores": {"match": {"value": value}}}),
        };
        let of_task = |task| epochs.chars().zip(1..).map(move |epoch| sample(task, epoch));
        log["samples"] = (0..10).flat_map(of_task).collect();
        log["eval"]["config"] = json!({"epochs": epochs.len(), "epochs_reducer": reducers(arm)});
    })
}

#[test]
fn epochs_are_reduced_as_the_log_says() {
    for (reducer, epochs, mean) in [
        ("mean", "CIII", Some(0.25)),
        ("max", "IPI", Some(0.5)),
        ("min", "CPC", Some(0.5)),
        ("median", "CIPC", Some(0.75)),
        ("mode", "PCCPI", Some(0.5)),
        ("majority", "CIC", Some(1.0)),
        ("majority", "CIPC", None),
        ("at_least_2", "CIC", Some(1.0)),
        ("at_least_2", "CPP", Some(0.0)),
        ("pass_at_2", "CIII", Some(0.5)),
        ("pass_k_2", "CCCI", Some(0.5)),
        ("pass_at_3", "CI", None),
        ("max", "xI", Some(0.0)),
        ("min", "Cx", None),
    ] {
        for (folder, ending) in reduced(|_| json!([reducer]), [epochs; 2]) {
            let found = report(pair(&folder, ending));
            assert_eq!(found["arms"][0]["mean"].as_f64(), mean, "{reducer} of {epochs}");
        }
    }
}

#[test]
fn a_reducer_that_is_unknown_unchosen_or_unequal_stops_the_gate() {
    let with = |reducers: Value| reduced(|_| reducers.clone(), ["CIIII", "CCCCC"]);
    let [(folder, _), _] = with(json!(["top_2"]));
    refuses(pair(&folder, ".json"), &["`top_2`", "--reducer"]);
    passes(pair(&folder, ".json").reducer("mean"));
    let [(folder, _), _] = with(json!(["mean", "max"]));
    blocks(pair(&folder, ".json"), BlockerKind::GuessedReducer, &["--reducer", "`mean`, `max`"]);
    let found = report(pair(&folder, ".json").reducer("max"));
    holds(&found, json!({"reducers": ["max of 5"], "blockers": []}));
    assert_eq!(found["comparisons"][0]["difference"], 0.0);
    let [(folder, _), _] = reduced(|_| json!(["max"]), ["II", "IIIIC"]);
    blocks(pair(&folder, ".json"), BlockerKind::DifferentConditions, &["max of 2", "max of 5"]);
}

fn clustered(passages: &str) -> [(Folder, &'static str); 2] {
    inspect(|_, log| {
        log["eval"]["scorers"][0]["metrics"] =
            json!([{"name": "stderr", "options": {"cluster": "passage"}}]);
        for (task, passage) in passages.chars().enumerate() {
            log["samples"][task]["metadata"] = json!({"passage": passage});
        }
    })
}

#[test]
fn a_cluster_is_one_observation_that_keeps_the_weight_of_its_tasks() {
    let rows = |task| {
        format!(
            "base,{task},{},{1}\nnew,{task},1,{1}\n",
            u8::from(task < 2),
            &"aabbbccccc"[task..=task]
        )
    };
    let table = Folder::with("a.csv", sheet("arm,task,score,cluster", 10, rows));
    let logs = clustered("aabbbccccc");
    for logs in logs.iter().map(|(folder, ending)| pair(folder, ending)).chain([table.logs()]) {
        let found = report(logs.clone());
        let comparison = &found["comparisons"][0];
        holds(
            comparison,
            json!({"unit": "cluster", "clusters": 3, "tasks": 10, "p": 0.5, "verdict": "inconclusive"}),
        );
        near(&comparison["difference"], 0.8);
        // The clusters' sums of deviations from 0.8 are -1.6, 0.6 and 1.
        let se = ((1.6_f64.powi(2) + 0.6_f64.powi(2) + 1.0) * 3.0 / 2.0).sqrt() / 10.0;
        near(&comparison["se"], se);
        near(&found["arms"][0]["se"], se);
        passes(logs.ignore_column("passage").ignore_column("cluster"));
    }
    passes(pair(&clustered("abcdefghij")[0].0, ".json"));
    assert_eq!(report(pair(&clustered("aaaaaaaaaa")[0].0, ".json"))["comparisons"][0]["p"], 1.0);
    refuses(pair(&clustered("abc")[0].0, ".json"), &["`passage`", "--ignore-column"]);
}
