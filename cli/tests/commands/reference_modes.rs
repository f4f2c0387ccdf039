//! Compaction keeps what matters in the reference agent, with summaries and without.

use proofrail_scenarios::{Status, Subject, Suite};

fn holds_in(mode: &str, skipped: usize) {
    let agent = Subject::command([crate::support::PROOFRAIL, "agent", "--adapter", "--mode", mode]);
    let report = Suite::agent(agent).only("scenario/12").only("scenario/03").run().unwrap();
    let is_sound = |status| matches!(status, Status::Pass | Status::Skip);
    assert!(report.cases.iter().all(|case| is_sound(case.status)), "{report}");
    assert_eq!(report.summary.skip, skipped, "{report}");
}

/// It asks for no summary, so there is none whose request could share a prefix.
#[test]
fn economy() {
    holds_in("economy", 1);
}

#[test]
fn quality() {
    holds_in("quality", 0);
}
