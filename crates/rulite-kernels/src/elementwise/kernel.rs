//! The form that every element-wise computation takes, whatever its types: a function of runs of bytes.

use bytemuck::Pod;
use rulite_cpu::internal::{BinaryOperands as Operands, Lines};
use rulite_cpu::{InOut, Isa};

pub(super) use crate::types::elements;

/// Equally many elements of each input and of the output.
pub(super) struct Run<'a, const N: usize> {
    pub(super) isa: Isa,
    /// The position of the first element in the whole output.
    pub(super) start: usize,
    /// `None` for an input that is in the output.
    pub(super) inputs: [Option<&'a [u8]>; N],
    pub(super) output: &'a mut [u8],
    /// Present, for a kernel that takes them, if one input has fewer elements after all.
    pub(super) lines: Option<Lines>,
}

impl<'a, const N: usize> Run<'a, N> {
    #[inline(always)]
    pub(super) fn new(isa: Isa, start: usize, inputs: [Option<&'a [u8]>; N], output: &'a mut [u8]) -> Self {
        Self { isa, start, inputs, output, lines: None }
    }

    /// An input of a kernel that does not work in place.
    #[inline(always)]
    pub(super) fn input<T: Pod>(&self, index: usize) -> &'a [T] {
        elements(self.inputs[index].unwrap_or_default())
    }
}

impl<'a> Run<'a, 1> {
    #[inline(always)]
    pub(super) fn in_out<T: Pod>(self) -> InOut<'a, T> {
        InOut::join(self.inputs[0].map(elements), elements_mut(self.output))
    }
}

impl<'a> Run<'a, 2> {
    pub(super) fn operands(self) -> Operands<'a, u8> {
        Operands { inputs: self.inputs, output: self.output, lines: self.lines }
    }
}

#[inline(always)]
pub(super) fn elements_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    bytemuck::try_cast_slice_mut(bytes).unwrap_or_default()
}

/// Roughly the cycles that sixteen elements take.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    /// As fast as memory.
    Light = 6,
    /// Vectorized arithmetic of some length, or a short scalar loop.
    Medium = 20,
    /// A division or a library call for each element.
    Heavy = 200,
}

/// A computation, made for one set of types and quantizations.
pub(super) struct Kernel<const N: usize> {
    pub(super) work: Box<dyn Work<N>>,
    pub(super) cost: Cost,
    /// Whether an input may be in the output.
    pub(super) in_place: bool,
    /// Whether a run may have [`Lines`].
    pub(super) takes_lines: bool,
    /// What the last input's elements must satisfy.
    pub(super) domain: Option<Domain>,
}

/// A closure over runs. As a `dyn Fn`, each would be compiled twice: also for `call_once`.
pub(super) trait Work<const N: usize>: Send + Sync {
    fn run(&self, run: Run<'_, N>);
}

impl<const N: usize, F: Fn(Run<'_, N>) + Send + Sync> Work<N> for F {
    fn run(&self, run: Run<'_, N>) {
        self(run);
    }
}

/// A condition on the elements of an input.
pub(super) struct Domain {
    pub(super) first_outside: Box<FindElement>,
    /// What is wrong with an element outside.
    pub(super) fault: &'static str,
}

type FindElement = dyn Fn(&[u8]) -> Option<usize> + Send + Sync;

impl<const N: usize> Kernel<N> {
    pub(super) fn new(cost: Cost, run: impl Fn(Run<'_, N>) + Send + Sync + 'static) -> Self {
        Self { work: Box::new(run), cost, in_place: false, takes_lines: false, domain: None }
    }

    pub(super) fn in_place(self) -> Self {
        Self { in_place: true, ..self }
    }

    pub(super) fn costing(self, cost: Cost) -> Self {
        Self { cost, ..self }
    }

    /// Refuses to run if an element of the last input is `outside` the domain.
    pub(super) fn refusing<T: Pod>(
        self,
        fault: &'static str,
        outside: impl Fn(T) -> bool + Send + Sync + 'static,
    ) -> Self {
        let first_outside = Box::new(move |bytes: &[u8]| elements(bytes).iter().position(|&x| outside(x)));
        Self { domain: Some(Domain { first_outside, fault }), ..self }
    }
}

impl Kernel<1> {
    /// Applies `f` to each element, in place if need be.
    pub(super) fn each<T: Pod>(f: impl Fn(T) -> T + Send + Sync + 'static) -> Self {
        Self::new(Cost::Medium, move |run| run.in_out().map(&f)).in_place()
    }

    /// [`each`](Self::each), compiled for every instruction set.
    #[expect(clippy::redundant_closure, reason = "a call through a reference is not always inlined")]
    pub(super) fn each_vectorized<T: Pod>(f: impl Fn(T) -> T + Send + Sync + 'static) -> Self {
        Self::new(Cost::Light, move |run| {
            run.isa.vectorize(
                #[inline(always)]
                || {
                    run.in_out().map(
                        #[inline(always)]
                        |x| f(x),
                    )
                },
            );
        })
        .in_place()
    }

    /// Applies `f`, which may change the type, to each element.
    pub(super) fn converting<T: Pod, U: Pod>(f: impl Fn(T) -> U + Send + Sync + 'static) -> Self {
        Self::new(Cost::Medium, move |run| {
            run.input(0).iter().zip(elements_mut(run.output)).for_each(|(&x, y)| *y = f(x));
        })
    }

    /// [`converting`](Self::converting), compiled for every instruction set.
    pub(super) fn converting_vectorized<T: Pod, U: Pod>(f: impl Fn(T) -> U + Copy + Send + Sync + 'static) -> Self {
        Self::new(Cost::Medium, move |run| {
            run.isa.vectorize(
                #[inline(always)]
                || {
                    for (&x, y) in run.input(0).iter().zip(elements_mut(run.output)) {
                        *y = f(x);
                    }
                },
            );
        })
    }
}

impl Kernel<2> {
    /// One of the CPU backend's functions, which work in place and take lines.
    pub(super) fn of_operands<T: Pod>(apply: impl Fn(Isa, Operands<'_, T>) + Send + Sync + 'static) -> Self {
        Self {
            takes_lines: true,
            ..Self::new(Cost::Light, move |run| apply(run.isa, run.operands().cast())).in_place()
        }
    }

    /// Applies `f` to each pair of elements.
    pub(super) fn pairs<A: Pod, B: Pod, U: Pod>(f: impl Fn(A, B) -> U + Send + Sync + 'static) -> Self {
        Self::new(Cost::Medium, move |run| zip(run, &f))
    }

    /// [`pairs`](Self::pairs), compiled for every instruction set.
    pub(super) fn pairs_vectorized<T: Pod, U: Pod>(f: impl Fn(T, T) -> U + Copy + Send + Sync + 'static) -> Self {
        Self::new(Cost::Light, move |run| {
            run.isa.vectorize(
                #[inline(always)]
                || zip(run, f),
            );
        })
    }
}

#[inline(always)]
pub(super) fn zip<A: Pod, B: Pod, U: Pod>(run: Run<'_, 2>, f: impl Fn(A, B) -> U) {
    for ((&a, &b), y) in run.input(0).iter().zip(run.input(1)).zip(elements_mut(run.output)) {
        *y = f(a, b);
    }
}
