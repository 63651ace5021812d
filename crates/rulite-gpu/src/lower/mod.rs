//! Turns nodes into a [`Program`].
//!
//! The delegate claims a node if it can be lowered, so this is also the one list of what runs on the GPU. The shapes
//! that it is shown then may be the file's own, which need not agree: nothing here may panic on them.

mod context;
mod elementwise;
mod images;
mod linear;
mod movement;
mod reduction;
mod slices;

use rulite::delegate::{Candidates, DelegateResult, Node, Subset};
use rulite::{Builtin, OpCode};

use self::context::{Context, Lowering};
use crate::device::Limits;
use crate::program::Program;
use crate::shaders::{Reducer, Window};

/// Says why a node cannot run on the GPU in the shapes that it has now, if it cannot.
pub(crate) fn rehearse(node: &Node, candidates: &Candidates<'_>, limits: Limits) -> DelegateResult {
    Lowering::new(candidates.tensors(), &|tensor| candidates.shape(tensor), limits).add(node)
}

pub(crate) fn subset(subset: &Subset, limits: Limits) -> DelegateResult<Program> {
    let shape_of = |tensor| subset.shape(tensor);
    let mut lowering = Lowering::new(subset.tensors(), &shape_of, limits);
    for node in subset.nodes() {
        lowering.add(node).map_err(|reason| format!("{}: {reason}", node.op))?;
    }
    lowering.finish(subset.inputs(), subset.outputs())
}

fn operator(node: &mut Context<'_, '_>) -> DelegateResult {
    use Builtin::*;
    let builtin = match &node.node.op {
        OpCode::Builtin(builtin) => *builtin,
        OpCode::Custom(name) if &**name == "Convolution2DTransposeBias" => return linear::mediapipe_transposed(node),
        OpCode::Custom(name) if &**name == "FlexErf" => return elementwise::unary(node, "erf(a)"),
        _ => return no_shader(node),
    };
    match builtin {
        Conv2d => linear::convolution(node),
        DepthwiseConv2d => linear::depthwise(node),
        TransposeConv => linear::transposed(node),
        FullyConnected => linear::fully_connected(node),
        BatchMatmul => linear::batch_matmul(node),

        AveragePool2d => images::pool(node, &Window::Average),
        MaxPool2d => images::pool(node, &Window::Max),
        ResizeBilinear => images::resize(node, true),
        ResizeNearestNeighbor => images::resize(node, false),
        DepthToSpace => images::depth_to_space(node),
        SpaceToDepth => images::space_to_depth(node),

        Mean => reduction::mean(node),
        Sum => reduction::reduce(node, Reducer::Sum),
        ReduceProd => reduction::reduce(node, Reducer::Product),
        ReduceMax => reduction::reduce(node, Reducer::Max),
        ReduceMin => reduction::reduce(node, Reducer::Min),
        Softmax => reduction::softmax(node),
        LogSoftmax => reduction::log_softmax(node),
        L2Normalization => reduction::l2_normalization(node),

        Reshape | Squeeze | ExpandDims => movement::reshape(node),
        Transpose => movement::transpose(node),
        ReverseV2 => movement::reverse(node),
        BroadcastTo => movement::broadcast(node),
        Tile => movement::tile(node),
        Concatenation => movement::concatenation(node),
        Pack => movement::pack(node),
        Pad | Padv2 => movement::pad(node),
        MirrorPad => movement::mirror_pad(node),

        Slice => slices::slice(node),
        StridedSlice => slices::strided_slice(node),
        Split => slices::split(node, 1, 0),
        SplitV => slices::split(node, 0, 2),
        Unpack => slices::unpack(node),
        Gather => slices::gather(node),

        other => elementwise::operator(node, other),
    }
}

fn no_shader(node: &Context<'_, '_>) -> DelegateResult {
    Err(format!("it has no shader for {}", node.node.op).into())
}
