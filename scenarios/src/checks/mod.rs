//! Every case: the vectors, and the numbered scenarios' checks.

mod approval_races;
mod at_most_once;
mod compaction_fence;
mod contract_fence;
mod cross_restore;
mod decisions;
mod end_of_input;
mod evidence_gate;
mod fold;
mod intake;
mod kept_facts;
mod lattice;
mod long_task;
mod pause;
mod restore;
mod rival_resumes;
mod several_calls;
mod shown_arguments;
mod stale_decisions;
mod summaries;

pub(crate) use intake::FRAMING_LISTS;
use proofrail_vectors::BadVector;

use crate::case::Case;
use crate::replay;

/// In order of id.
pub(crate) fn all() -> Result<Vec<Case>, BadVector> {
    let scenarios = [
        approval_races::cases(),
        at_most_once::cases(),
        compaction_fence::cases(),
        contract_fence::cases(),
        cross_restore::cases(),
        decisions::cases(),
        end_of_input::cases(),
        evidence_gate::cases(),
        fold::cases(),
        intake::cases(),
        kept_facts::cases(),
        lattice::cases(),
        long_task::cases(),
        pause::cases(),
        restore::cases(),
        rival_resumes::cases(),
        several_calls::cases(),
        shown_arguments::cases(),
        stale_decisions::cases(),
        summaries::cases(),
    ];
    let vectors = proofrail_vectors::all()?.into_iter().map(replay::case_of);
    let mut cases: Vec<_> = vectors.chain(scenarios.into_iter().flatten()).collect();
    cases.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(cases)
}

/// These cases, each for subjects that claim `contract`.
fn of_contract(contract: &str, cases: impl IntoIterator<Item = Case>) -> Vec<Case> {
    cases.into_iter().map(|case| case.contract(contract)).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::all;

    #[test]
    fn every_rule_has_a_case_and_every_case_cites_real_rules() {
        let cases = all().unwrap();
        let stated: BTreeSet<_> = proofrail_vectors::rules().keys().collect();
        let cited: BTreeSet<_> = cases.iter().flat_map(|case| &case.rules).collect();
        let unpaired: Vec<_> = stated.symmetric_difference(&cited).collect();
        assert!(
            unpaired.is_empty(),
            "stated without a case, or cited and not stated: {unpaired:?}"
        );
        assert!(cases.iter().all(|case| !case.rules.is_empty()));
    }

    #[test]
    fn ids_are_distinct_and_safe_as_paths_and_shell_words() {
        let cases = all().unwrap();
        assert!(cases.is_sorted_by(|a, b| a.id < b.id));
        for case in cases {
            let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'/');
            assert!(case.id.bytes().all(is_plain), "{}", case.id);
        }
    }

    #[test]
    fn the_manual_lists_every_scenario_check() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/scenarios.md");
        let page = std::fs::read_to_string(page).unwrap();
        for case in all().unwrap().iter().filter(|case| case.id.starts_with("scenario/")) {
            let name = case.id.rsplit('/').next().unwrap();
            assert!(page.contains(&format!("`{name}`")), "docs/scenarios.md lacks {}", case.id);
        }
    }
}
