//! Many of LiteRT's operators set their output's type rather than check it, so files run whose declared types are stale.

use rulite_schema::internal::{OperatorCode, Subgraph};
use rulite_schema::options::{ArgMaxOptions, ArgMinOptions};
use rulite_schema::{Builtin, TensorType};

/// Gives the nodes' first outputs the types that LiteRT gives them.
pub(super) fn refresh(subgraph: &mut Subgraph) {
    use Builtin::*;
    let Subgraph { tensors, nodes, .. } = subgraph;
    for node in nodes {
        let OperatorCode::Builtin(builtin) = node.code else { continue };
        let like = |position: usize| Some(tensors.get(usize::try_from(*node.inputs.get(position)?).ok()?)?.kind);
        let index_type = |stated| matches!(stated, TensorType::Int32 | TensorType::Int64).then_some(stated);
        let kind = match builtin {
            Add
            | AddN
            | BitwiseXor
            | Ceil
            | Densify
            | Div
            | DynamicUpdateSlice
            | Exp
            | ExpandDims
            | FakeQuant
            | Floor
            | FloorDiv
            | FloorMod
            | Gather
            | GatherNd
            | LogicalAnd
            | LogicalOr
            | MatrixDiag
            | MatrixSetDiag
            | Maximum
            | Minimum
            | Neg
            | Pow
            | Prelu
            | Range
            | ResizeBilinear
            | ResizeNearestNeighbor
            | RightShift
            | Round
            | SquaredDifference
            | StablehloShiftLeft
            | Sub
            | TopkV2
            | ZerosLike => like(0),
            Mul => like(0).filter(|&kind| kind == TensorType::Float16),
            Dequantize => node
                .outputs
                .first()
                .and_then(|&it| tensors.get(usize::try_from(it).ok()?))
                .and_then(|output| (output.kind != TensorType::Float16).then_some(TensorType::Float32)),
            Fill | ScatterNd | Select | SelectV2 => like(1),
            OneHot | SparseToDense => like(2),
            Equal | Greater | GreaterEqual | Less | LessEqual | NotEqual => Some(TensorType::Bool),
            Bucketize | NonMaxSuppressionV4 | NonMaxSuppressionV5 | Rank => Some(TensorType::Int32),
            Where => Some(TensorType::Int64),
            Rfft2d => Some(TensorType::Complex64),
            ArgMax => index_type(node.options.get::<ArgMaxOptions>().output_type),
            ArgMin => index_type(node.options.get::<ArgMinOptions>().output_type),
            Shape => index_type(node.options.get::<rulite_schema::options::ShapeOptions>().out_type),
            _ => None,
        };
        let output = node.outputs.first().and_then(|&output| tensors.get_mut(usize::try_from(output).ok()?));
        if let Some((output, kind)) = output.zip(kind).filter(|(output, kind)| output.kind != *kind) {
            (output.kind, output.data) = (kind, None);
        }
    }
}
