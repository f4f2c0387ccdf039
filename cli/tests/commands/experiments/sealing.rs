//! What a plan sealed holds, however its folder is named, moved or resumed.

use super::*;
use crate::support::repository;

const RIGHT: &str = "command = \"sh -c 'echo a >out; echo b >>out'\"";
const NOTHING: &str = "command = 'true'";

/// Seven tasks and a margin of 0.05. Seven wins are `better` (p 0.016), and seven ties are nothing.
fn lab_with(top: &str, plain: &str, new: &str) -> Lab {
    let tasks: String = (0..7).map(|number| task(&format!("t{number}"), "")).collect();
    Lab::new(top, &format!("margin = 0.05\n{PLAIN}{plain}\n[[arm]]\nname = 'new'\n{new}\n{tasks}"))
}

fn shell(lab: &Lab, script: &str) {
    Ran::of(Command::new("sh").args(["-ec", script]).current_dir(&lab.0)).exits(0);
}

#[test]
fn the_question_holds_under_any_name_and_in_any_company() {
    let (lab, model) = (lab_with("", RIGHT, RIGHT), Model::new(solves));
    lab.run(&model).exits(0);
    lab.proofrail(&Lab::run_line(&model, "--out other --only t1")).exits(0);
    for line in [
        "out --margin 0.5",
        "x=out --baseline x/plain --margin 0.5",
        "x=out --baseline x/new",
        "x=out y=other --baseline x/plain --margin 0.5",
        "out --range 0..2",
    ] {
        let ran = lab.proofrail(&format!("grade {line} --require non-inferior"));
        ran.exits(1).says("The question has changed");
    }
    let named = lab.graded("x=out");
    assert_eq!(json!([named["margin"], named["arms"][0]["name"]]), json!([0.05, "x/plain"]));

    let lab = lab_with("", NOTHING, RIGHT);
    lab.run(&model).exits(0);
    lab.proofrail("grade x=out --require better").exits(0);
}

#[test]
fn plans_of_one_arm_can_be_compared_at_their_own_margin() {
    let (lab, model) = (lab_with("", NOTHING, RIGHT), Model::new(solves));
    let plan = lab.read("plan.toml");
    let alone = plan.replace(&format!("[[arm]]\nname = 'new'\n{RIGHT}"), "");
    for (name, plan) in [("old", alone.clone()), ("new", alone.replace(NOTHING, RIGHT))] {
        lab.write(&format!("{name}.toml"), &plan);
        let line = Lab::run_line(&model, &format!("--out {name}"));
        lab.proofrail(&line.replace("plan.toml", &format!("{name}.toml"))).exits(0);
    }
    let gate = "grade a=old b=new --baseline a --require better";
    lab.proofrail(gate).exits(0);
    lab.proofrail(&format!("{gate} --margin 0.5")).exits(1).says("The question has changed");
}

#[test]
fn a_finished_run_gets_no_second_chance() {
    let (lab, model) = (lab_with("", NOTHING, RIGHT), Model::new(solves));
    lab.run(&model).exits(0);
    shell(&lab, "cp -r out kept");
    for (script, at_resume, at_gate) in [
        ("rm out/runs/new+t3+1.json", "new+t3+1", "new+t3+1"),
        ("rm -r out/runs out/.locks out/details", "deleted or changed", "deleted, changed"),
        ("sed -i 's/\"score\":0.0/\"score\":0.1/' out/runs/plain+t2*", "plain+t2+1", "plain+t2+1"),
        ("rm out/finished.txt", "finished.txt is missing", "finished.txt is missing"),
    ] {
        shell(&lab, &format!("rm -r out; cp -r kept out; {script}"));
        lab.run(&model).exits(2).says(at_resume);
        let gated = lab.proofrail("grade out --require better");
        assert_ne!(gated.says(at_gate).code, Some(0));
    }
    let stand_in =
        "sed 's/\"trial\":1/\"trial\":2/' kept/runs/new+t1+1.json >out/runs/new+t3+1.json";
    shell(&lab, &format!("rm -r out; cp -r kept out; {stand_in}"));
    lab.proofrail("grade out").exits(2).says("the plan has no run `new+t1+2`");

    // Joined records, and a ledger whose last line a crash cut short, are no change.
    shell(&lab, "rm -r out/runs/*; cat kept/runs/* >out/runs/all.jsonl");
    let ledger = lab.read("out/finished.txt");
    lab.write("out/finished.txt", &ledger[..ledger.len() - 20]);
    lab.proofrail("grade out --require better").exits(0);
    lab.run(&model).exits(0).says("14 of 14 runs are stored already");
    assert_eq!(lab.read("out/finished.txt").lines().last(), ledger.lines().last());
    lab.proofrail("grade out --require better").exits(0);
}

#[test]
fn whatever_an_arm_reads_from_the_plans_folder_is_sealed() {
    let model = Model::new(solves);
    let reads = "command = 'sh {plan}/arm.sh'";
    for (top, arm, script, changed) in [
        ("", "command = 'ls {plan}/prompts'", "", "prompts"),
        ("", "command = 'echo --from={plan}/prompts/,x'", "", "prompts"),
        ("", "command = \"sh -c 'cat {plan}/prompts/*.txt'\"", "", "prompts"),
        ("", "command = 'true'\nenv.FROM = '/nowhere:{plan}/prompts'", "", "prompts"),
        ("sandbox.arm = 'env FROM={plan}/prompts'", NOTHING, "", "prompts"),
        ("", "command = \"sh -c 'cd {plan}; cat prompts/system.txt'\"", "", "prompts"),
        ("", "command = 'cat HERE/prompts/system.txt'", "", "prompts/system.txt"),
        ("", reads, "cat \"${0%/*}/prompts/system.txt\"", "prompts"),
        ("", reads, ": import helper", "prompts"),
    ] {
        let lab = lab_with(top, NOTHING, arm);
        let here = lab.0.path().canonicalize().unwrap();
        lab.write("plan.toml", &lab.read("plan.toml").replace("HERE", here.to_str().unwrap()));
        lab.write("arm.sh", script);
        lab.write("helper.py", "open(Path(__file__).parent / 'prompts' / 'system.txt')");
        lab.write("prompts/system.txt", "no");
        lab.proofrail(&Lab::run_line(&model, "--out out --shard 1/14")).exits(0);
        lab.write("prompts/system.txt", "yes");
        lab.run(&model).exits(2).says(&format!("`{changed}"));
        lab.proofrail("grade out").says("Since the first run").says(&format!("`{changed}"));
    }
}

#[test]
fn a_script_outside_the_plans_folder_is_sealed() {
    let elsewhere = tempfile::NamedTempFile::new().unwrap();
    fs::write(&elsewhere, "true").unwrap();
    let lab = lab_with("", NOTHING, &format!("command = 'sh {}'", elsewhere.path().display()));
    let model = Model::new(solves);
    lab.proofrail(&Lab::run_line(&model, "--out out --shard 1/14")).exits(0);
    fs::write(&elsewhere, "false").unwrap();
    lab.run(&model).exits(2).says("the program");
}

#[test]
fn logs_results_and_other_work_beside_the_plan_are_not_sealed() {
    let (lab, model) =
        (lab_with("", NOTHING, "command = 'sh {plan}/arm.sh {plan}'"), Model::new(solves));
    let script = "# See the docs; 'results' has the runs.\necho >>\"$1/calls.log\"; echo a >out; echo b >>out";
    lab.write("arm.sh", script);
    let others = ["calls.log", "notes.md", "docs/a.md", "results/README.md"];
    others.iter().for_each(|file| lab.write(file, "one"));
    lab.proofrail(&Lab::run_line(&model, "--out results/1 --shard 1/2")).exits(0);
    others.iter().for_each(|file| lab.write(file, "two"));
    lab.proofrail(&Lab::run_line(&model, "--out results/2 --shard 2/2")).exits(0);
    lab.proofrail("grade results --require better").exits(0);
}

#[test]
fn a_moved_folder_passes_only_once_its_plan_is_checked() {
    let (lab, model) = (lab_with("", NOTHING, RIGHT), Model::new(solves));
    lab.run(&model).exits(0);
    shell(&lab, "mkdir old; mv out old");
    let (gate, resume) = ("grade old/out --require better", Lab::run_line(&model, "--out old/out"));
    lab.proofrail(gate).exits(1).says("was not checked");
    lab.write("rubric.sh", &format!("{RUBRIC}:"));
    lab.proofrail(&resume).exits(2).says("the rubric `rubric.sh`");
    lab.proofrail(gate).exits(1);
    lab.write("rubric.sh", RUBRIC);
    lab.proofrail(&resume).exits(0).says("14 of 14 runs are stored already");
    lab.proofrail(gate).exits(0);
}

#[test]
fn a_folder_of_format_1_resumes_and_is_then_held_to_its_runs() {
    let (lab, model) = (Lab::new("", ""), Model::new(solves));
    shell(&lab, &format!("cp -r '{}'/. .", repository("cli/tests/promises/released/half-run-1")));
    lab.run(&model).exits(0).says("1 of 2 runs are stored already");
    let graded = lab.graded("out");
    assert_eq!(json!([graded["arms"][0]["mean"], graded["arms"][1]["mean"]]), json!([0.0, 1.0]));
    assert_eq!(graded["experiments"][0]["changed"], json!([]));
    shell(&lab, "rm out/runs/*");
    lab.run(&model).exits(2).says("new+t1+1").says("base+t1+1");
}
