//! What `/proc` tells of a subject's processes. Where there is none, it finds nothing.

use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Where a subject runs.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Runner {
    /// In the process group that this process leads, and its descendants.
    Process(u32),
    /// On this thread of the harness's own process.
    Thread(u32),
}

/// What a subject is doing.
pub(super) struct Activity {
    /// Whether a thread runs, or waits for a processor or the disk.
    pub is_busy: bool,
    pub processor_time: Duration,
}

struct Stat {
    id: u32,
    is_busy: bool,
    parent: u32,
    group: u32,
    ticks: u64,
    /// Those of the children that its process has reaped.
    reaped_ticks: u64,
}

/// The entries of `folder` that are processes or threads.
fn stats(folder: &str) -> impl Iterator<Item = Stat> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        // The fields after the command's name, as proc_pid_stat(5) lists them.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let ticks = |first: usize| -> Option<u64> {
            fields.get(first..first + 2)?.iter().map(|it| it.parse::<u64>().ok()).sum()
        };
        Some(Stat {
            id,
            is_busy: matches!(*fields.first()?, "R" | "D"),
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            ticks: ticks(11)?,
            reaped_ticks: ticks(13)?,
        })
    })
}

/// The processes of the group that `leader` leads, and all their descendants.
fn family(leader: u32) -> Vec<Stat> {
    let (mut found, mut others): (Vec<_>, Vec<_>) =
        stats("/proc").partition(|it| it.group == leader);
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    found
}

/// The id of the calling thread.
pub(super) fn this_thread() -> Option<u32> {
    fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

pub(super) fn activity(runner: Runner) -> Activity {
    let has_busy_thread =
        |process: &Stat| stats(&format!("/proc/{}/task", process.id)).any(|thread| thread.is_busy);
    let (is_busy, ticks) = match runner {
        Runner::Process(leader) => {
            let family = family(leader);
            (
                family.iter().any(has_busy_thread),
                family.iter().map(|it| it.ticks + it.reaped_ticks).sum(),
            )
        }
        Runner::Thread(id) => {
            let thread = stats("/proc/self/task").find(|thread| thread.id == id);
            thread.map_or((false, 0), |thread| (thread.is_busy, thread.ticks))
        }
    };
    Activity {
        is_busy,
        processor_time: Duration::from_millis(
            ticks * 1000 / rustix::param::clock_ticks_per_second(),
        ),
    }
}

/// The sum of the peak resident sizes of a subject's living processes.
pub fn peak_memory_kib(leader: u32) -> Option<u64> {
    let peaks = family(leader).into_iter().filter_map(|process| {
        let status = fs::read_to_string(format!("/proc/{}/status", process.id)).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    });
    peaks.reduce(u64::saturating_add)
}

/// Kills a subject's processes, parents first, so that none sees a child die. A shell tool's
/// command is often in a group of its own.
pub(crate) fn kill_family(leader: u32) {
    let family = family(leader);
    let id = |id: u32| Pid::from_raw(id.try_into().ok()?);
    // Either fails only if the process has already gone.
    let _ = id(leader).map(|group| kill_process_group(group, Signal::KILL));
    for process in family.iter().filter_map(|process| id(process.id)) {
        let _ = kill_process(process, Signal::KILL);
    }
}
