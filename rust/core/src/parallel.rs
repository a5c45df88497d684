//! Cancellable parallel jobs with progress reporting.
//!
//! Every job starts its own threads: a global pool would have no threads in a forked child.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// A job's thread limit, cancellation flag and progress counter.
#[derive(Debug, Clone)]
pub struct Job {
    thread_count: usize,
    cancelled: Arc<AtomicBool>,
    bytes_read: Arc<AtomicU64>,
    /// Started by the first [`Job::map`] that needs it.
    pool: Arc<Mutex<Option<Pool>>>,
    high_memory_lock: Arc<Mutex<()>>,
}

/// A thread pool and the ID of the process that started it.
#[derive(Debug)]
struct Pool {
    threads: Arc<ThreadPool>,
    process_id: u32,
}

impl Pool {
    fn start(thread_count: usize) -> Result<Self> {
        let result = ThreadPoolBuilder::new().num_threads(thread_count).build();
        let threads = result.map_err(|error| Error::Threads(error.to_string()))?;
        Ok(Self { threads: Arc::new(threads), process_id: std::process::id() })
    }

    /// Returns false in a forked child, which inherits the pool's memory but not its threads.
    fn is_in_current_process(&self) -> bool {
        self.process_id == std::process::id()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Leak the pool after a fork: dropping it would block on locks held at fork time.
        if !self.is_in_current_process() {
            std::mem::forget(Arc::clone(&self.threads));
        }
    }
}

impl Job {
    /// Creates a job that uses at most `thread_count` threads.
    pub fn new(thread_count: usize) -> Self {
        Self {
            thread_count: thread_count.max(1),
            cancelled: Arc::default(),
            bytes_read: Arc::default(),
            pool: Arc::default(),
            high_memory_lock: Arc::default(),
        }
    }

    /// Returns the maximum number of threads.
    pub fn thread_count(&self) -> usize {
        self.thread_count
    }

    /// Requests cancellation.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Returns [`Error::Cancelled`] if the job has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Adds `bytes` to the count of input bytes read.
    pub fn add_progress(&self, bytes: usize) {
        self.bytes_read.fetch_add(bytes as u64, Relaxed);
    }

    /// Returns the number of input bytes read so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Relaxed)
    }

    /// Acquires the lock that serializes the job's memory-intensive steps.
    pub fn lock_high_memory(&self) -> MutexGuard<'_, ()> {
        lock(&self.high_memory_lock)
    }

    /// Calls `task` on `0..count` in parallel. Returns the results in index order, or the error
    /// with the lowest index.
    pub fn map<T: Send>(
        &self,
        count: usize,
        task: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run_task = |i| self.check_cancelled().and_then(|()| task(i));
        let thread_count = self.thread_count.min(count);
        if thread_count <= 1 {
            return (0..count).map(run_task).collect();
        }
        let pool = self.get_or_start_pool(thread_count)?;
        // Skip items after a failed one: its error takes precedence over theirs.
        let first_failed_index = AtomicUsize::new(usize::MAX);
        let try_task = |i| {
            if i > first_failed_index.load(Relaxed) {
                return Err(Error::Cancelled);
            }
            run_task(i).inspect_err(|_| _ = first_failed_index.fetch_min(i, Relaxed))
        };
        let results: Vec<_> = pool.install(|| (0..count).into_par_iter().map(try_task).collect());
        results.into_iter().collect()
    }

    /// Returns the job's pool, restarting it after a fork or if it has fewer than `thread_count`
    /// threads.
    fn get_or_start_pool(&self, thread_count: usize) -> Result<Arc<ThreadPool>> {
        let mut cached = lock(&self.pool);
        let is_reusable = |pool: &Pool| {
            pool.is_in_current_process() && pool.threads.current_num_threads() >= thread_count
        };
        let pool = match cached.take().filter(is_reusable) {
            Some(pool) => pool,
            None => Pool::start(thread_count)?,
        };
        Ok(Arc::clone(&cached.insert(pool).threads))
    }
}

/// Locks `mutex`, ignoring poisoning: the panic that caused it is reported separately.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mutex that workers acquire in the order of their input spans.
pub struct OrderedMutex<T> {
    /// The end of the input processed so far, and the protected value.
    state: Mutex<(u64, T)>,
    advanced: Condvar,
    job: Job,
}

impl<T: Default> OrderedMutex<T> {
    /// Creates the mutex. The locked spans must cover the input from 0 without a gap, unless the
    /// job is cancelled.
    pub fn new(job: &Job) -> Self {
        Self { state: Mutex::default(), advanced: Condvar::new(), job: job.clone() }
    }

    /// Blocks until all input before `span` is processed, then calls `callback` on the value.
    pub fn lock_in_order<R>(
        &self,
        span: Range<u64>,
        callback: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        let mut state = lock(&self.state);
        while state.0 < span.start {
            self.job.check_cancelled()?;
            let wait_result = self.advanced.wait_timeout(state, Duration::from_millis(100));
            state = wait_result.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.0 = state.0.max(span.end);
        self.advanced.notify_all();
        Ok(callback(&mut state.1))
    }

    /// Takes the value, leaving the default.
    pub fn take(&self) -> T {
        std::mem::take(&mut lock(&self.state).1)
    }
}

/// The results of a task over a stream of items, in item order and in bounded memory.
///
/// Workers pull items under a lock, so reading overlaps with the processing of earlier items.
/// Dropping an unfinished pipeline cancels its job.
pub struct Pipeline<T> {
    job: Job,
    /// One channel per item, in order. `None` ends an item's channel, and a `None` entry ends the
    /// stream.
    queue: Receiver<Option<Receiver<Message<T>>>>,
    current: Option<Receiver<Message<T>>>,
    is_finished: bool,
    /// The results of [`Pipeline::run_inline`].
    inline_results: std::vec::IntoIter<T>,
}

type Message<T> = Option<Result<T>>;

/// A callback that sends a result to the consumer, blocking while the channel is full.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

impl<T: Send + 'static> Pipeline<T> {
    /// Starts workers that each keep a `State` and may emit any number of results per item.
    pub fn start<Item, State: Default>(
        job: &Job,
        items: impl Iterator<Item = Result<Item>> + Send + 'static,
        task: impl Fn(&mut State, Item, Emit<T>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (queue_sender, queue) = sync_channel(job.thread_count + 1);
        let max_item_count = items.size_hint().1.unwrap_or(usize::MAX);
        let shared = Arc::new((Mutex::new((items.fuse(), queue_sender)), task, job.clone()));
        let inline_results = Default::default();
        let pipeline =
            Self { job: job.clone(), queue, current: None, is_finished: false, inline_results };
        for _ in 0..job.thread_count.min(max_item_count).max(1) {
            let shared = Arc::clone(&shared);
            let worker = move || {
                let (source, task, job) = &*shared;
                let mut state = State::default();
                while let Some((item, results)) = pull_item(source) {
                    let mut emit = |x| results.send(Some(Ok(x))).or(Err(Error::Cancelled));
                    let outcome = job
                        .check_cancelled()
                        .and(item)
                        .and_then(|x| task(&mut state, x, &mut emit));
                    let failed = outcome.is_err();
                    if results.send(outcome.err().map(Err)).is_err() || failed {
                        break;
                    }
                }
            };
            let spawn_result = std::thread::Builder::new().spawn(worker);
            spawn_result.map_err(|error| Error::Threads(error.to_string()))?;
        }
        Ok(pipeline)
    }

    /// Runs `task` on the calling thread, for jobs that cost less than spawning a thread.
    pub fn run_inline<Item, State: Default>(
        job: &Job,
        items: impl Iterator<Item = Result<Item>>,
        task: impl Fn(&mut State, Item, Emit<T>) -> Result<()>,
    ) -> Result<Self> {
        let (mut state, mut results) = (State::default(), Vec::new());
        for item in items {
            task(&mut state, item?, &mut |result| {
                results.push(result);
                Ok(())
            })?;
        }
        let (queue, inline_results) = (sync_channel(0).1, results.into_iter());
        Ok(Self { job: job.clone(), queue, current: None, is_finished: true, inline_results })
    }

    /// Returns the next result, `None` at the end of the stream, or `Pending` after `timeout`.
    pub fn poll_next(&mut self, timeout: Duration) -> Poll<Option<Result<T>>> {
        while !self.is_finished {
            let Some(current) = &self.current else {
                self.current = std::task::ready!(poll_channel(&self.queue, timeout));
                self.is_finished = self.current.is_none();
                continue;
            };
            match std::task::ready!(poll_channel(current, timeout)) {
                None => self.current = None,
                Some(result) => {
                    self.is_finished = result.is_err();
                    return Poll::Ready(Some(result));
                }
            }
        }
        Poll::Ready(self.inline_results.next().map(Ok))
    }
}

impl<T: Send + 'static> Iterator for Pipeline<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Poll::Ready(next) = self.poll_next(Duration::from_secs(60)) {
                return next;
            }
        }
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.job.cancel();
        }
    }
}

/// Takes the next item and enqueues its result channel, which fixes the output order.
fn pull_item<I: Iterator, M>(
    source: &Mutex<(I, SyncSender<Option<Receiver<M>>>)>,
) -> Option<(I::Item, SyncSender<M>)> {
    // A poisoned lock means that the reader panicked, so the remaining items are invalid.
    let (items, queue_sender) = &mut *source.lock().ok()?;
    let Some(item) = items.next() else {
        let _ = queue_sender.send(None);
        return None;
    };
    let (sender, receiver) = sync_channel(2);
    queue_sender.send(Some(receiver)).ok()?;
    Some((item, sender))
}

fn poll_channel<M>(channel: &Receiver<M>, timeout: Duration) -> Poll<M> {
    match channel.recv_timeout(timeout) {
        Ok(message) => Poll::Ready(message),
        Err(RecvTimeoutError::Timeout) => Poll::Pending,
        // End of stream is an explicit message, so a disconnect can only be a worker panic.
        Err(RecvTimeoutError::Disconnected) => panic!("a worker thread died"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::thread::{ThreadId, current};

    use super::*;

    fn collect_thread_ids(job: &Job, count: usize) -> HashSet<ThreadId> {
        job.map(count, |_| Ok(current().id())).unwrap().into_iter().collect()
    }

    #[test]
    fn map_reuses_thread_pool() {
        let job = Job::new(3);
        let thread_ids: HashSet<_> =
            (0..20).flat_map(|_| collect_thread_ids(&job.clone(), 8)).collect();
        assert!(thread_ids.len() <= 3);
    }

    #[test]
    fn map_runs_inline_for_one_thread_or_item() {
        for (job, count) in [(Job::new(1), 8), (Job::new(8), 1)] {
            assert_eq!(collect_thread_ids(&job, count), HashSet::from([current().id()]));
            assert!(lock(&job.pool).is_none());
        }
    }

    #[test]
    fn map_returns_error_with_lowest_index() {
        let task = |i: usize| if i % 50 == 49 { Err(Error::Input(i.to_string())) } else { Ok(()) };
        for thread_count in 1..5 {
            assert_eq!(Job::new(thread_count).map(1000, task).unwrap_err().to_string(), "49");
        }
    }

    #[test]
    fn ordered_mutex_locks_in_order_until_cancelled() {
        let job = Job::new(1);
        let mutex = &OrderedMutex::<Vec<u64>>::new(&job);
        std::thread::scope(|scope| {
            for i in (0..8).rev() {
                scope
                    .spawn(move || mutex.lock_in_order(10 * i..10 * i + 10, |order| order.push(i)));
            }
        });
        assert_eq!(mutex.take(), Vec::from_iter(0..8));
        job.cancel();
        assert!(matches!(mutex.lock_in_order(90..100, |_| ()), Err(Error::Cancelled)));
    }

    #[test]
    fn map_replaces_pool_from_another_process() {
        let job = Job::new(2);
        let old_thread_ids = collect_thread_ids(&job, 8);
        lock(&job.pool).as_mut().unwrap().process_id += 1;
        assert!(collect_thread_ids(&job, 8).is_disjoint(&old_thread_ids));
    }
}
