//! Opens the HTML report in Chromium, with hostile names, and measures what it draws.

use std::fs;

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::chromium::{self, Page};
use crate::support::{proofrail, test_unless};

const ARM: &str = "</title></svg><script>document.title='run'</script><img src=x onerror=alert(1)>";
const TASK: &str = "\"'><iframe src=x></iframe>&amp;<!--";

pub(crate) fn test() -> Trial {
    test_unless(chromium::missing(), "browser", || {
        let folder = tempfile::tempdir().unwrap();
        let (runs, report) = (folder.path().join("runs.jsonl"), folder.path().join("report.html"));
        fs::write(&runs, rows()).unwrap();
        let ran =
            proofrail(["grade", runs.to_str().unwrap(), "--format", "html", "--margin", "0.1"]);
        fs::write(&report, &ran.exits(0).stdout).unwrap();

        let mut page = Page::of_file(&report, 1000);
        assert_eq!(page.eval("document.title"), "Proofrail grade");
        assert_eq!(page.text(".finding h2"), format!("Better: {ARM} scores higher than baseline."));
        let first_row = page.each("#grid > div tbody tr:first-child > *", "it.innerText");
        assert_eq!(first_row, [TASK, "0.000", "▲ 1.000"]);
        assert_eq!(page.each("#grid > div tbody tr", "1").len(), 12);
        assert_eq!(page.each("#grid details:not([open]) tbody tr", "1").len(), 8);
        let mut edge = |selector, index: usize, side| {
            page.each(selector, &format!("it.getBoundingClientRect().{side}"))[index]
                .as_f64()
                .unwrap()
        };
        assert!(edge("#differences .interval", 0, "left") > edge("#differences .zero", 0, "right"));
        // The arm scores 1 against 0.4, at three times the cost.
        assert!(edge("#cost circle", 0, "x") > edge("#cost circle", 1, "x"));
        assert!(edge("#cost circle", 0, "y") < edge("#cost circle", 1, "y"));
        page.assert_is_plain();
    })
}

fn rows() -> String {
    let rows = (0..20).map(|number| {
        let task = if number == 0 { TASK.to_owned() } else { format!("task-{number}") };
        let row = |arm, passes: bool, cost| json!({"arm": arm, "task": task, "score": passes, "cost": cost});
        format!("{}\n{}\n", row("baseline", number >= 12, 1), row(ARM, true, 3))
    });
    rows.collect()
}
