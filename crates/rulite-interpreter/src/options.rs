/// Trades between memory, speed and insight. All are off by default, and none changes an integer result.
///
/// ```no_run
/// # use rulite_interpreter as rulite;
/// # let model = rulite::Model::from_file("model.tflite")?;
/// let options = rulite::InterpreterOptions::default().with_kept_tensors([17]);
/// let mut interpreter = rulite::Interpreter::builder(&model).options(options).build()?;
/// interpreter.invoke()?;
/// let features = interpreter.tensor(17)?.data::<f32>()?;
/// # Ok::<(), rulite::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InterpreterOptions {
    preserve_all_tensors: bool,
    kept_tensors: Vec<usize>,
    release_dynamic_tensors: bool,
    large_tensor_threshold: usize,
    delegate_clustering_disabled: bool,
    fusion_disabled: bool,
}

impl InterpreterOptions {
    /// Keeps every tensor readable through [`Interpreter::tensor`](crate::Interpreter::tensor) after a run. No memory is
    /// reused, and nothing is fused.
    #[must_use]
    pub fn with_preserve_all_tensors(self, preserve_all_tensors: bool) -> Self {
        Self { preserve_all_tensors, ..self }
    }

    /// Keeps just these tensors readable. They go by their indices in the subgraph that the interpreter is built for.
    #[must_use]
    pub fn with_kept_tensors(self, tensors: impl IntoIterator<Item = usize>) -> Self {
        let mut kept_tensors = Vec::from_iter(tensors);
        kept_tensors.sort_unstable();
        kept_tensors.dedup();
        Self { kept_tensors, ..self }
    }

    /// Frees each tensor whose shape depends on data after its last use, and so allocates it again in every run.
    #[must_use]
    pub fn with_release_dynamic_tensors(self, release_dynamic_tensors: bool) -> Self {
        Self { release_dynamic_tensors, ..self }
    }

    /// [`with_large_tensor_threshold`](Self::with_large_tensor_threshold) of 1 MiB.
    #[must_use]
    pub fn with_large_tensors_optimized(self) -> Self {
        self.with_large_tensor_threshold(1 << 20)
    }

    /// Allocates tensors of this size and over outside the arena, just before they are written, and frees them after
    /// their last use. It implies the release of dynamic tensors. Zero turns it off.
    #[must_use]
    pub fn with_large_tensor_threshold(self, bytes: usize) -> Self {
        Self { large_tensor_threshold: bytes, ..self }
    }

    /// Keeps nodes in the file's order, even if a delegate then gets more and smaller subsets.
    #[must_use]
    pub fn with_delegate_clustering_disabled(self, delegate_clustering_disabled: bool) -> Self {
        Self { delegate_clustering_disabled, ..self }
    }

    /// Runs the file's nodes one by one, without graph rewrites.
    #[must_use]
    pub fn with_fusion_disabled(self, fusion_disabled: bool) -> Self {
        Self { fusion_disabled, ..self }
    }

    /// Whether every tensor is kept.
    pub fn preserve_all_tensors(&self) -> bool {
        self.preserve_all_tensors
    }

    /// The tensors that were chosen to be kept, in ascending order.
    pub fn kept_tensors(&self) -> &[usize] {
        &self.kept_tensors
    }

    /// Whether dynamic tensors are freed after their last use, by request or because of the large-tensor threshold.
    pub fn release_dynamic_tensors(&self) -> bool {
        self.release_dynamic_tensors || self.large_tensor_threshold > 0
    }

    /// The size from which tensors stay out of the arena, or zero.
    pub fn large_tensor_threshold(&self) -> usize {
        self.large_tensor_threshold
    }

    /// Whether partitioning keeps the order of the nodes.
    pub fn delegate_clustering_disabled(&self) -> bool {
        self.delegate_clustering_disabled
    }

    /// Whether graph rewrites are off, by request or because all tensors are preserved.
    pub fn fusion_disabled(&self) -> bool {
        self.fusion_disabled || self.preserve_all_tensors
    }
}
