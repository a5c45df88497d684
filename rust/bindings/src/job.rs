//! Runs Rust tasks with the GIL released, while handling signals and reporting progress.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::task::Poll;
use std::time::Duration;

use motifscan_core::error::{Error, Result};
use motifscan_core::{parallel, simd};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;

pyo3::import_exception!(motifscan.errors, InputError);
pyo3::import_exception!(motifscan.errors, UsageError);

const POLL_TIMEOUT: Duration = Duration::from_millis(100);

/// Converts `error` to a Python exception.
pub fn to_py_err(error: Error) -> PyErr {
    match error {
        Error::Input(message) => InputError::new_err(message),
        Error::Open { path, source } => {
            let text = source.to_string();
            let reason = text.split(" (os error").next().unwrap_or(&text).to_owned();
            PyOSError::new_err((source.raw_os_error(), reason, path.into_os_string()))
        }
        Error::Setting(message) => UsageError::new_err(message),
        Error::Threads(_) => PyOSError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

/// A thread limit, and a progress callback that periodically receives the number of bytes read.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Job {
    pub core: parallel::Job,
    progress: Option<Py<PyAny>>,
}

#[pymethods]
impl Job {
    #[new]
    fn new(thread_count: usize, progress: Option<Py<PyAny>>) -> PyResult<Self> {
        // Validated here instead of on import, so that a command reports it as a usage error.
        simd::validate_level().map_err(to_py_err)?;
        Ok(Self { core: parallel::Job::new(thread_count), progress })
    }
}

impl Job {
    /// Polls until there is a result. A signal cancels the job and raises its exception.
    pub fn poll_until_ready<T: Send>(
        &self,
        py: Python,
        mut poll: impl FnMut(Duration) -> Poll<Result<T>> + Send,
    ) -> PyResult<T> {
        loop {
            let status = py.detach(|| poll(POLL_TIMEOUT));
            let report =
                |progress: &Py<PyAny>| progress.call1(py, (self.core.bytes_read(),)).map(drop);
            let callback_result =
                py.check_signals().and(self.progress.as_ref().map_or(Ok(()), report));
            callback_result.inspect_err(|_| self.core.cancel())?;
            if let Poll::Ready(result) = status {
                return result.map_err(to_py_err);
            }
        }
    }

    /// Runs `task` on a thread that is abandoned on cancellation, since it may block on a pipe.
    pub fn run_detached<T: Send + 'static>(
        &self,
        py: Python,
        task: impl FnOnce(&parallel::Job) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (sender, receiver) = channel();
        let job = self.core.clone();
        std::thread::Builder::new().spawn(move || sender.send(task(&job)).is_ok())?;
        self.receive_result(py, receiver)
    }

    /// Runs `task` on a scoped thread. It may borrow, but must return promptly when cancelled.
    pub fn run_scoped<T: Send>(
        &self,
        py: Python,
        task: impl FnOnce(&parallel::Job) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (sender, receiver) = channel();
        std::thread::scope(|scope| {
            let job = &self.core;
            std::thread::Builder::new()
                .spawn_scoped(scope, move || sender.send(task(job)).is_ok())?;
            self.receive_result(py, receiver)
        })
    }

    fn receive_result<T: Send>(&self, py: Python, receiver: Receiver<Result<T>>) -> PyResult<T> {
        self.poll_until_ready(py, move |timeout| match receiver.recv_timeout(timeout) {
            Ok(result) => Poll::Ready(result),
            Err(RecvTimeoutError::Timeout) => Poll::Pending,
            Err(RecvTimeoutError::Disconnected) => panic!("a worker thread died"),
        })
    }
}

/// Counts the cores available to this process, given its CPU set and cgroup quota.
#[pyfunction]
pub fn count_available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Returns the name of the active SIMD level.
#[pyfunction]
pub fn get_simd_level() -> PyResult<&'static str> {
    simd::validate_level().map_err(to_py_err)?;
    Ok(simd::format_level(simd::level()))
}
