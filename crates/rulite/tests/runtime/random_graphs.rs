//! Graphs of views, in-place updates and data-dependent shapes, against the same arithmetic on plain vectors.

use proptest::prelude::*;
use proptest::sample::Index;
use rulite::{Builtin, Interpreter};
use rulite_loopback::Loopback;

use crate::models::options::SplitOptions;
use crate::models::*;

#[derive(Clone, Copy, Debug)]
enum Step {
    Negate,
    Add,
    Reshape,
    /// Cuts in two, and joins the halves in the other order.
    Rotate,
    /// Gathers all elements, by indices whose number depends on data.
    MakeDynamic,
}

impl Step {
    fn add_to(self, graph: &mut Subgraph, a: i32, b: i32, len: i32) -> i32 {
        let (flat, axis) = (graph.int(&[1], &[-1]), graph.int(&[], &[0]));
        match self {
            Self::Negate => graph.op(Builtin::Neg, &[a]),
            Self::Add => graph.op(Builtin::Add, &[a, b]),
            Self::Reshape => graph.op(Builtin::Reshape, &[a, flat]),
            Self::Rotate => {
                let halves = [(); 2].map(|()| graph.tensor(ints(&[-1])));
                graph.node(Builtin::Split, &[axis, a], &halves, SplitOptions { num_splits: 2, ..Default::default() });
                graph.concat(&[halves[1], halves[0]])
            }
            Self::MakeDynamic => {
                let indices = range(graph, len);
                graph.op(Builtin::Gather, &[a, indices])
            }
        }
    }

    fn compute(self, a: &[i32], b: &[i32]) -> Vec<i32> {
        match self {
            Self::Negate => a.iter().map(|x| -x).collect(),
            Self::Add => a.iter().zip(b).map(|(x, y)| x + y).collect(),
            Self::Reshape | Self::MakeDynamic => a.to_vec(),
            Self::Rotate => [&a[a.len() / 2..], &a[..a.len() / 2]].concat(),
        }
    }
}

fn steps() -> impl Strategy<Value = Vec<(Step, [Index; 2], bool)>> {
    use Step::*;
    let step = prop::sample::select(vec![Negate, Negate, Add, Add, Add, Reshape, Reshape, Rotate, MakeDynamic]);
    prop::collection::vec((step, any::<[Index; 2]>(), prop::bool::weighted(0.25)), 1..14)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn neither_sharing_memory_nor_delegates_change_a_result(steps in steps()) {
        let mut graph = Subgraph::default();
        let mut tensors = vec![graph.input(ints(&[2]))];
        let len = graph.input(ints(&[]));
        for (step, [a, b], is_output) in &steps {
            let result = step.add_to(&mut graph, *a.get(&tensors), *b.get(&tensors), len);
            graph.outputs.extend(is_output.then_some(result));
            tensors.push(result);
        }
        let model = load(graph);
        let delegated = |options| {
            let (first, second) = (Loopback::new([Builtin::Add, Builtin::Split]), Loopback::new([Builtin::Gather]));
            Interpreter::builder(&model).options(options).delegate(first).delegate(second).build().unwrap()
        };
        let plain = memory_options().map(|options| with_options(&model, options));
        for mut interpreter in plain.into_iter().chain(memory_options().map(delegated)) {
            for len in [2, 1100, 6] {
                let mut values = vec![Vec::from_iter(0..len)];
                let mut expected = Vec::new();
                for (step, [a, b], is_output) in &steps {
                    values.push(step.compute(&a.get(&values)[..], &b.get(&values)[..]));
                    expected.extend(values.last().filter(|_| *is_output).map(|result| vector(result)));
                }
                prop_assert_eq!(&run(&mut interpreter, &[vector(&values[0]), scalar(len)]).unwrap(), &expected);
                prop_assert_eq!(&run(&mut interpreter, &[]).unwrap(), &expected, "the inputs were overwritten");
            }
        }
    }
}
