//! Kills, resumes, shards and the order of runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::*;
use crate::support::model::texts;
use crate::support::{eventually, has_ended};

/// Twelve quick runs, each of which notes in `made` that it started, and scores by its task.
fn lab_of_commands(top: &str) -> Lab {
    let arm = |name| {
        format!(
            "[[arm]]\nname = '{name}'\ncommand = 'sh {{plan}}/arm.sh {{plan}} {name} {{prompt}}'\n"
        )
    };
    let tasks = ["a", "b", "c"].map(|name| task(name, "")).concat();
    let lab = Lab::new(
        &format!("trials = 2\n{top}"),
        &format!("{}{}{tasks}", arm("plain"), arm("other")),
    );
    lab.write("arm.sh", "echo \"$2 $3\" >>\"$1/made\"; echo \"$3\" | cut -c4 >out");
    lab
}

#[test]
fn a_kill_in_mid_run_loses_and_repeats_no_finished_run() {
    let lab =
        Lab::new("", &format!("{PLAIN}{}", ["a", "b", "c"].map(|name| task(name, "")).concat()));
    let gate = Arc::new(Mutex::new(()));
    let (held, waits) = (gate.lock().unwrap(), gate.clone());
    let model = Model::new(move |request, number| {
        drop((number == 3).then(|| waits.lock()));
        solves(request, number)
    });
    let mut first =
        lab.command(&Lab::run_line(&model, "--out out")).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| model.requests().len() == 4);
    first.kill().unwrap();
    first.wait().unwrap();
    drop(held);
    lab.proofrail("grade out").says("2 of the 3 planned runs are missing");

    lab.run(&model).exits(0).says("1 of 3 runs are stored already");
    let requests = model.requests();
    let prompts: Vec<_> = requests
        .iter()
        .filter(|request| turn(request) == 0)
        .map(|request| texts(request)[1])
        .collect();
    assert!(prompts.len() == 4 && prompts[1] == prompts[2] && !prompts[1..].contains(&prompts[0]));
    let arm = &lab.graded("out")["arms"][0];
    assert_eq!(json!([arm["runs"], arm["mean"], arm["tokens"]["input"]]), json!([3, 1.0, 600]));
}

#[test]
fn kills_at_any_moment_lead_to_the_result_of_one_run() {
    let (lab, model) = (lab_of_commands(""), Model::new(solves));
    lab.proofrail(&Lab::run_line(&model, "--out whole")).exits(0);
    let line = Lab::run_line(&model, "--out out --jobs 2");
    let files = || {
        let entries = fs::read_dir(lab.path("out/runs")).into_iter().flatten().flatten();
        entries
            .map(|entry| (entry.path(), entry.metadata().unwrap().modified().unwrap()))
            .collect::<Vec<_>>()
    };
    let mut finished = Vec::new();
    for round in 0..12 {
        let mut child =
            lab.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(|| lab.stored() >= round);
        std::thread::sleep(Duration::from_millis(round as u64 * 7 % 30));
        child.kill().unwrap();
        child.wait().unwrap();
        finished.extend(files());
    }
    lab.proofrail(&line).exits(0);
    assert!(finished.iter().all(|file| files().contains(file)));
    assert_eq!(lab.graded("out"), lab.graded("whole"));
}

#[test]
fn a_command_dies_with_a_harness_that_is_killed_outright() {
    let lab = lab_of_commands("");
    lab.write("arm.sh", "cd \"$1\"; echo $$ >new; mv new made; sleep 600");
    let mut child = lab.command(&Lab::run_line(&Model::new(solves), "--out out")).spawn().unwrap();
    eventually(|| lab.path("made").exists());
    child.kill().unwrap();
    child.wait().unwrap();
    eventually(|| has_ended(lab.read("made").trim()));
}

#[test]
fn shards_grade_as_one_run_does() {
    let (lab, model) = (lab_of_commands(""), Model::new(solves));
    let run = |more: &str| lab.proofrail(&Lab::run_line(&model, more));
    run("--out whole").exits(0);
    for index in 1..=3 {
        run(&format!("--out parts/{index} --shard {index}/3")).exits(0).says("4 of 12 runs stored");
        run(&format!("--out shared --shard {}/3", index - 1)).exits(0);
    }
    assert_eq!(lab.read("made").lines().count(), 36);
    let whole = lab.graded("whole");
    assert_eq!(whole["arms"][0]["mean"], 1.0 / 3.0);
    for paths in ["parts", "parts/3 parts/1 parts/2", "shared"] {
        assert_eq!(lab.graded(paths), whole);
    }
    lab.proofrail("grade parts/1 parts/2").says("4 of the 12 planned runs are missing");
    lab.proofrail("grade whole parts/1").exits(2).says("repeats the run");
}

#[test]
fn two_processes_on_one_folder_make_each_run_once() {
    let (lab, model) = (lab_of_commands(""), Model::new(solves));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| lab.run(&model).exits(0).code);
        }
    });
    assert_eq!((lab.stored(), lab.read("made").lines().count()), (12, 12));
}

#[test]
fn jobs_get_the_open_files_that_they_need_or_none_starts() {
    let (lab, model) = (lab_of_commands(""), Model::new(solves));
    let run = |limit| {
        let line = Lab::run_line(&model, "--out out --jobs 12");
        let script = format!("ulimit {limit} 40; exec \"$0\" {line}");
        Ran::of(Command::new("sh").args(["-c", &script, PROOFRAIL]).current_dir(&lab.0))
    };
    run("-n").exits(2).says("lower --jobs");
    run("-Sn").exits(0).says("12 of 12 runs stored, 0 invalid");
}

#[test]
fn the_seed_decides_the_order() {
    let model = Model::new(solves);
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let lab = lab_of_commands(&format!("seed = {seed}"));
        lab.run(&model).exits(0);
        lab.read("made")
    });
    assert!(first == again && first != other);
    let leaders: Vec<_> = first.lines().step_by(2).map(|line| &line[..5]).collect();
    assert!(leaders.contains(&"plain") && leaders.contains(&"other"));
}
