//! Finds layer normalization and RMS normalization.

use super::algebra::Symbol::{Anchor, Mean, MeanSquare, X};
use super::algebra::{self, Expansion, Layout, Polynomial, Value};
use super::region::Region;
use super::{Editor, NodeId, TensorId};
use crate::fused::{Fused, Normalize, Rows};
use crate::{Builtin, Node};

pub(super) fn fuse(editor: &mut Editor<'_>, id: NodeId) -> Option<()> {
    let anchor = editor.node(id)?;
    // The anchor stands for the reciprocal of the deviation, which a square root gives only when divided by.
    let reciprocal = Polynomial::of(&[(1.0, &[Anchor])]);
    let root = match (anchor.builtin()?, anchor.inputs.len()) {
        (Builtin::Rsqrt, 1) => reciprocal,
        (Builtin::Sqrt, 1) => reciprocal.reciprocal()?,
        (Builtin::Pow, 2) if editor.scalar(anchor.operand(1)?) == Some(-0.5) => reciprocal,
        _ => return None,
    };
    let mut inputs = algebra::possible_inputs(editor, anchor).into_iter();
    let (last, node) = inputs.find_map(|input| find(editor, id, &root, input))?;
    editor.fuse(last, node)
}

/// The last node of the longest normalization of `input` around this anchor, and what can replace it.
fn find(editor: &Editor<'_>, id: NodeId, root: &Polynomial, input: TensorId) -> Option<(NodeId, Node)> {
    let anchor = editor.node(id)?;
    let mut expansion = Expansion::new(editor, input);
    let Value { polynomial: radicand, layout } = expansion.tensor(anchor.operand(0)?)?;
    let epsilon = radicand.number_term();
    let spread = radicand.plus(&Polynomial::number(-epsilon));
    let centered = spread.is(&algebra::variance());
    if layout == Layout::Elements || !(centered || spread.is(&Polynomial::of(&[(1.0, &[MeanSquare])]))) {
        return None;
    }
    expansion.define(anchor.result()?, Value { polynomial: root.clone(), layout });
    let normalized = Polynomial::of(&[(1.0, &[X, Anchor]), (if centered { -1.0 } else { 0.0 }, &[Mean, Anchor])]);

    algebra::possible_ends(editor, id).into_iter().find_map(|last| {
        let mut expansion = expansion.clone();
        let result = expansion.node(editor.node(last)?)?.polynomial;
        let (scale, offset) = (result.find_constant(false), result.find_constant(true));
        let scaled = normalized.times(&scale.map_or(Polynomial::number(1.0), Polynomial::constant))?;
        result.is(&scaled.plus(&offset.map(Polynomial::constant).unwrap_or_default())).then_some(())?;

        let inputs = [Some(input), scale, offset];
        expansion.constants.iter().all(|&constant| inputs.contains(&Some(constant))).then_some(())?;
        let rows = Rows { least_rank: Region::between(editor, &[input], last)?.least_rank(editor), ..expansion.rows? };
        // Other shapes would run the original nodes, more slowly than if they were left alone.
        rows.length(
            &editor.info(input).shape,
            [scale, offset].into_iter().flatten().map(|it| &editor.info(it).shape[..]),
        )?;
        Some((last, Fused::Normalize(Normalize { centered, epsilon: epsilon as f32, rows }.into()).node(inputs)))
    })
}
