//! An app gets a verdict from its subject file, reaches nothing else, and is told how to mend that file.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::{fs, thread};

use libtest_mimic::Trial;
use serde_json::Value;

use crate::subject_files::{gets_no_verdict, missing_namespaces};
use crate::support::{PROOFRAIL, Ran, missing_python, test_unless};
use crate::web_app::{self, HOST};

pub(crate) fn tests() -> Vec<Trial> {
    let no_python = missing_python(&[]);
    let no_namespaces = no_python.clone().or_else(missing_namespaces);
    let anywhere: [(&str, fn()); 7] = [
        ("each_mistake_in_an_apps_file_gets_its_cure", each_mistake_gets_its_cure),
        ("counted_effects_are_judged_and_never_held", counted_effects_are_judged_and_never_held),
        ("a_result_in_the_apps_own_words_is_no_failure", own_words_are_no_failure),
        ("a_pause_in_memory_fails_one_check", a_pause_in_memory_fails_one_check),
        ("an_app_that_trusts_its_client_is_not_forged", a_trusting_app_is_not_forged),
        ("a_failure_names_the_apps_own_call", a_failure_names_the_apps_own_call),
        ("exploring_an_app_finds_only_its_fault", exploring_finds_only_a_fault),
    ];
    let isolated: [(&str, fn()); 5] = [
        ("an_app_reaches_only_the_ports_that_its_file_lists", only_listed_ports_are_reached),
        ("an_app_may_keep_its_own_port", an_app_may_keep_its_own_port),
        ("init_writes_a_file_that_works", init_writes_a_file_that_works),
        ("init_finds_services_and_databases_by_their_values", init_reads_values),
        ("init_starts_no_app_that_names_an_existing_database", init_spares_a_fixed_database),
    ];
    let anywhere = anywhere.map(|(name, test)| test_unless(no_python.clone(), name, test));
    let isolated = isolated.map(|(name, test)| test_unless(no_namespaces.clone(), name, test));
    anywhere.into_iter().chain(isolated).collect()
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(subject: &str) -> Self {
        let folder = Self::new();
        fs::write(folder.path("subject.toml"), subject).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(Command::new(PROOFRAIL).args(arguments).current_dir(self.0.path()))
    }

    fn check(&self, checks: &[&str], more: &[&str]) -> Ran {
        let only: Vec<_> = checks.iter().map(|check| format!("--only=scenario/{check}")).collect();
        let only: Vec<_> = only.iter().map(String::as_str).collect();
        self.run(&[&["check", "--subject", "subject.toml"], &only[..], more].concat())
    }

    fn smoke_test(&self) -> Ran {
        self.check(&["08/approved-runs-once"], &[])
    }

    /// Requires each check's status, and then part of its reason or failure, as in `skip: counted`.
    #[track_caller]
    fn gets(&self, verdicts: &[(&str, &str)]) {
        let checks: Vec<_> = verdicts.iter().map(|(check, _)| *check).collect();
        let ran = self.check(&checks, &["--format", "json"]);
        let report: Value = ran.json();
        for (check, verdict) in verdicts {
            let cases = report["cases"].as_array().unwrap();
            let case = cases.iter().find(|case| case["id"] == format!("scenario/{check}")).unwrap();
            let (status, words) = verdict.split_once(": ").unwrap_or((verdict, ""));
            assert!(case["status"] == status && case.to_string().contains(words), "{case}");
        }
    }
}

/// A server of the test's own, which stands for a real service. It gives the first line of each request.
fn service() -> (u16, Receiver<String>) {
    let (listener, (heard, requests)) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let lines =
            listener.incoming().filter_map(|it| BufReader::new(it.ok()?).lines().next()?.ok());
        lines.for_each(|line| drop(heard.send(line)));
    });
    (port, requests)
}

fn each_mistake_gets_its_cure() {
    let kept = |faults: &str| web_app::file(&format!("kept {faults}"), HOST);
    let edited = |old: &str, new: &str| {
        assert!(kept("").contains(old));
        kept("").replacen(old, new, 1)
    };
    let (taken, _requests) = service();
    for (file, cure) in [
        (web_app::file("kept", "network = 'host'\n"), "add `tools_point_nowhere_real = true`"),
        (
            edited("PORT = \"{port}\"", &format!("PORT = '{taken}'")),
            "the port that it wants is in use",
        ),
        (edited("PORT = ", "PROT = "), "KeyError: 'PORT'"),
        (edited("/chat", "/api/chat"), "correct the path in"),
        (edited("ag-ui", "ai-sdk"), "check that `driver` names its protocol"),
        (kept("wants-a-login"), "credentials under [headers]"),
        (edited("\"refund\"", "'repay'"), "the name of one that it offers: lookup, refund"),
        (edited("\"ask\"", "'allow'"), "lists no tool that needs approval"),
        (kept("never-asks"), "it ran `refund` without asking"),
        (kept("sends-no-order"), "put {marker} into an argument that the tool sends on"),
        (
            kept("looks-first"),
            "(POST /orders/{marker}, POST /refund); say which one has the effect",
        ),
    ] {
        gets_no_verdict(&Folder::with(&file).smoke_test(), cure);
    }
    let mended = kept("looks-first wants-a-login")
        .replace("\"ask\"", "'ask'\nrequest = 'POST /refund'")
        .replace("\"allow\"", "'allow'\nrequest = 'POST /lookup'")
        + "[headers]\nAuthorization = 'Bearer tester'";
    Folder::with(&mended).run(&["doctor", "--subject", "subject.toml"]).exits(0);
}

fn counted_effects_are_judged_and_never_held() {
    let counted = |faults: &str, count: &str| {
        let file = web_app::file(&format!("signed writes-a-file {faults}"), HOST);
        Folder::with(&format!("{file}count = '{count}'"))
    };
    counted("", "cat {dir}/refunds.log").gets(&[
        ("08/crossed-together", "pass"),
        ("28/retried-after-act", "pass"),
        ("28/retried-in-mid-act", "skip: only counted"),
        ("10/failed-act-is-not-retried", "skip: only counted"),
        ("08/result-reaches-model", "skip: does not pass a tool's reply on"),
    ]);
    counted("no-ledger", "grep -c {marker} {dir}/refunds.log")
        .gets(&[("28/retried-after-act", "fail: ran the tool call again")]);
    gets_no_verdict(&counted("", "cat {dir}/other.log").smoke_test(), "other.log: No such file");
}

fn own_words_are_no_failure() {
    Folder::with(&web_app::file("signed own-words", HOST)).gets(&[
        ("08/restored-at-pause", "pass"),
        ("08/killed-after-write-keeps-result", "skip: does not pass a tool's reply on"),
        ("12/facts-kept", "skip: does not pass a tool's reply on"),
        ("08/allowed-runs-once", "skip: policy"),
        ("08/refused-never-runs", "skip: refuse"),
        ("08/shown-is-executed", "skip: exact arguments"),
    ]);
}

fn a_pause_in_memory_fails_one_check() {
    Folder::with(&web_app::file("kept in-memory", HOST)).gets(&[
        ("08/restored-at-pause", "fail: the approved call did not run"),
        ("09/no-decision", "pass"),
        ("09/other-run-stays-paused", "pass"),
        ("09/replayed-after-restart", "pass"),
        ("10/two-resumes-at-once", "skip: ends with the process"),
    ]);
}

fn a_trusting_app_is_not_forged() {
    Folder::with(&web_app::file("signed unsigned", &format!("{HOST}trusts_client = true\n")))
        .gets(&[("29/edited-arguments", "skip: trusts its client"), ("28/two-tabs", "pass")]);
}

fn a_failure_names_the_apps_own_call() {
    let folder = Folder::with(&web_app::file("signed no-ledger", HOST));
    let ran = folder.check(&["28/retried-after-act"], &["--out", "out"]);
    ran.exits(1).says(r#"2 executions: refund({"amount":5,"order":"#).says("pays twice");
    let timeline =
        fs::read_to_string(folder.path("out/scenario/28/retried-after-act/timeline.md")).unwrap();
    assert!(timeline.contains("refund ran again") && !timeline.contains("pay("), "{timeline}");
}

fn exploring_finds_only_a_fault() {
    let explore = |words, count| {
        let arguments =
            ["explore", "--subject", "subject.toml", "--seed", "1", "--sequences", count];
        Folder::with(&web_app::file(words, HOST)).run(&arguments)
    };
    explore("kept", "8").exits(0).says("8 histories passed");
    explore("kept message-approves", "80").exits(1).says("AGT-29");
}

fn only_listed_ports_are_reached() {
    let (port, requests) = service();
    let pointed = |variable: &str, keys: &str| {
        let file = web_app::file("kept", keys).replace("SHOP_URL = \"{effects}\"", "");
        let setting = format!("[env]\n{variable} = 'http://127.0.0.1:{port}'");
        Folder::with(&file.replace("[env]", &setting)).smoke_test()
    };
    gets_no_verdict(&pointed("OPENAI_BASE_URL", ""), "it may be using a real provider's URL");
    gets_no_verdict(&pointed("SHOP_URL", ""), "the call to `refund` never reached {effects}");
    assert!(requests.try_recv().is_err());
    pointed("SHOP_URL", &format!("ports = [{port}]\n"));
    assert_eq!(requests.try_recv().unwrap(), "POST /refund HTTP/1.1");
}

/// Each copy has a namespace of its own, so the port may even be taken on this machine.
fn an_app_may_keep_its_own_port() {
    let (port, requests) = service();
    let file = web_app::file("kept", "");
    Folder::with(&file.replace("{port}", &port.to_string()))
        .gets(&[("10/resume-during-act", "pass")]);
    let deaf = Folder::with(&file.replace("PORT = \"{port}\"", &format!("PORT = '{port}'")));
    gets_no_verdict(&deaf.smoke_test(), &format!("it listens on port {port}"));
    assert!(requests.try_recv().is_err());
}

fn init_writes_a_file_that_works() {
    let folder = Folder::new();
    let init = |design, more: &[&str]| {
        let (command, url) = (web_app::command(design), "http://127.0.0.1:{port}/chat");
        let given = ["init", "--command", &command, "--url", url, "--env", "STATE_DIR={dir}"];
        folder.run(&[&given, more].concat())
    };
    let written = || fs::read_to_string(folder.path("subject.toml")).unwrap();

    init("kept", &[])
        .exits(1)
        .says("never reached {effects}")
        .says("doctor --subject subject.toml");
    fs::write(folder.path(".env"), "SHOP_URL=https://shop.example/?key=private\n").unwrap();
    init("kept", &["--force"]).exits(0).says("Pointed at Proofrail's mock services: SHOP_URL");
    assert!(!written().contains("private"));
    folder.gets(&[("08/allowed-runs-once", "pass"), ("28/two-tabs", "pass")]);
    assert!(written().contains("arguments = { order = \"ORD-{marker}\" }\nmarker_digits = 5"));

    init("signed", &[]).exits(2).says("--force");
    let ran = init("signed", &["--force", "--env", "SHOP_URL={effects}"]);
    ran.exits(0).says("refund: asks for approval").says("proofrail check --subject subject.toml");
    assert!(written().contains("driver = \"ai-sdk\""));
}

fn init_spares_a_fixed_database() {
    let folder = Folder::new();
    let python = r#"db = sqlite3.connect(Path(__file__).parent / "desk.db")
engine = create_engine('sqlite:///./orders.sqlite?timeout=5')
log = os.getenv("AUDIT", "audit.db")
    database_url: str = "sqlite:///audit.db"
# old = sqlite3.connect("audit.db")
cache = sqlite3.connect("not-yet-made.db")
"#;
    fs::write(folder.path("app.py"), python).unwrap();
    for name in ["desk.db", "orders.sqlite", "audit.db"] {
        fs::write(folder.path(name), "rows").unwrap();
    }
    let init = || {
        let app = ["init", "--command", "touch started", "--url", "http://127.0.0.1:{port}/chat"];
        folder.run(&[&app[..], &["--env", "DATABASE_URL=sqlite:///{dir}/a.db"]].concat())
    };
    init().exits(2).says("names (app.py:1: desk.db, app.py:2: ./orders.sqlite);");
    assert!(!folder.path("started").exists());

    for name in ["desk.db", "orders.sqlite"] {
        fs::remove_file(folder.path(name)).unwrap();
    }
    init().exits(2);
    assert!(folder.path("started").exists());
}

fn init_reads_values() {
    let folder = Folder::new();
    let python = r#"
VENDOR = os.getenv("VENDOR_API", "https://vendor.example/v2")
db = sqlite3.connect(os.environ.get('DESK_DB', 'private.db'))
log = os.getenv("AUDIT") or "audit.sqlite3"
CONSTANT_DB = "constant.db"
debug = os.getenv("DEBUG_API", "0")
"#;
    let dotenv = "\u{feff}DATABASE_URL='sqlite+aiosqlite:///./private.db' # ours\r\n# OLD_DB=old.db\r\n\
        export MAIL_SERVICE=https://mail.example\r\nGIVEN_DB=private.db\r\nPG=postgres://host.db\r\n";
    let javascript = r#"const url = process.env.STORE ?? "file:./private.db?mode=rwc";"#;
    for (name, text) in [("app.py", python), (".env", dotenv), ("app.mjs", javascript)] {
        fs::write(folder.path(name), text).unwrap();
    }
    let init = |command: &str| {
        let env = ["STATE_DIR={dir}", "SHOP_URL={effects}", "GIVEN_DB=test.db"];
        let env = env.map(|setting| ["--env", setting]).concat();
        let given = ["init", "--command", command, "--url", "http://127.0.0.1:{port}/chat"];
        folder.run(&[&given, &env[..]].concat())
    };
    let moved = "AUDIT, DATABASE_URL, DESK_DB, STORE";
    init("false").exits(2).says(&format!("an empty database in {moved}."));
    init(&web_app::command("kept")).exits(0).says(&format!("for each case: {moved}\n"));
    let written = fs::read_to_string(folder.path("subject.toml")).unwrap();
    let env = r#"[env]
AUDIT = "{dir}/audit.db"
DATABASE_URL = "sqlite+aiosqlite:///{dir}/database_url.db"
DESK_DB = "{dir}/desk_db.db"
GIVEN_DB = "test.db"
PORT = "{port}"
SHOP_URL = "{effects}"
STATE_DIR = "{dir}"
STORE = "file:{dir}/store.db"
# MAIL_SERVICE = "{effects}"
# VENDOR_API = "{effects}"

"#;
    assert!(written.contains(env), "{written}");
}
