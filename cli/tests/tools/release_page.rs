//! The release report's page in Chromium, with hostile text from the subject and the claims.

use crate::support::chromium::{self, Page};
use crate::support::project::{Project, WRONG_FORM, claim, stored_claim};
use crate::support::test_unless;
use libtest_mimic::Trial;
use serde_json::json;

const HOSTILE: &str = "</title></svg><script>document.title=1</script><img src=x onerror=alert(1)>";

pub(crate) fn tests() -> Vec<Trial> {
    vec![test_unless(chromium::missing(), "the_page_shows_what_was_found", || {
        let claims = [
            stored_claim("fast", "benchmark.atMost = { time = 2 }").replace("It holds.", HOSTILE),
            claim("sorted", "cases = ['digest/keys/']"),
            claim("later", "status = 'OPEN'"),
        ];
        let project = Project::new(&claims.concat());
        project.record(&json!({"time": 1})).exits(0);
        project.write("fault.sed", &format!("{WRONG_FORM}\ns|\"name\":\"|&{HOSTILE}|"));
        project.report("out").exits(1);
        assert!(!project.read("out/report.md").contains("<script>"));
        let summary = project.json("out/report.json")["summary"].take();

        let mut page = Page::of_file(&project.path("out/report.html"), 1000);
        assert!(page.eval("document.title").as_str().unwrap().contains(HOSTILE));
        assert!(page.text("#verdict.bad h2").starts_with("Failed"));
        let headings = [&format!("MEASURED {HOSTILE}"), "REFUTED It holds.", "OPEN It holds."];
        assert_eq!(page.each(".claim h3", "it.innerText"), headings);
        assert_eq!(page.each("details.failure", "1").len(), summary["fail"]);
        page.click("details.failure summary");
        assert!(page.text("details.failure dl").contains("RFC 8785"));
        let broken = page.each("#rules .bad", "it.title.split(':')[0]");
        assert!(broken.contains(&json!("WIRE-10")), "{broken:?}");
        let mut left = |selector| page.each(selector, "it.getBoundingClientRect().x")[0].as_f64();
        assert!(left(".gauge circle") < left(".gauge .margin"));
        page.assert_is_plain();
    })]
}
