//! CSV and JSON Lines.

use proofrail_graders::Range;
use serde_json::json;

use super::*;

const CLEAN: &str = "arm,task,trial,score,input_tokens,cached_tokens,output_tokens,cost
old,é1,1,0.5,1200,1000,30,0.25
old,é1,2,1,1300,0,40,0.5
old,t2,1,0,1400,0,50,1.125
new,é1,1,1,100,0,5,0.125
new,t2,1,0.25,200,0,5,0.125
";

fn clean() -> Value {
    Folder::with("runs.csv", CLEAN).report()
}

#[test]
fn the_mean_is_of_task_means_and_usage_is_summed() {
    let tokens = json!({"input": 3900, "cached": 1000, "output": 120});
    let expected = json!({"name": "old", "runs": 3, "tasks": 2, "mean": 0.375, "se": 0.375,
        "passHatK": [0.25], "tokens": tokens, "cost": 1.875, "costPerRun": 0.625});
    holds(&clean()["arms"][1], expected);
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let continental = CLEAN.replace(',', ";").replace('.', ",").replace("1200", "1.200");
    let utf16 = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let quoted =
        CLEAN.lines().map(|row| format!("\"{}\"\r\n", row.replace(',', "\",\"").replace('.', ",")));
    let variants: [Vec<u8>; _] = [
        format!("\u{feff}sep=;\r\n{}", continental.replace('\n', "\r\n")).into(),
        format!("[Draft] Results, by \"arm\n\n,,,\n{CLEAN},,,,,,,\n\n").into(),
        format!("{}\n{rows}", header.to_uppercase().replace('_', " ")).into(),
        CLEAN.replace("new,é1", &format!("{header}\nnew,é1")).into(),
        CLEAN.replace(',', " , ").trim_end().into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",\n").into(),
        quoted.collect::<String>().replace("1,125", "1.125").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(CLEAN),
    ];
    for variant in variants {
        let folder = Folder::new();
        folder.bytes("runs.CSV", &variant);
        assert_eq!(folder.report(), clean(), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn json_rows_read_as_the_sheet_does() {
    let row = |line: &str| {
        let cells: Vec<&str> = line.split(',').collect();
        let number = |place: usize| cells[place].parse::<f64>().unwrap();
        json!({"Arm": cells[0], "taskId": cells[1], "trial": number(2), "score": number(3),
            "tokens": {"input": number(4), "cached": number(5), "output": number(6)},
            "cost": cells[7], "messages": [{"score": 7}], "seconds": 3})
    };
    let rows: Vec<Value> = CLEAN.lines().skip(1).map(row).collect();
    assert_eq!(Folder::with("runs.json", format!("{:#}", json!(rows))).report(), clean());
    assert_eq!(Folder::with("runs.jsonl", lines(rows)).report(), clean());
}

#[test]
fn a_fault_is_named_with_its_file_and_line() {
    for (rows, line, cause) in [
        ("a,t,1,1\n\na,t,1,0\n", 4, "repeats the run at"),
        ("a,t,1,1\r\n\r\na,u,1,good\r\n", 4, "the score `good` is not a number"),
        ("a,\"t\nu\",1,1\na,v,1,inf\n", 4, "the score `inf` is not a number"),
        ("a,t,1,85\n", 2, "--range"),
        ("a,t,1,0,5\n", 2, "the row has 5 cells and the header 4"),
        ("a,t,1,1\na,u", 3, "the row has 2 cells"),
        ("a,,1,1\n", 2, "the run has no task"),
        (",t,1,1\n", 2, "the run has no arm"),
        ("a,t,1,1\na,u,1,\"1\na,v,1,1\n", 3, "a quote is never closed"),
    ] {
        let folder = Folder::with("runs.csv", format!("arm,task,trial,score\n{rows}"));
        refuses(folder.logs(), &[&format!("runs.csv, line {line}: "), cause]);
    }
    for (text, parts) in [
        ("Title\ntask,score,Score\nt,1,0", ["line 2", "two columns"]),
        ("task,score,cost\nt,1,-2", ["line 2", "the cost -2"]),
        ("task,score,input,cached\nt,1,5,9", ["line 2", "must include them"]),
        ("task,score\n", ["runs.csv", "no runs"]),
        ("name,points\na,1", ["line 1", "the format is unknown"]),
        ("{\"task\":1,\"score\":1}\n\n{\"task\":2,\"score\":[1]}", ["line 3", "not a number"]),
        ("{\"task\":1,\"score\":1}\n{\"task\":2,\"score\":{\"f1\":1}}", ["line 2", "`score.f1`"]),
        ("{\"task\":1,\"score\":1}\n{\"task\":2,\"sco", ["line 2", "breaks off"]),
    ] {
        refuses(Folder::with("runs.csv", text).logs(), &parts);
    }
    let folder = Folder::new();
    folder.bytes("runs.csv", b"task,score,remark\nt,1,caf\xe9\ncaf\xe9,1,\n");
    refuses(folder.logs(), &["line 3", "UTF-8"]);
}

#[test]
fn several_scores_need_a_choice() {
    let sheet = "task,Accuracy,f1\nt,1,0.5\n".to_owned();
    for text in [sheet, lines([json!({"task": "t", "Accuracy": 1, "f1": 0.5, "remark": "fine"})])] {
        let folder = Folder::with("runs.csv", text);
        refuses(folder.logs(), &["--score", "`Accuracy`, `f1`"]);
        refuses(folder.logs().score("recall"), &["`recall`", "`f1`"]);
        assert_eq!(report(folder.logs().score("accuracy"))["arms"][0]["mean"], 1.0);
    }
    let folder = Folder::with("a.csv", "task,passed\nt,TRUE\nu,no\n");
    holds(&folder.arm(), json!({"name": "a", "mean": 0.5}));
    folder.file("b.csv", "task,seconds\nt,0.3\n");
    refuses(folder.logs(), &["`passed`, `seconds`"]);
}

#[test]
fn runs_with_no_judgement_are_counted_both_ways() {
    let rows =
        "task,score,status\nt,10,ok\nt,2,ERROR\nu,6,timeout\nu,,cancelled\nv,NaN,\nw,8,odd\n";
    let found = report(Folder::with("a.csv", rows).logs().range(Range::new(2.0, 10.0).unwrap()));
    let expected = json!({"runs": 6, "tasks": 4, "scoredTasks": 2, "unscored": 4, "errored": 2,
        "cancelled": 1, "mean": 8.0, "meanWithFailures": 3.5});
    holds(&found["arms"][0], expected);
    says(&found["notes"], &["was not judged: 2"]);
    says(&found["blockers"], &["unknown-status", "`odd`"]);
}

#[test]
fn a_total_that_some_runs_lack_is_never_given_as_whole() {
    let arm = Folder::with("a.csv", "task,score,cost,output_tokens\nt,1,3,\nu,1,,\n").arm();
    let incomplete = json!({"cost": {"sum": 3.0, "runs": 1}});
    holds(&arm, json!({"cost": null, "tokens": null, "costPerRun": 3.0, "incomplete": incomplete}));
}

#[test]
fn with_no_arm_column_the_agent_and_the_model_name_it() {
    let found = Folder::with("a.csv", "model,agent,task,score\nm,x,t,1\nm,y,t,0\n").report();
    holds(&found["comparisons"][0], json!({"baseline": "x m", "treatment": "y m"}));
}

#[test]
fn a_long_sheet_keeps_every_row_and_names_its_first_fault() {
    let rows: String = (0..40_000).map(|task| format!("t{task},{},é\n", task % 2)).collect();
    let sheet = |first: &[u8], last: &str| {
        let folder = Folder::new();
        let text = [b"task,score,remark\n", first, rows.as_bytes(), last.as_bytes()].concat();
        folder.bytes("runs.csv", text);
        folder
    };
    let arm = sheet(b"u,0.5,\xff\n", "").arm();
    assert_eq!((arm["runs"].as_u64(), arm["mean"].as_f64()), (Some(40_001), Some(0.5)));
    refuses(sheet(b"", "u,1,\"open").logs(), &["line 40002: ", "never closed"]);
    refuses(sheet(b"", "u,good,\nv,1,\"open").logs(), &["line 40002: ", "`good`"]);
    refuses(sheet(b"u,good,\n", "v,1,\"open").logs(), &["line 2: ", "`good`"]);
}
