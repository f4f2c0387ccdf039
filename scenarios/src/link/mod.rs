//! Lines to and from one running subject, whether it is a process or a thread.

pub(crate) mod cleanup;
pub(crate) mod memory;
pub(crate) mod process;
mod thread;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::stop::Judged;
use crate::subject::{Kind, Subject};

/// How much of a subject's standard error is kept.
const STDERR_TAIL_BYTES: usize = 4096;

/// A running subject. Dropping it is a kill.
pub(crate) trait Link: Send {
    /// Queues a line, without its LF. It never blocks.
    fn send(&mut self, line: Vec<u8>);

    /// The next line, if one comes in time.
    fn poll(&mut self, within: Duration) -> Judged<Option<Vec<u8>>>;

    /// Ends its input, and waits at most this long for it to exit.
    fn close(&mut self, _within: Duration) {}

    /// The id of its process and of that process's group, if it has one of its own.
    fn process_id(&self) -> Option<u32> {
        None
    }
}

pub(crate) fn start(subject: &Subject, stderr: &StderrTail) -> Judged<Box<dyn Link>> {
    Ok(match &subject.0 {
        Kind::Command(words) => Box::new(process::Process::start(words, stderr.clone())?),
        Kind::InProcess(factory) => Box::new(thread::Thread::start(factory.clone())?),
    })
}

/// The end of what a case's processes wrote to standard error.
#[derive(Debug, Clone, Default)]
pub(crate) struct StderrTail(Arc<Mutex<Vec<u8>>>);

impl StderrTail {
    fn append(&self, bytes: &[u8]) {
        let mut tail = lock(&self.0);
        tail.extend(bytes);
        let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
        tail.drain(..excess);
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.0)).trim_end().to_owned()
    }
}

/// What these locks guard stays valid if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
