use proptest::prelude::*;
use rulite_graph::internal::Subgraph;
use rulite_graph::options::{ReduceWindowFunction, ReduceWindowOptions, StablehloReduceWindowOptions};
use rulite_graph::{Builtin, Node};

use super::*;

fn stablehlo(body: Builtin, options: StablehloReduceWindowOptions, input: &Tensor, initial: i32) -> Result<Tensor> {
    let mut subgraph = Subgraph::default();
    subgraph.nodes.push(Node::new(body, Options::None));
    let node = standalone(Builtin::StablehloReduceWindow, options, &[input, &tensor(&[], &[initial])]);
    Ok(node.subgraph(subgraph).output(input.dtype()).run()?.remove(0))
}

#[test]
fn the_initial_value_joins_each_window() {
    let inputs = [vector(&[1, 0, 3, 4, 5]), tensor(&[], &[2]), vector(&[2i64]), vector(&[1i64]), vector(&[2i64])];
    for (reduce_function, expected) in [
        (ReduceWindowFunction::Add, [6, 6, 10]),
        (ReduceWindowFunction::Mul, [6, 0, 30]),
        (ReduceWindowFunction::Minimum, [1, 0, 2]),
        (ReduceWindowFunction::Maximum, [3, 4, 5]),
        (ReduceWindowFunction::All, [1, 0, 1]),
        (ReduceWindowFunction::Any, [1, 1, 1]),
    ] {
        let (why, options) =
            (format!("{reduce_function:?}"), ReduceWindowOptions { reduce_function, ..Default::default() });
        check(&why, Builtin::ReduceWindow, options, &inputs.each_ref(), vector(&expected));
    }
}

#[test]
fn a_vast_window_is_counted_and_not_visited() {
    let (side, input) = (1 << 30, tensor(&[1, 1], &[5]));
    let padding = vec![side - 1, 0, 0, side - 1];
    let options = StablehloReduceWindowOptions { window_dimensions: vec![side; 2], padding, ..Default::default() };
    assert_eq!(stablehlo(Builtin::StablehloMultiply, options.clone(), &input, -1).unwrap(), input);
    check_refused(stablehlo(Builtin::Sub, options, &input, 0), "body of SUB");
}

/// An axis's length, the window's size, stride and dilation, the base dilation, and the padding.
type Axis = (i64, i64, i64, i64, i64, [i64; 2]);

/// For each place, the element under each tap.
fn taps_of((len, taps, stride, dilation, base, [before, after]): Axis) -> Vec<Vec<Option<usize>>> {
    let positions = -before..((len - 1) * base + 1).max(0) + after;
    let element = |at: i64| (at % base == 0 && (0..len).contains(&(at / base))).then_some((at / base) as usize);
    let line = Vec::from_iter(positions.map(element));
    let windows = line.windows(((taps - 1) * dilation + 1) as usize).step_by(stride as usize);
    windows.map(|window| window.iter().copied().step_by(dilation as usize).collect()).collect()
}

proptest! {
    #[test]
    fn sums_match_a_dilated_and_padded_copy(
        axes in prop::array::uniform2((0..6i64, 1..4i64, 1..3i64, 1..3i64, 1..4i64, [-2..4i64, -2..4i64])),
    ) {
        let ([height, width], [rows, columns]) = (axes.map(|axis| axis.0 as usize), axes.map(taps_of));
        let values = Vec::from_iter((0..height * width).map(|at| (at * at) as i32));
        let mut sums = Vec::new();
        for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let taps = row.iter().flat_map(|y| column.iter().map(|x| y.zip(*x)));
            sums.push(1000 + taps.map(|tap| tap.map_or(1000, |(y, x)| values[y * width + x])).sum::<i32>());
        }
        let options = StablehloReduceWindowOptions {
            window_dimensions: axes.map(|axis| axis.1).into(),
            window_strides: axes.map(|axis| axis.2).into(),
            window_dilations: axes.map(|axis| axis.3).into(),
            base_dilations: axes.map(|axis| axis.4).into(),
            padding: axes.map(|axis| axis.5).concat(),
            body_subgraph_index: 0, ..Default::default()
        };
        let output = stablehlo(Builtin::StablehloAdd, options, &tensor(&[height, width], &values), 1000).unwrap();
        prop_assert_eq!(output, tensor(&[rows.len(), columns.len()], &sums));
    }
}
