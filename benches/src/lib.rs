//! What the benchmarks share: timing by turns, the bare-disk baseline, and a table of ratios.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// A benchmark stops at its first error.
pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// A folder on the project's disk, where the system's temporary folder may be in memory.
pub fn scratch() -> std::io::Result<tempfile::TempDir> {
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target");
    std::fs::create_dir_all(&target)?;
    tempfile::tempdir_in(target)
}

/// The `proofrail` that was built in the benchmark's own profile.
pub fn proofrail() -> Outcome<PathBuf> {
    let program = std::env::current_exe()?.with_file_name("../proofrail").canonicalize();
    Ok(program.or(Err("build proofrail in this profile first"))?)
}

/// How long `job` takes.
pub fn time(job: impl FnOnce() -> Outcome) -> Outcome<Duration> {
    let started = Instant::now();
    job()?;
    Ok(started.elapsed())
}

/// The median time of each job, taken [`by_turns`].
pub fn medians<const N: usize>(
    rounds: usize,
    jobs: [&mut dyn FnMut() -> Outcome; N],
) -> Outcome<[Duration; N]> {
    Ok(by_turns(rounds, jobs)?.map(median))
}

/// Each job's times. They take turns, so that a change in load weighs on all alike.
pub fn by_turns<const N: usize>(
    rounds: usize,
    mut jobs: [&mut dyn FnMut() -> Outcome; N],
) -> Outcome<[Vec<Duration>; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (job, samples) in jobs.iter_mut().zip(&mut samples) {
            samples.push(time(job)?);
        }
    }
    Ok(samples)
}

/// The middle one.
pub fn median(samples: Vec<Duration>) -> Duration {
    quantile(samples, 2)
}

/// The time that one in `parts` of the samples beat.
fn quantile(mut samples: Vec<Duration>, parts: usize) -> Duration {
    samples.sort();
    samples.get(samples.len() / parts).copied().unwrap_or_default()
}

/// The most memory that a process has had resident.
pub fn peak_mebibytes(process: u32) -> Outcome<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// User and system time so far: a process's own, and that of the children that it has reaped.
pub fn processor_times(process: u32) -> Outcome<(Duration, Duration)> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").ok_or("its stat has no name")?;
    // Fields 14 to 17, in hundredths of a second.
    let ticks =
        fields.split(' ').skip(11).take(4).map(str::parse).collect::<Result<Vec<u64>, _>>()?;
    let sum = |ticks: &[u64]| Duration::from_millis(10 * ticks.iter().sum::<u64>());
    let (own, children) = ticks.split_at(2);
    Ok((sum(own), sum(children)))
}

/// The least that a durable step can cost: one short line appended to a file and synced.
pub fn bare_append(dir: &Path) -> Outcome<impl FnMut() -> Outcome + use<>> {
    let mut log = File::options().create(true).append(true).open(dir.join("bare.log"))?;
    Ok(move || {
        log.write_all(&[b'x'; 200])?;
        Ok(log.sync_all()?)
    })
}

/// The name under which a figure is published, and the most that it may be.
pub type Limit = (&'static str, f64);

/// Shows each figure beside its target, and keeps the worst under each name.
#[derive(Debug, Default)]
pub struct Targets {
    is_missed: bool,
    worst: BTreeMap<&'static str, f64>,
}

impl Targets {
    /// A time that may be at most `limit` times its baseline.
    pub fn ratio(&mut self, what: &str, measured: Duration, baseline: Duration, limit: Limit) {
        let what = format!("{what} ({measured:.2?} / {baseline:.2?})");
        self.at_most(&what, measured.div_duration_f64(baseline), limit);
    }

    /// As [`ratio`](Self::ratio), for the median and for the first decile. On a busy machine most
    /// short steps wait a scheduler's tick, which can bring the ratio of any two medians to 1.
    pub fn ratios(
        &mut self,
        what: &str,
        measured: &[Duration],
        baseline: &[Duration],
        limit: Limit,
    ) {
        for (what, parts) in [(what, 2), ("the same at the first decile", 10)] {
            let [measured, baseline] = [measured, baseline].map(|it| quantile(it.to_vec(), parts));
            self.ratio(what, measured, baseline, limit);
        }
    }

    /// Any figure with an upper limit.
    pub fn at_most(&mut self, what: &str, figure: f64, (name, limit): Limit) {
        let is_met = figure <= limit;
        self.is_missed |= !is_met;
        let worst = self.worst.entry(name).or_insert(figure);
        if figure > *worst || figure.is_nan() {
            *worst = figure;
        }
        let verdict = if is_met { "met" } else { "MISSED" };
        eprintln!("{verdict:<6} {figure:>8.3}  at most {limit:<5} {what}");
    }

    /// Prints the figures as JSON, for `proofrail report record`. Failure if a target was missed.
    pub fn finish(self) -> ExitCode {
        println!("{}", serde_json::json!(self.worst));
        if self.is_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}
