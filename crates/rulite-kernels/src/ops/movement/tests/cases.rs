//! What each operator does, whatever the type of its elements.

use rulite_graph::Builtin::*;
use rulite_graph::options::*;

use super::{Case, counting, data, ints, list, pairs};

pub(super) fn all() -> Vec<Case> {
    [reshaping(), reordering(), slicing(), joining(), padding(), blocking(), picking(), making()].concat()
}

#[rustfmt::skip]
fn reshaping() -> Vec<Case> {
    vec![
        Case::new("-1 takes the rest", Reshape, &[counting(&[2, 3]), list(&[-1, 2])], &[counting(&[3, 2])]),
        Case::new("so does 0, unless the input is empty", Reshape, &[counting(&[2, 3]), list(&[0, 2])], &[counting(&[3, 2])]),
        Case::new("a shape behind a leading one", Reshape, &[counting(&[2, 3]), pairs(&[[3, 2]])], &[counting(&[3, 2])]),
        Case::new("-1 beside a zero", Reshape, &[counting(&[4, 0]), list(&[0, -1, 2])], &[counting(&[0, 2, 2])]),
        Case::new("an option of [0] is a scalar", Reshape, &[counting(&[1])], &[counting(&[])])
            .with(ReshapeOptions { new_shape: vec![0], ..Default::default() }),
        Case::new("no axes means all", Squeeze, &[counting(&[1, 3, 1])], &[counting(&[3])]),
        Case::new("only those named", Squeeze, &[counting(&[1, 3, 1])], &[counting(&[1, 3])])
            .with(SqueezeOptions { squeeze_dims: vec![-1, 2], ..Default::default() }),
        Case::new("-1 is a new last axis", ExpandDims, &[counting(&[3]), ints(&[], &[-1])], &[counting(&[3, 1])]),
        Case::new("its input is dense already", Densify, &[counting(&[3])], &[counting(&[3])]),
    ]
}

#[rustfmt::skip]
fn reordering() -> Vec<Case> {
    let matrix = || counting(&[2, 3]);
    vec![
        Case::new("axes may be negative", Transpose, &[matrix(), list(&[-1, 0])], &[data(&[3, 2], "14 25 36")]),
        Case::new("a scalar", Transpose, &[counting(&[]), list(&[])], &[counting(&[])]),
        Case::new("new and old axes", BroadcastTo, &[counting(&[2, 1]), list(&[2, 2, 2])], &[data(&[2; 3], "1122 1122")]),
        Case::new("both axes", Tile, &[counting(&[2, 1]), list(&[2, 3])], &[data(&[4, 3], "111 222 111 222")]),
        Case::new("no copies", Tile, &[matrix(), list(&[0, 1])], &[counting(&[0, 3])]),
        Case::new("axes that are apart", ReverseV2, &[counting(&[2; 3]), list(&[2, 0])], &[data(&[2; 3], "6587 2143")]),
        Case::new("the tail stays", ReverseSequence, &[matrix(), list(&[2, 3])], &[data(&[2, 3], "213 654")])
            .with(ReverseSequenceOptions { seq_dim: 1, batch_dim: 0, ..Default::default() }),
        Case::new("time first", ReverseSequence, &[matrix(), list(&[2, 0, 1])], &[data(&[2, 3], "423 156")])
            .with(ReverseSequenceOptions { seq_dim: 0, batch_dim: 1, ..Default::default() }),
    ]
}

#[rustfmt::skip]
fn slicing() -> Vec<Case> {
    let (square, none) = (|| counting(&[3, 3]), StridedSliceOptions::default);
    let strided = |why, [begin, end, step]: [&[i64]; 3], expected| {
        Case::new(why, StridedSlice, &[square(), list(begin), list(end), list(step)], &[expected])
    };
    vec![
        Case::new("a box", Slice, &[square(), list(&[1, 1]), list(&[2, 1])], &[data(&[2, 1], "5 8")]),
        Case::new("-1 is the rest", Slice, &[square(), list(&[2, 1]), list(&[1, -1])], &[data(&[1, 2], "89")]),
        strided("bounds are clamped", [&[-9, 9], &[9, -9], &[2, -2]], data(&[2, 2], "31 97")),
        strided("later axes are whole", [&[-1], &[3], &[1]], data(&[1, 3], "789")),
        strided("the end is behind", [&[2], &[1], &[1]], counting(&[0, 3])),
        strided("masks follow the direction", [&[0], &[0], &[-1]], data(&[3, 3], "789 456 123"))
            .with(StridedSliceOptions { begin_mask: 1, end_mask: 1, ..none() }),
        strided("x[None, ..., -2]", [&[0, 0, -2], &[0; 3], &[1; 3]], data(&[1, 3], "258"))
            .with(StridedSliceOptions { new_axis_mask: 1, ellipsis_mask: 2, shrink_axis_mask: 4, ..none() }),
        strided("ends as distances", [&[1, 2], &[1, -3], &[1, -1]], data(&[1, 3], "654"))
            .with(StridedSliceOptions { offset: true, ..none() }),
        Case::new("starts are clamped", DynamicUpdateSlice, &[square(), data(&[2, 1], "ab"), list(&[5, -1])],
            &[data(&[3, 3], "123 a56 b89")]),
    ]
}

#[rustfmt::skip]
fn joining() -> Vec<Case> {
    let (matrix, column) = (|| counting(&[2, 3]), |digits| data(&[2, 1], digits));
    let vectors = [data(&[2], "14"), data(&[2], "25"), data(&[2], "36")];
    let ragged = [column("14"), counting(&[2, 0]), data(&[2, 2], "23 56")];
    vec![
        Case::new("one input is empty", Concatenation, &ragged, &[matrix()])
            .with(ConcatenationOptions { axis: -1, ..Default::default() }),
        Case::new("scalars make a vector", Concatenation, &[data(&[], "1"), data(&[], "2")], &[counting(&[2])]),
        Case::new("more than one pass", Concatenation, &vec![counting(&[1]); 9], &[data(&[9], "111 111 111")]),
        Case::new("a new last axis", Pack, &vectors, &[matrix()]).with(PackOptions { values_count: 3, axis: -1, ..Default::default() }),
        Case::new("the last axis", Unpack, &[matrix()], &vectors).with(UnpackOptions { num: 3, axis: -1, ..Default::default() }),
        Case::new("the axis comes first", Split, &[list(&[1]), matrix()], &["14", "25", "36"].map(column))
            .with(SplitOptions { num_splits: 3, ..Default::default() }),
        Case::new("-1 is the rest", SplitV, &[matrix(), list(&[1, 0, -1]), list(&[1])], &ragged)
            .with(SplitVOptions { num_splits: 3, ..Default::default() }),
    ]
}

#[rustfmt::skip]
fn padding() -> Vec<Case> {
    let (row, f) = (|| counting(&[1, 3]), || data(&[], "f"));
    let stablehlo = |why, [low, high, interior]: [i64; 3], expected| {
        let [edge_padding_low, edge_padding_high, interior_padding] = [low, high, interior].map(|last| vec![0, last]);
        Case::new(why, StablehloPad, &[row(), f()], &[expected])
            .with(StablehloPadOptions { edge_padding_low, edge_padding_high, interior_padding, ..Default::default() })
    };
    vec![
        Case::new("zeros", Pad, &[row(), pairs(&[[1, 0], [0, 2]])], &[data(&[2, 5], "00000 12300")]),
        Case::new("nothing but padding", Padv2, &[counting(&[0]), pairs(&[[1, 2]]), f()], &[data(&[3], "fff")]),
        Case::new("gaps", Dilate, &[counting(&[2, 2]), list(&[2, 3]), f()], &[data(&[3, 4], "1ff2 ffff 3ff4")]),
        stablehlo("a crop ends in a gap", [-1, 1, 2], data(&[1, 7], "ff2ff3f")),
        stablehlo("a crop leaves only padding", [-4, 3, 0], data(&[1, 2], "ff")),
        stablehlo("all dimensions are emptied", [-2, -1, 0], counting(&[0, 0])),
        Case::new("edges once", MirrorPad, &[row(), pairs(&[[0, 0], [2, 1]])], &[data(&[1, 6], "32 123 2")]),
        Case::new("edges twice", MirrorPad, &[row(), pairs(&[[1, 0], [1, 3]])], &[data(&[2, 7], "1123321 1123321")])
            .with(MirrorPadOptions { mode: MirrorPadMode::Symmetric, ..Default::default() }),
    ]
}

#[rustfmt::skip]
fn blocking() -> Vec<Case> {
    let (wide, deep) = (|| counting(&[1, 2, 4, 1]), || data(&[1, 1, 2, 4], "1256 3478"));
    let (line, batches, block) = (|| counting(&[1, 6, 1]), || data(&[3, 3, 1], "036 140 250"), || list(&[3]));
    vec![
        Case::new("two blocks", SpaceToDepth, &[wide()], &[deep()]).with(SpaceToDepthOptions { block_size: 2, ..Default::default() }),
        Case::new("two blocks", DepthToSpace, &[deep()], &[wide()]).with(DepthToSpaceOptions { block_size: 2, ..Default::default() }),
        Case::new("padding cuts blocks", SpaceToBatchNd, &[line(), block(), pairs(&[[1, 2]])], &[batches()]),
        Case::new("cropping cuts blocks", BatchToSpaceNd, &[batches(), block(), pairs(&[[1, 2]])], &[line()]),
        Case::new("rows count before columns", SpaceToBatchNd, &[wide(), list(&[2, 2]), pairs(&[[0; 2]; 2])],
            &[data(&[4, 1, 2, 1], "13 24 57 68")]),
    ]
}

#[rustfmt::skip]
fn picking() -> Vec<Case> {
    let matrix = || counting(&[2, 3]);
    vec![
        Case::new("a scalar drops the axis", Gather, &[matrix(), ints(&[], &[1])], &[data(&[3], "456")]),
        Case::new("columns", Gather, &[matrix(), list(&[2, 0])], &[data(&[2, 2], "31 64")])
            .with(GatherOptions { axis: -1, batch_dims: 0, ..Default::default() }),
        Case::new("each batch has its picks", Gather, &[matrix(), pairs(&[[2, 0], [1, 1]])], &[data(&[2, 2], "31 55")])
            .with(GatherOptions { axis: 1, batch_dims: -1, ..Default::default() }),
        Case::new("elements", GatherNd, &[matrix(), pairs(&[[1, 0], [0, 2]])], &[data(&[2], "43")]),
        Case::new("empty vectors pick all", GatherNd, &[counting(&[2]), ints(&[2, 0], &[])], &[data(&[2, 2], "12 12")]),
        Case::new("rows", EmbeddingLookup, &[list(&[1, 0]), matrix()], &[data(&[2, 3], "456 123")]),
        Case::new("windows move inside", StablehloGather, &[matrix(), pairs(&[[9, -1], [1, 0]])], &[data(&[2, 2], "51 62")])
            .with(StablehloGatherOptions {
                offset_dims: vec![0],
                collapsed_slice_dims: vec![0],
                start_index_map: vec![1, 0],
                index_vector_dim: 0,
                slice_sizes: vec![1, 2],
                indices_are_sorted: false, ..Default::default()
            }),
    ]
}

#[rustfmt::skip]
fn making() -> Vec<Case> {
    let (a, f) = (|| data(&[], "a"), || data(&[], "f"));
    vec![
        Case::new("an odd count", Fill, &[list(&[1, 3]), a()], &[data(&[1, 3], "aaa")]),
        Case::new("an odd count", ZerosLike, &[counting(&[3])], &[data(&[3], "000")]),
        Case::new("out of range is off", OneHot, &[list(&[1, -1, 2]), list(&[2]), a(), f()], &[data(&[2, 3], "fff aff")]),
        Case::new("one value for all", SparseToDense, &[list(&[2, 0]), list(&[3]), a(), f()], &[data(&[3], "afa")]),
        Case::new("coordinates", SparseToDense, &[pairs(&[[1, 0], [0, 1]]), list(&[2, 2]), counting(&[2]), f()],
            &[data(&[2, 2], "f2 1f")]),
        Case::new("batches", MatrixDiag, &[counting(&[2, 2])], &[data(&[2; 3], "1002 3004")]),
        Case::new("a tall matrix", MatrixSetDiag, &[counting(&[3, 2]), data(&[2], "ab")], &[data(&[3, 2], "a2 3b 56")]),
        Case::new("an empty input", Shape, &[counting(&[2, 0])], &[list(&[2, 0])])
            .with(ShapeOptions { out_type: TensorType::Int64, ..Default::default() }),
        Case::new("ranks differ", BroadcastArgs, &[list(&[2, 1]), list(&[3])], &[list(&[2, 3])]),
        Case::new("downwards", Range, &[5, 0, -2].map(|value| ints(&[], &[value])), &[list(&[5, 3, 1])]),
    ]
}
