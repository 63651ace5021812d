//! Where each head's matrix starts, without a list as long as the heads are many.

/// A rule for each head's first element.
#[derive(Clone, Debug)]
pub struct Starts {
    count: usize,
    /// A head's index passes through these from last to first.
    stages: Vec<Vec<Axis>>,
}

/// One digit of an index.
#[derive(Clone, Copy, Debug)]
struct Axis {
    len: usize,
    /// What a step along it adds to the index in the stage before.
    heads: usize,
    /// What it adds to the start.
    elements: usize,
}

impl Starts {
    /// Heads in the row-major order of `dims`, this many elements apart along each.
    pub fn strided(dims: &[usize], strides: &[usize]) -> Self {
        let axes = dims.iter().zip(strides).map(|(&len, &elements)| Axis { len, heads: 0, elements });
        Self { count: 1, stages: Vec::new() }.then(axes)
    }

    /// Heads in the row-major order of `dims`, which are this many of the present ones apart along each.
    #[must_use]
    pub fn picked(self, dims: &[usize], strides: &[usize]) -> Self {
        self.then(dims.iter().zip(strides).map(|(&len, &heads)| Axis { len, heads, elements: 0 }))
    }

    /// Each head this many times, `step` elements further on each time.
    #[must_use]
    pub fn repeated(self, times: usize, step: usize) -> Self {
        let axes = [Axis { len: self.count, heads: 1, elements: 0 }, Axis { len: times, heads: 0, elements: step }];
        if times == 1 { self } else { self.then(axes.into_iter()) }
    }

    fn then(mut self, axes: impl Iterator<Item = Axis>) -> Self {
        let axes = Vec::from_iter(axes.filter(|axis| axis.len != 1));
        self.count = axes.iter().map(|axis| axis.len).fold(1, usize::saturating_mul);
        self.stages.push(axes);
        self
    }

    /// How many heads there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Where this head starts.
    pub fn of(&self, mut head: usize) -> usize {
        let mut start = 0;
        for stage in self.stages.iter().rev() {
            let mut rest = std::mem::take(&mut head);
            for axis in stage.iter().rev() {
                let digit = rest % axis.len;
                (head, start, rest) = (head + digit * axis.heads, start + digit * axis.elements, rest / axis.len);
            }
        }
        start
    }
}
