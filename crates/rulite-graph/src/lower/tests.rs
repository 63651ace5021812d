use proptest::prelude::*;
use rulite_schema::internal::{self as schema, *};
use rulite_schema::options::{IfOptions, ReshapeOptions};
use rulite_schema::*;
use rulite_tensor::{Quantization, Shape};

use super::LoadError;
use crate::Graph;

fn lower(model: impl Into<ModelWriter>) -> Result<Graph, LoadError> {
    Graph::lower(&Model::from_bytes(model.into().finish())?)
}

/// Tensors: 0 the input, 1 weights, 2 their scales, 3 a variable, 4 and 5 the outputs of the two nodes.
fn sample() -> schema::Subgraph {
    let mut graph = schema::Subgraph::default();
    let float = || Tensor::new(TensorType::Float32, &[-1, 4]);
    let x = graph.input(float());
    let weights = graph.tensor(Tensor::constant(&[2, 4], &[1i8; 8]).quantized_per_channel(0, &[1.0, 2.0]));
    graph.tensor(Tensor::constant(&[4], &[1.0f32, 2.0, 3.0, 4.0]));
    let state = graph.tensor(float().variable());
    let y = graph.apply(Builtin::FullyConnected, &[x, weights, ABSENT], Options::None, float());
    let z = graph.output(float());
    graph.node(Builtin::Add, &[y, state], &[z], Options::None);
    graph
}

fn edited(edit: impl FnOnce(&mut schema::Subgraph)) -> Result<crate::Subgraph, LoadError> {
    let mut graph = sample();
    edit(&mut graph);
    Ok(lower(graph)?.subgraphs.remove(0))
}

fn blocks(scales: i32, zero_points: i32, block_size: i32, block_shape: &[i32]) -> Option<schema::Quantization> {
    Some(schema::Quantization::Blockwise { scales, zero_points, block_size, block_shape: block_shape.to_vec() })
}

type Edit = fn(&mut schema::Subgraph);

#[test]
fn defects_are_refused_with_their_place() {
    let cases: [(Edit, &str); 19] = [
        (|g| g.inputs[0] = ABSENT, "subgraph 0: it refers to tensor -1, but there are 6"),
        (|g| g.inputs.push(0), "subgraph 0: it supplies tensor 0, which is already an input"),
        (|g| g.nodes[1].inputs[0] = 6, "node 1 of subgraph 0: it refers to tensor 6"),
        (|g| g.nodes[1].intermediates = vec![-2], "node 1 of subgraph 0: it refers to tensor -2"),
        (|g| g.nodes.reverse(), "node 0 of subgraph 0: it reads tensor 4"),
        (|g| g.nodes.truncate(1), "subgraph 0: it reads tensor 5"),
        (|g| g.nodes[1].outputs[0] = 0, "tensor 0, which is already an input"),
        (
            |g| (g.nodes[0].inputs[2], g.nodes[1].outputs[0]) = (2, 2),
            "tensor 2, which is already a constant that was read",
        ),
        (|g| g.nodes[1].outputs[0] = 3, "tensor 3, which is already one of its own inputs"),
        (|g| g.nodes[1].outputs[0] = 4, "tensor 4, which is already a node's output"),
        (
            |g| {
                _ = g.node(
                    Builtin::If,
                    &[],
                    &[],
                    IfOptions { then_subgraph_index: 0, else_subgraph_index: 1, ..Default::default() },
                )
            },
            "node 2 of subgraph 0: it refers to subgraph 1",
        ),
        (|g| g.tensors[2].shape[0] = 5, "takes 20 bytes, but its buffer has 16"),
        (|g| g.tensors[4].shape[0] = -1, "tensor 4 of subgraph 0: its shape has the dimension -1"),
        (|g| g.tensors[4].shape = vec![i32::MAX; 3], "is too large"),
        (|g| g.tensors[4].shape = vec![1; 65], "65 dimensions"),
        (|g| g.tensors[2].kind = TensorType::String, "the string tensor is malformed"),
        (|g| g.tensors[1].shape = vec![4, 2], "2 scales along dimension 0 of shape [4, 2]"),
        (|g| g.tensors[1].quantization = blocks(2, ABSENT, 4, &[]), "a constant of 2 floating-point values"),
        (
            |g| (g.tensors[2].shape, g.tensors[2].sparsity) = (vec![i32::MAX], Some(Sparsity::default())),
            "the most that a file of this size may ask for",
        ),
    ];
    for (edit, words) in cases {
        let message = edited(edit).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn the_quirks_of_real_files_are_accepted() {
    let long = edited(|g| g.tensors[2].shape[0] = 3).unwrap();
    assert_eq!(long.tensors[2].constant.as_ref().unwrap().bytes().len(), 12, "a buffer longer than its shape");

    let bias =
        edited(|g| g.tensors[2] = Tensor::constant(&[2], &[1, 2]).quantized_per_channel(3, &[1.0, 2.0])).unwrap();
    assert!(matches!(&bias.tensors[2].info.quantization, Quantization::PerChannel(it) if it.axis == 0));

    let calibrated = edited(|g| g.tensors[0] = g.tensors[2].clone().quantized(0.5, 0)).unwrap();
    assert!(calibrated.tensors[0].info.quantization.is_none(), "a scale on a float");
    assert!(calibrated.tensors[0].constant.is_none(), "data stored with an input");

    let empty = edited(|g| g.tensors[3] = Tensor::new(TensorType::Int32, &[0])).unwrap();
    assert!(empty.tensors[3].constant.is_some(), "a constant without elements");

    let written = edited(|g| g.tensors[4] = Tensor::constant(&[1], &[1.0f32])).unwrap();
    assert!(written.tensors[4].constant.is_none(), "data stored with a node's output");

    let stale = edited(|g| {
        g.apply(Builtin::Add, &[1, 1], Options::None, Tensor::new(TensorType::Float32, &[2, 4]).quantized(0.5, 1));
        g.apply(Builtin::Neg, &[6], Options::None, Tensor::new(TensorType::Int64, &[2, 4]));
    });
    let [sum, negated] = &stale.unwrap().tensors[6..] else { panic!("two were added") };
    assert_eq!([sum.info.dtype, negated.info.dtype], [rulite_tensor::DType::I8; 2], "stale types");
    assert_eq!(sum.info.quantization, Quantization::per_tensor(0.5, 1));

    let reshape = edited(|g| {
        let placeholder = g.tensor(Tensor::new(TensorType::Int32, &[]));
        g.apply(
            Builtin::Reshape,
            &[0, placeholder],
            ReshapeOptions { new_shape: vec![4], ..Default::default() },
            Tensor::default(),
        );
    });
    assert_eq!(reshape.unwrap().nodes[2].inputs, [Some(0)]);
}

#[test]
fn every_way_of_stating_blocks_gives_a_block_shape() {
    let multi_axis = |block_size, dimensions: &[i32]| {
        Some(schema::Quantization::MultiAxis {
            scales: 2,
            zero_points: ABSENT,
            block_size,
            dimensions: dimensions.to_vec(),
        })
    };
    for (why, stated, block, grid) in [
        ("a block size", blocks(2, ABSENT, 2, &[]), [1, 2], [2, 2]),
        ("zero points left at the default", blocks(2, 0, 2, &[]), [1, 2], [2, 2]),
        ("a block shape", blocks(2, ABSENT, 0, &[2, 1]), [2, 1], [1, 4]),
        ("one axis", multi_axis(0, &[1]), [2, 1], [1, 4]),
        ("an axis and blocks", multi_axis(2, &[0]), [1, 2], [2, 2]),
    ] {
        let graph = edited(|g| g.tensors[1].quantization = stated).unwrap();
        let Quantization::Blockwise(found) = &graph.tensors[1].info.quantization else { panic!("{why}") };
        assert_eq!((&found.block, found.scales.shape()), (&Shape::from(block), &Shape::from(grid)), "{why}");
        assert_eq!((found.scales.data::<f32>().unwrap(), &found.zero_points), (&[1.0, 2.0, 3.0, 4.0][..], &None));
    }
}

#[test]
fn only_misaligned_constants_are_copied() {
    let file = ModelWriter::from(sample()).finish();
    for shift in 0..4 {
        let padded = Bytes::new([&vec![0; shift], &file[..]].concat());
        let model = Model::from_bytes(padded.slice(shift..padded.len()).unwrap()).unwrap();
        let graph = Graph::lower(&model).unwrap();
        let [bytes, floats] = [1, 2].map(|index| graph.subgraphs[0].tensors[index].view().unwrap());

        assert_eq!(floats.data::<f32>().unwrap(), [1.0, 2.0, 3.0, 4.0]);
        assert!(padded.as_ptr_range().contains(&bytes.bytes().as_ptr()));
        assert_eq!(
            padded.as_ptr_range().contains(&floats.bytes().as_ptr()),
            model.bytes().unwrap().as_ptr().addr().is_multiple_of(4)
        );
    }
}

#[test]
fn signatures_are_sorted_and_stale_ones_left_out() {
    let model = ModelWriter::from(sample())
        .signature("stale tensor", 0, &[("x", 4)], &[])
        .signature("good", 0, &[("x", 0)], &[("b", 5), ("a", 5)])
        .signature("stale subgraph", 1, &[], &[]);
    let [signature] = &lower(model).unwrap().signatures[..] else { panic!("one signature fits") };
    assert_eq!((&signature.key[..], &signature.outputs[..]), ("good", &[("a".into(), 5), ("b".into(), 5)][..]));
}

#[test]
fn control_edges_count_only_if_they_point_forward() {
    for (zigzag_edge, expected) in [([0, 2], Some(vec![(0, 1)])), ([2, 0], None), ([0, 4], None)] {
        let entry = [&[1, 1, 1][..], &zigzag_edge].concat();
        let model = ModelWriter::from(sample()).metadata("model_control_dependencies", &entry);
        assert_eq!(lower(model).unwrap().subgraphs[0].control_edges, expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_keeps_the_promises(
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..8u8, any::<u8>()]), 1..4),
    ) {
        let mut graph = sample();
        graph.tensor(Tensor { quantization: blocks(2, ABSENT, 2, &[]), ..Tensor::constant(&[8], &[0u8; 8]) });
        let mut file = ModelWriter::from(graph).signature("s", 0, &[("x", 0)], &[("z", 5)]).finish();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut file) = byte);

        let Ok(Ok(graph)) = Model::from_bytes(file).map(|model| Graph::lower(&model)) else { return Ok(()) };
        for graph in &graph.subgraphs {
            let mut ready: Vec<_> = graph.tensors.iter().map(|it| it.is_variable || it.view().is_some()).collect();
            graph.inputs.iter().for_each(|&input| ready[input] = true);
            for node in &graph.nodes {
                prop_assert!(node.inputs.iter().flatten().all(|&input| ready[input]));
                let mut computed = node.outputs.iter().filter(|&&output| !graph.tensors[output].is_variable);
                prop_assert!(computed.all(|&output| !std::mem::replace(&mut ready[output], true)));
            }
            prop_assert!(graph.outputs.iter().all(|&output| ready[output]));
        }
    }
}
