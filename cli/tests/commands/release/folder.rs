//! A report's folder: what it holds, `report verify` and `report diff`.

use std::fs;

use serde_json::{Value, json};

use crate::support::project::{PORT, Project, WRONG_FORM, claim, stored_claim};
use crate::support::{PROOFRAIL, Ran};

const FILES: [&str; 5] =
    ["report.json", "report.md", "report.html", "statement.intoto.json", "checksums.txt"];

fn shell(project: &Project, script: &str) -> Ran {
    Ran::of(project.command("sh", "-ec").arg(script))
}

#[test]
fn without_claims_it_gives_the_cases_and_the_rules_that_they_show() {
    let project = Project::new("");
    project.report("out").exits(0).says("Held on a part of the suite");
    let report = project.json("out/report.json");
    let checked = project.proofrail(&format!("check {PORT} --format json")).json();
    for member in ["subject", "suite", "summary", "cases"] {
        assert_eq!(report[member], checked[member]);
    }
    assert_eq!(report.get("checkout"), None);
    let shown = |rule: &str| {
        report["coverage"].as_array().unwrap().iter().find(|it| it["rule"] == rule).unwrap()["status"].clone()
    };
    // Other cases than those selected cite WIRE-10 too.
    assert_eq!(
        [shown("WIRE-10"), shown("APR-1"), shown("LAT-1")],
        ["partly", "not-judged", "not-judged"]
    );
    assert!(project.read("out/report.md").contains("does not claim"));
}

#[test]
fn a_run_that_judges_nothing_is_no_pass() {
    let project = Project::new("");
    project.proofrail("report --out out --only nothing/").exits(3);
    assert_eq!(project.json("out/statement.intoto.json")["predicate"]["result"], "FAILED");
}

#[test]
fn the_commit_is_dirty_for_any_change_but_the_report_itself() {
    let project = Project::new("");
    let commit = "git init -q; git add .; git -c user.name=t -c user.email=t commit -qm t";
    let head = shell(&project, &format!("{commit}; git rev-parse HEAD")).exits(0).stdout.clone();
    let checkout = || {
        project
            .report("out")
            .exits(0)
            .code
            .map(|_| project.json("out/report.json")["checkout"].take())
    };
    for _ in 0..2 {
        assert_eq!(checkout(), Some(json!({"commit": head.trim(), "dirty": false})));
    }
    project.write("src/untracked.c", "");
    assert_eq!(checkout(), Some(json!({"commit": head.trim(), "dirty": true})));
}

#[test]
fn sha256sum_agrees_with_the_checksums_and_the_statement() {
    let project = Project::new(&claim("c", "cases = ['digest/keys/']"));
    project.write("dist/a b.tgz", "abc");
    project.proofrail(&format!("report {PORT} --out out --artifact 'dist/a b.tgz'")).exits(0);
    let checked = shell(&project, "cd out; sha256sum --strict -c checksums.txt");
    assert_eq!(checked.exits(0).stdout.matches(": OK\n").count(), 4);

    let statement = project.json("out/statement.intoto.json");
    assert_eq!(statement["_type"], "https://in-toto.io/Statement/v1");
    assert_eq!(statement["predicateType"], "https://in-toto.io/attestation/test-result/v0.1");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let line = |it: &Value| format!("{}  {}\n", text(&it["digest"]["sha256"]), text(&it["name"]));
    let subjects: String = statement["subject"].as_array().unwrap().iter().map(line).collect();
    let sums = "cd dist; sha256sum *; cd ../out; sha256sum report.json report.md report.html";
    assert_eq!(subjects, shell(&project, sums).stdout);
    assert!(statement["predicate"]["passedTests"].as_array().unwrap().contains(&json!("claim/c")));
    assert_eq!(statement["predicate"]["result"], "WARNED", "some cases were skipped");
}

#[test]
fn verify_names_any_file_that_is_changed_missing_or_added() {
    let project = Project::new("");
    project.report("out").exits(0);
    project.proofrail("report verify out").exits(0).says("No signature or artifact was checked");
    let after = |script: &str| {
        shell(&project, &format!("rm -rf copy; cp -r out copy; cd copy; {script}")).exits(0);
        project.proofrail("report verify copy").exits(1).stdout.clone()
    };
    for file in FILES {
        assert_eq!(after(&format!("echo >>{file}")), format!("changed: {file}\n"));
        assert_eq!(after(&format!("rm {file}")), format!("missing: {file}\n"));
    }
    assert_eq!(after("touch .note"), "added: .note\n");
    assert_eq!(after("mkdir more"), "added: more\n");
    assert_eq!(after(": >checksums.txt"), "changed: checksums.txt\n");
    assert_eq!(after("ln -sf ../out/report.md report.md"), "changed: report.md\n");
    let resummed = "echo >>report.md; sha256sum report.* statement.* >checksums.txt";
    assert_eq!(after(resummed), "changed: report.md\n");
    project.proofrail("report verify nowhere").exits(2).says("nowhere");
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let project = Project::new("");
    project.write("out/report.md", "My notes");
    project.report("out").exits(2).says("name an empty folder");
    assert_eq!(project.read("out/report.md"), "My notes");
}

#[test]
fn diff_fails_when_a_pass_or_a_measured_claim_is_lost() {
    let project = Project::new(&claim("c", "cases = ['digest/keys/']"));
    project.report("good").exits(0);
    project.proofrail("report diff good good").exits(0).says("0 changes");
    project.write("fault.sed", WRONG_FORM);
    project.report("bad").exits(1);
    let lost = project.proofrail("report diff good bad");
    lost.exits(1).says("LOST    claim c: MEASURED -> REFUTED").says(": pass -> fail");
    project.proofrail("report diff bad good").exits(0).says("changed claim c: REFUTED -> MEASURED");

    project.write("fault.sed", "");
    fs::remove_file(project.path("claims.toml")).unwrap();
    project.report("no-claims").exits(0);
    let diff = project.proofrail("report diff good no-claims --format json");
    let expected =
        json!([{"id": "c", "before": "MEASURED", "reworded": false, "regression": true}]);
    assert_eq!(diff.exits(1).json()["claims"], expected);

    project
        .write("other.json", &project.proofrail("check --only wire/method --format json").stdout);
    project.proofrail("report diff no-claims other.json").exits(1).says(": pass -> absent");
    project.proofrail("report diff good port.sh").exits(2).says("port.sh");
}

#[test]
fn diff_shows_loosened_terms_and_another_subject() {
    let project = Project::new(&stored_claim("c", "benchmark.atMost = { time = 2 }"));
    project.record(&json!({"time": 1})).exits(0);
    project.report("before").exits(0).says("subject         proofrail ");
    project.write("claims.toml", &project.read("claims.toml").replace("time = 2", "time = 20"));
    project.record(&json!({"time": 1})).exits(0);
    project.write("fault.sed", r#"s/"name":"/&not-/"#);
    project.report("after").exits(0);
    let diff = project.proofrail("report diff before after");
    diff.exits(0).says("MEASURED -> MEASURED, and its terms changed");
    diff.says("subject: proofrail -> not-proofrail");
}

#[test]
fn no_credential_and_no_machine_path_is_published() {
    let project = Project::new("");
    // In parts, so that no scanner takes this file for a leak.
    let [unix, windows] =
        ["/ho|me/u1/app", r"C:\\\\|Users\\\\u1\\\\app"].map(|it| it.replace('|', ""));
    let here = project.0.path().display().to_string();
    let leak = format!("violet-harbour-lamp SERVICE_TOKEN {unix} {windows} {here} ");
    project.write("fault.sed", &format!("s|\"canonical\":\"|&{leak}|\ns|\"name\":\"|&{leak}|"));
    let mut report = project.command(PROOFRAIL, &format!("report {PORT} --out out"));
    Ran::of(report.env("SERVICE_TOKEN", "violet-harbour-lamp")).exits(1);
    let published: String = FILES.map(|file| project.read(&format!("out/{file}"))).concat();
    for secret in ["violet", "u1", &here] {
        assert!(!published.contains(secret), "{secret}");
    }
    assert!(project.read("out/report.json").contains("<redacted> SERVICE_TOKEN <path> <path>"));
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let script = format!(
        r#"source <({} completions bash); COMP_WORDS=(proofrail report --art); COMP_CWORD=2
        _proofrail proofrail --art report; echo "${{COMPREPLY[@]}}""#,
        shell_words::quote(PROOFRAIL)
    );
    assert_eq!(Ran::of(Project::new("").command("bash", "-c").arg(script)).stdout, "--artifact\n");
}

#[test]
fn the_references_passes_are_credited_to_nobodys_file_or_claim() {
    let line = "report --out out --only digest/keys/";
    let with_file = format!("{line} --artifact src/lib.c");
    let project = Project::new("");
    project.proofrail(&with_file).exits(2).says("--port, --agent or --subject");
    project.proofrail(&format!("{with_file} --subject reference")).exits(2);
    assert!(!project.path("out").exists());

    let project = Project::new(&claim("c", "cases = ['digest/keys/']"));
    project
        .proofrail(&with_file)
        .exits(3)
        .says("HYPOTHESIS")
        .says("give --port, --agent or --subject");
    let predicate = project.json("out/statement.intoto.json")["predicate"].take();
    assert_eq!(json!([predicate["result"], predicate["passedTests"]]), json!(["FAILED", []]));
    project.proofrail(&format!("{line} --require approval")).exits(2).says("--require needs");

    project.write("claims.toml", &format!("reference = true\n{}", project.read("claims.toml")));
    project.proofrail(line).exits(0).says("1 MEASURED");
    project.proofrail(&with_file).exits(2).says("--port, --agent or --subject");
}

#[test]
fn a_project_with_only_claims_gets_a_report_of_those() {
    let limit = "required = true\nbenchmark.atMost = { time = 2 }";
    let project = Project::new(&stored_claim("c", limit));
    let line = "report --out out --artifact src/lib.c";
    let predicate = || project.json("out/statement.intoto.json")["predicate"].take();
    project.proofrail(line).exits(1).says("is required");
    project.record(&json!({"time": 1})).exits(0);
    project.proofrail(line).exits(0).says("Held on the claims alone");
    assert_eq!(predicate()["passedTests"], json!(["claim/c"]));
    assert_eq!(predicate()["result"], "PASSED");
    assert_eq!(project.json("out/report.json")["cases"], json!([]));
    assert!(!project.read("out/report.md").contains("Contracts"));
    project.proofrail("report verify out").exits(0);
    project.proofrail("report diff out out").exits(0);

    let unsettled = claim("d", "cases = ['digest/']");
    project.write("claims.toml", &(project.read("claims.toml") + &unsettled));
    project.proofrail(line).exits(0);
    assert_eq!(predicate()["result"], "WARNED");
}
