//! A suite as ordinary named tests under `cargo test`.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libtest_mimic::{Arguments, Completion, Failed, Trial as Test};

use crate::case::{Case, Seam};
use crate::report::Status;
use crate::report::text::{describe, indented};
use crate::runner::session::Session;
use crate::runner::suite::{MAX_WATCHERS, Suite};
use crate::slots::Slots;
use proofrail_stage::process;

/// Whether any test is an agent case, which ends by only watching its stage.
static HAS_WATCHERS: AtomicBool = AtomicBool::new(false);

impl Suite {
    /// Runs each case as a test, from the `main` of a test target that has `harness = false`.
    ///
    /// Skips, known failures and failed advice show as ignored, with the reason. One more test,
    /// `subject`, fails if the subject is broken, claims nothing or lacks a required contract.
    #[must_use]
    pub fn test(&self) -> ExitCode {
        self.test_unless(None)
    }

    /// As [`test`](Self::test), but if something is `missing` on this machine, every test shows as
    /// ignored with that reason.
    #[must_use]
    pub fn test_unless(&self, missing: Option<&str>) -> ExitCode {
        run_tests(self.libtests(missing))
    }

    /// The same tests under a name, for a target that judges several subjects with [`run_tests`].
    #[doc(hidden)]
    pub fn tests_named(&self, name: &str, missing: Option<&str>) -> Vec<Test> {
        self.libtests(missing).into_iter().map(|test| test.with_kind(name)).collect()
    }

    fn libtests(&self, missing: Option<&str>) -> Vec<Test> {
        Slots::share(jobs());
        match self.prepare(|_, _| "cargo test -- --exact".to_owned()) {
            Ok(session) => tests(&Arc::new(session), self.is_strict(), missing),
            Err(error) => vec![Test::test("subject", move || Err(error.into()))],
        }
    }
}

/// Runs tests as `cargo test` asks, and leaves no subject's process behind.
pub fn run_tests(tests: Vec<Test>) -> ExitCode {
    let mut arguments = Arguments::from_args();
    let watchers = if HAS_WATCHERS.load(Relaxed) && jobs() > 1 { MAX_WATCHERS } else { 0 };
    arguments.test_threads = Some(jobs() + watchers);
    let conclusion = libtest_mimic::run(&arguments, tests);
    process::kill_strays();
    conclusion.exit_code()
}

/// How many tests work at once, as libtest has it.
fn jobs() -> usize {
    let of_variable = || std::env::var("RUST_TEST_THREADS").ok()?.parse().ok();
    let processors = || std::thread::available_parallelism().ok().map(usize::from);
    Arguments::from_args().test_threads.or_else(of_variable).or_else(processors).unwrap_or(1).max(1)
}

fn tests(session: &Arc<Session>, is_strict: bool, missing: Option<&str>) -> Vec<Test> {
    HAS_WATCHERS.fetch_or(session.cases.iter().any(|case| case.seam == Seam::Agent), Relaxed);
    let cases = session.cases.iter().cloned().map(Some);
    let test_of = |case: Option<Case>| {
        let (session, missing) = (session.clone(), missing.map(str::to_owned));
        let name = case.as_ref().map_or("subject", |case| &case.id).to_owned();
        Test::ignorable_test(name, move || match (missing, case) {
            (Some(missing), _) => Ok(Completion::ignored_with(missing)),
            (None, Some(case)) => test_case(&session, &case, is_strict),
            (None, None) => test_subject(&session),
        })
    };
    [None].into_iter().chain(cases).map(test_of).collect()
}

fn test_subject(session: &Session) -> Result<Completion, Failed> {
    let problems: String =
        session.problems().iter().map(|problem| indented(&problem.text)).collect();
    if problems.is_empty() { Ok(Completion::Completed) } else { Err(problems.into()) }
}

fn test_case(session: &Session, case: &Case, is_strict: bool) -> Result<Completion, Failed> {
    let result = session.judge(case);
    match result.status {
        Status::Pass => session
            .known
            .stale(&result)
            .map_or(Ok(Completion::Completed), |stale| Err(stale.into())),
        Status::Skip => Ok(Completion::ignored_with(result.cause())),
        Status::KnownFailure => Ok(Completion::ignored_with("known failure")),
        Status::Fail if result.advisory && !is_strict => {
            Ok(Completion::ignored_with(format!("advice not followed: {}", result.cause())))
        }
        Status::Fail | Status::Error => Err(describe(&result.explained()).into()),
    }
}
