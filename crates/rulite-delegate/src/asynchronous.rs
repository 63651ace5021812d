use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};

use crate::{BufferHandle, DelegateResult};

/// Runs a subset, at fixed shapes, from buffers to buffers and without blocking the caller.
pub trait AsyncKernel: Send {
    /// Takes note of a buffer that jobs will use, or refuses it.
    fn register(&mut self, _buffer: &BufferHandle) -> DelegateResult {
        Ok(())
    }

    /// Forgets a registered buffer. Jobs in flight may still be using it.
    fn unregister(&mut self, _buffer: &BufferHandle) {}

    /// Starts a job and returns at once. Jobs take effect in the order of submission.
    fn submit(&mut self, job: Job);
}

/// One run for an [`AsyncKernel`] to do. Dropping it unfinished fails its [`Task`], so nobody waits for ever.
#[derive(Debug)]
pub struct Job {
    inputs: Vec<BufferHandle>,
    outputs: Vec<BufferHandle>,
    outcome: Arc<Outcome>,
}

/// A submitted run: [`wait`](Self::wait) for it, or await it on any executor. Dropping it does not stop the run.
#[derive(Debug)]
#[must_use = "only the task tells when the outputs are ready, and whether the run failed"]
pub struct Task(Arc<Outcome>);

/// Why a [`Task`] failed: the kernel's own error, shared among all who wait.
pub type TaskError = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Default)]
struct Outcome {
    result: OnceLock<Result<(), TaskError>>,
    waker: Mutex<Option<Waker>>,
}

impl Outcome {
    fn waker(&self) -> MutexGuard<'_, Option<Waker>> {
        self.waker.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn settle(&self, result: impl FnOnce() -> DelegateResult) {
        self.result.get_or_init(|| result().map_err(TaskError::from));
        let waker = self.waker().take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Job {
    #[doc(hidden)]
    pub fn new(inputs: Vec<BufferHandle>, outputs: Vec<BufferHandle>) -> (Self, Task) {
        let outcome = Arc::<Outcome>::default();
        (Self { inputs, outputs, outcome: outcome.clone() }, Task(outcome))
    }

    /// A registered buffer of the right size for each of the subset's inputs.
    pub fn inputs(&self) -> &[BufferHandle] {
        &self.inputs
    }

    /// A registered buffer of the right size for each of the subset's outputs.
    pub fn outputs(&self) -> &[BufferHandle] {
        &self.outputs
    }

    /// Reports, from any thread, that the outputs are written or that the run failed.
    pub fn finish(mut self, result: DelegateResult) {
        // Whoever waited may count on the buffers being theirs alone again.
        self.inputs.clear();
        self.outputs.clear();
        self.outcome.settle(|| result);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.outcome.settle(|| Err("the kernel dropped the job without finishing it".into()));
    }
}

impl Task {
    /// Whether the run has ended, well or badly.
    pub fn is_finished(&self) -> bool {
        self.0.result.get().is_some()
    }

    /// Blocks until the run has ended. Any number of threads may wait, any number of times.
    pub fn wait(&self) -> Result<(), TaskError> {
        self.0.result.wait().clone()
    }
}

impl Future for Task {
    type Output = Result<(), TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // The waker goes in first, so that a result that arrives in between is not missed.
        *self.0.waker() = Some(context.waker().clone());
        if self.is_finished() { Poll::Ready(self.wait()) } else { Poll::Pending }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::task::Wake;
    use std::thread;

    use super::*;

    #[derive(Default)]
    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn an_awaited_task_is_woken_once_by_its_job() {
        let (job, mut task) = Job::new(Vec::new(), Vec::new());
        let wakes = Arc::new(Wakes::default());
        let waker = Waker::from(wakes.clone());
        let mut poll = || Pin::new(&mut task).poll(&mut Context::from_waker(&waker));

        assert!(poll().is_pending());
        job.finish(Ok(()));
        assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
        assert!(matches!(poll(), Poll::Ready(Ok(()))));
    }

    #[test]
    fn every_waiter_gets_the_error() {
        let (job, task) = Job::new(Vec::new(), Vec::new());
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| assert_eq!(task.wait().unwrap_err().to_string(), "device lost"));
            }
            job.finish(Err("device lost".into()));
        });
    }

    #[test]
    fn a_dropped_job_fails_its_task() {
        let (_, task) = Job::new(Vec::new(), Vec::new());
        assert!(task.wait().unwrap_err().to_string().contains("without finishing"));
    }
}
