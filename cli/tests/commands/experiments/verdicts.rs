//! What `grade` says of a run folder beside the statistics.

use super::*;
use crate::support::model::texts;

/// On seven tasks, `plain` does nothing and `new` is right.
fn clear_win(new_arm: &str) -> Lab {
    let tasks: String =
        (0..7).map(|number| task(&format!("t{number}"), "fixture = 'start'")).collect();
    let arms = format!("{PLAIN}command = 'true'\n[[arm]]\nname = 'new'\n{new_arm}\n");
    let lab = Lab::new("", &format!("margin = 0.2\n{arms}{tasks}"));
    lab.write("start/file", "");
    lab
}

#[test]
fn an_arm_whose_treatment_acted_in_under_half_its_runs_gets_no_verdict() {
    for (acted, verdict, status) in [(3, "inconclusive", 1), (4, "better", 0)] {
        let lab = clear_win("treatment.calls = 'rea'");
        let model = Model::new(move |request, _| match turn(request) {
            0 => writes("a\nb\n"),
            1 if *texts(request)[1] < *format!("Do t{acted}") => {
                calls("read", json!({ "path": "out" }))
            }
            _ => says("Done."),
        });
        lab.proofrail(&Lab::run_line(&model, "--out out --jobs 2"))
            .exits(0)
            .says("the treatment did not act");
        let report = lab.graded("out");
        assert_eq!(report["arms"][1]["treated"], json!({ "acted": acted, "runs": 7 }));
        assert_eq!(report["experiments"][0]["flagged"].as_array().unwrap().len(), 7 - acted);
        assert_eq!(report["comparisons"][0]["verdict"], verdict);
        let gated = lab.proofrail("grade out --require better");
        assert_eq!(gated.exits(status).stdout.contains("No verdict on new"), status == 1);
    }
}

#[test]
fn a_change_since_the_first_run_is_named_fails_a_gate_and_bars_a_resume() {
    let (lab, model) =
        (clear_win(r#"command = "sh -c 'echo a >out; echo b >>out'""#), Model::new(solves));
    lab.run(&model).exits(0);
    let gate = "grade out --require better";
    lab.replace("plan.toml", "margin", "# A comment is no change.\nmargin");
    lab.proofrail(gate).exits(0);
    for (file, old, new, what) in [
        ("plan.toml", "margin = 0.2", "margin = 0.9", "the question"),
        ("plan.toml", "rubric = 'sh", "rubric = 'bash", "a rubric's command"),
        ("plan.toml", "Do t0.", "Do it.", "the plan"),
        ("rubric.sh", "0.5", "0.6", "the rubric `rubric.sh`"),
        ("start/file", "", "hint", "the fixture `start`"),
    ] {
        let before = lab.read(file);
        lab.replace(file, old, new);
        lab.proofrail(gate).exits(1).says(&format!("Since the first run, {what}"));
        assert_eq!(lab.graded("out")["margin"], 0.2);
        lab.run(&model).exits(2).says(what);
        lab.write(file, &before);
    }
    lab.proofrail(&Lab::run_line(&model, "--out out").replace("--model m", "--model n"))
        .exits(2)
        .says("the model (it was `m`)");
    lab.proofrail("grade out --baseline new").exits(0).says("The question has changed");
    lab.proofrail("grade out --margin 0.9 --require non-inferior")
        .exits(1)
        .says("The question has changed");

    fs::remove_file(lab.path("plan.toml")).unwrap();
    lab.proofrail(gate).exits(1).says("was not checked");
    fs::remove_file(lab.path("out/runs/plain+t0+1.json")).unwrap();
    lab.proofrail(gate).exits(1).says("1 of the 14 planned runs");
    for part in ["runs", "runs/new+t1+1.json", "experiment.json"] {
        let line = format!("grade out/{part} --baseline plain --require better");
        lab.proofrail(&line).exits(2).says("part of a run folder");
    }
    lab.replace("out/experiment.json", "0.2", "0.9");
    lab.proofrail("grade out").exits(2).says("changed after it");
    lab.replace("out/experiment.json", "\"formatVersion\": 2", "\"formatVersion\": 3");
    lab.proofrail("grade out").exits(2).says("newer Proofrail");
}

#[test]
fn no_run_is_scored_while_its_rubric_or_fixture_is_changed() {
    for (file, what) in [("rubric.sh", "the rubric `rubric.sh`"), ("start/file", "the fixture")] {
        let (lab, model) = (clear_win("command = 'sh {plan}/arm.sh {plan}'"), Model::new(solves));
        lab.write("arm.sh", &format!("echo 'echo 1' >>\"$1/{file}\""));
        lab.run(&model).exits(2).says(what).says("That run is not recorded");
        assert_eq!(lab.graded("out")["arms"][1]["runs"], 0);
    }
}

#[test]
fn shards_of_different_models_are_named() {
    let (lab, model) = (clear_win("command = 'true'"), Model::new(solves));
    for (shard, name) in [(1, "m"), (2, "n")] {
        let line = Lab::run_line(&model, &format!("--out out/{shard} --shard {shard}/2"));
        lab.proofrail(&line.replace("--model m", &format!("--model {name}"))).exits(0);
    }
    lab.proofrail("grade out").says("2 experiments, on the models").says("`m`").says("`n`");
}
