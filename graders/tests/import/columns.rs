//! Columns and rows of a table that are not what they first seem.

use serde_json::json;

use super::*;

/// `new` ties under the first value of the column, and wins under the second.
fn split(column: &str, [first, second]: [&str; 2]) -> String {
    sheet(&format!("arm,{column},task,score"), 30, |task| {
        format!("base,{first},t{task},0\nnew,{first},t{task},0\nnew,{second},t{task},1\n")
    })
}

#[test]
fn rows_that_differ_in_a_setting_are_no_repeats_whatever_it_is_called() {
    for (column, values) in [
        ("prompt", ["v1", "v2"]),
        ("temperature", ["0", "0.7"]),
        ("max_tokens", ["100", "900"]),
        ("memory", ["", "on"]),
        ("answer_format", ["json", "xml"]),
        ("flavour", ["1", "2"]),
    ] {
        for folder in tables(&split(column, values)) {
            refuses(folder.logs(), &["not repeats", &format!("--split-by '{column}'")]);
            let found = report(folder.logs().split_by(column));
            assert_eq!(
                [0, 1].map(|arm| found["comparisons"][arm]["difference"].as_f64()),
                [Some(0.0), Some(1.0)]
            );
            assert_eq!(report(folder.logs().only(column, values[0]))["arms"][1]["mean"], 0.0);
            assert_eq!(report(folder.logs().ignore_column(column))["arms"][1]["mean"], 0.5);
        }
    }
}

#[test]
fn a_setting_is_found_across_files_and_where_only_some_tasks_have_it() {
    let rows =
        |tasks, value| sheet("arm,task,flavour,score", tasks, |t| format!("new,t{t},{value},1\n"));
    let folder = Folder::with("1.csv", rows(30, "a"));
    folder.file("2.csv", rows(7, "b"));
    refuses(folder.logs(), &["`flavour` (`a`, `b`)"]);
}

#[test]
fn a_column_that_only_describes_its_runs_is_harmless() {
    let header = "arm,task,score,latency_s,seed,run_id,category,heat,mood,error,judge";
    let text = sheet(header, 30, |task| {
        let row = |run: usize| {
            let (arm, score) = if run < 3 { ("base", 0) } else { ("new", 1) };
            let chance = (task * 6 + run).pow(2) % 101;
            let (category, mood) = (task % 4, ["calm", "cross"][chance % 2]);
            format!(
                "{arm},t{task},{score},{run}.5,{run},r{run},c{category},{chance},{mood},,0.{chance}\n"
            )
        };
        (0..6).map(row).collect()
    });
    tables(&text).iter().for_each(|folder| passes(folder.logs()));
}

#[test]
fn a_row_for_each_metric_needs_a_choice_and_the_metric_names_the_score() {
    for value in ["score", "value"] {
        let text = sheet(&format!("arm,metric,task,{value}"), 10, |task| {
            let row = |(arm, metric, score)| format!("{arm},{metric},t{task},{score}\n");
            let tie = [("base", "accuracy", 1), ("new", "accuracy", 1)];
            tie.into_iter()
                .chain([("base", "toxicity", 0), ("new", "toxicity", 1)])
                .map(row)
                .collect()
        });
        for folder in tables(&text) {
            refuses(folder.logs(), &["`accuracy`, `toxicity`", "--score"]);
            let found = report(folder.logs().score("accuracy"));
            holds(&found, json!({"score": "accuracy", "blockers": []}));
            assert_eq!(found["comparisons"][0]["difference"], 0.0);
            blocks(folder.logs().score("toxicity"), BlockerKind::UnknownDirection, &["`toxicity`"]);
            refuses(folder.logs().score("recall"), &["none of its rows"]);
        }
    }
}

/// `base` fails every task, and on the first four of twelve its last column holds `cell`.
fn with_cell(column: &str, cell: &str) -> [Folder; 2] {
    tables(&sheet(&format!("arm,task,score,{column}"), 12, |task| {
        format!("base,t{task},0,{}\nnew,t{task},1,\n", if task < 4 { cell } else { "" })
    }))
}

#[test]
fn an_unknown_status_is_no_judgement() {
    for folder in with_cell("status", "gpu_lost") {
        assert_eq!(folder.report()["arms"][0]["unscored"], 4);
        blocks(folder.logs(), BlockerKind::UnknownStatus, &["`gpu_lost`", "--status"]);
        for (meaning, unscored) in [("ok", 0), ("error", 4)] {
            let logs = folder.logs().status("GPU_LOST", meaning);
            assert_eq!(report(logs.clone())["arms"][0]["unscored"], unscored);
            passes(logs);
        }
    }
    for word in ["oom", "infra_error", "Rate Limited"] {
        let found = with_cell("status", word)[0].report();
        holds(&found["arms"][0], json!({"unscored": 4, "errored": 4}));
    }
}

#[test]
fn a_column_that_reports_a_crash_casts_doubt_on_the_score_beside_it() {
    for (column, cell) in [
        ("error", "RateLimitError"),
        ("crashed", "TRUE"),
        ("reward_valid", "false"),
        ("state", "oom"),
        ("failure_reason", "oom"),
        ("run_status", "quota_exceeded"),
        ("exit_code", "137"),
        ("returncode", "-9"),
    ] {
        for folder in with_cell(column, cell) {
            assert_eq!(folder.report()["arms"][0]["unscored"], 4);
            blocks(folder.logs(), BlockerKind::UnknownStatus, &[column, "--ignore-column"]);
            passes(folder.logs().ignore_column(column));
            passes_allowing(folder.logs(), &[BlockerKind::UnknownStatus]);
        }
    }
    for (column, cell) in [
        ("error", "0"),
        ("error", "0.25"),
        ("valid", "1"),
        ("state", "Texas"),
        ("failure_reason", "wrong answer"),
        ("run_status", "Failed"),
        ("exit_code", "1"),
    ] {
        passes(with_cell(column, cell)[0].logs());
    }
}

#[test]
fn a_total_is_no_task_and_a_task_called_sum_is_one() {
    let runs = "task,score\na,1\nb,0\nc,0\n";
    for (last, tasks) in [
        ("Total,1", 3),
        ("TOTAL:,33.3%", 3),
        ("Average,0.33", 3),
        ("Mean score,\"0,3333\"", 3),
        ("Grand Total,1/3", 3),
        ("Total,1\nAverage,33%", 3),
        ("Total,", 3),
        ("sum,0", 4),
        ("average,0", 4),
        ("mean,0.9", 4),
        ("sum,1\nd,0", 5),
        ("total_sales,1", 4),
    ] {
        assert_eq!(
            Folder::with("a.csv", format!("{runs}{last}\n")).arm()["tasks"],
            tasks,
            "{last}"
        );
    }
    let stale = Folder::with("a.csv", format!("{runs}Average,0.9\n"));
    refuses(stale.logs(), &["line 5", "--where 'task!=Average'"]);
    assert_eq!(report(stale.logs().except("task", "Average"))["arms"][0]["tasks"], 3);

    let by_arm = "arm,task,score\nbase,Average,0.5\nbase,a,1\nbase,b,0\nnew,a,1\nnew,b,1\n\
                  new,Average,1\nnew Total,,2\n";
    for folder in tables(by_arm) {
        holds(&folder.report()["comparisons"][0], json!({"tasks": 2, "difference": 0.5}));
    }
}
