//! `proofrail agent --acp`, `mcp`, `guard` and `doctor`, as their users run them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

/// Each function as a test of that name.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let name = |test| format!("{}::{test}", module_path!().trim_start_matches("hosts::"));
            vec![$(crate::support::test_unless(None, name(stringify!($test)), $test)),*]
        }
    };
}

mod acp;
mod claude_code;
mod doctor;
mod fail_closed;
mod guard;
mod mcp;
mod providers;
mod shell;
#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    let guard = [guard::tests(), fail_closed::tests(), shell::tests(), shell::tests_with_git()];
    let others = [acp::tests(), vec![acp::official_client()], mcp::tests(), doctor::tests()];
    proofrail_scenarios::run_tests(
        guard.into_iter().chain(others).flatten().chain(providers::tests()).collect(),
    )
}
