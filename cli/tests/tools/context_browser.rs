//! The context panel in Chromium.

use crate::support::chromium::{self, Page};
use crate::support::context::{Panel, assert_inert};
use crate::support::test_unless;
use libtest_mimic::Trial;
use proofrail_core::fold::{FoldKind, Mode};
use serde_json::json;

pub(crate) fn tests() -> Vec<Trial> {
    let missing = chromium::missing();
    vec![
        test_unless(missing.clone(), "the_page_follows_an_agent", the_page_follows_an_agent),
        test_unless(missing, "hostile_text_stays_text", hostile_text_stays_text),
    ]
}

fn the_page_follows_an_agent() {
    let dir = tempfile::tempdir().unwrap();
    let panel = Panel::start(dir.path());
    let mut page = Page::open(&panel.url);
    page.wait_for("#link", "Live");
    page.wait_for("main", "Waiting for an agent");
    page.eval("window.isFirstLoad = true");

    let mut workspace = crate::support::context::host(dir.path(), Mode::Economy);
    workspace.folds().append("s", &crate::support::context::log(), None).unwrap();
    page.wait_for("#window", "243 of 1,024 tokens (24%)");
    assert_eq!(page.text("#waiting"), "");
    page.wait_for("#state", "value\tport\t8443\tverified\t@3 unfolded");
    // The tail is 235 of 1,024 tokens.
    assert_eq!(percent_of_bar(&mut page, "#window rect.tail"), 23);

    workspace.folds().commit("s", 0, FoldKind::Leaf, 4, None).unwrap();
    page.wait_for("#checkpoints", "constraint \"prod\" = \"no\" (stated @1)");
    page.wait_for("#state", "verified\t@3 folded");
    page.wait_for("#state", "claimed\t@4 unfolded");
    assert_eq!(page.eval("document.querySelector('#log text').textContent"), "frontier at 4");
    assert_eq!(percent_of_bar(&mut page, "#log rect.folded"), 50);

    // An older checkpoint is served closed, and this one was opened by the reader.
    page.click("#fold-1-4 summary");
    page.click("#fold-1-4 summary");
    workspace.folds().commit("s", 1, FoldKind::Leaf, 5, None).unwrap();
    page.wait_for("#figures", "2 (2 leaf, 0 root)");
    assert_eq!(page.eval("document.querySelector('#fold-1-4').open"), true);
    assert_eq!(page.eval("window.isFirstLoad"), true);

    page.click("#state a[href*='event=3']");
    page.wait_for("#event", "port = 8443\nsee xxx");
    page.wait_for("#link", "Live");
    drop(panel);
    page.wait_for("#link", "No answer");
}

fn percent_of_bar(page: &mut Page, part: &str) -> u64 {
    let script = format!(
        "(part => Math.round(100 * part.getBBox().width / part.parentNode.clientWidth))\
         (document.querySelector({part:?}))"
    );
    page.eval(&script).as_u64().unwrap()
}

fn hostile_text_stays_text() {
    let dir = tempfile::tempdir().unwrap();
    let panel = Panel::start(dir.path());
    let mut page = Page::open(&panel.url);
    page.wait_for("#link", "Live");
    crate::support::context::hostile(dir.path());
    let shown = r"<script>window.pwned=1</script>\u{1b}[2J\u{9b}\u{202e}";
    let assert_harmless = |page: &mut Page| {
        assert_inert(&page.text("body"));
        let harm = "[typeof pwned, document.body.querySelectorAll('img, script').length, \
            document.documentElement.scrollWidth > innerWidth]";
        assert_eq!(page.eval(harm), json!(["undefined", 0, false]));
    };

    // First as the script swaps it in, then as a page is served.
    for part in ["h1", "#state", "#newest"] {
        page.wait_for(part, shown);
    }
    page.wait_for("#checkpoints", "<script>window.pwned=1</script>");
    assert_harmless(&mut page);
    page.click("#state a[href*='event=5']");
    page.wait_for("#event", shown);
    assert_harmless(&mut page);

    // Were some markup to get through, the policy would still not run it.
    let inject = "const script = document.createElement('script'); \
        script.textContent = 'window.pwned = 1'; document.head.append(script); typeof pwned";
    assert_eq!(page.eval(inject), "undefined");
}
