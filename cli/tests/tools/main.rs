//! Tests that need a browser, Python, public data or a model, and show as ignored without it.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod acts;
mod check_page;
mod context_browser;
mod context_public_data;
mod grade_checks;
mod release_page;
mod shipped_experiments;
#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    let tests = [
        check_page::tests(),
        acts::tests(),
        context_browser::tests(),
        context_public_data::tests(),
        grade_checks::tests(),
        release_page::tests(),
        shipped_experiments::tests(),
    ];
    proofrail_scenarios::run_tests(tests.into_iter().flatten().collect())
}
