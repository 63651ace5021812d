//! EQUAL and NOT_EQUAL, which take strings as well as numbers.

use rulite_tensor::{Bool, DType};

use super::planned::{self, Planned};
use crate::elementwise::{BinaryFunction, Broadcast, Comparison};
use crate::types::require_type;
use crate::{EvalNode, Operator, PrepareNode, Result};

pub(super) struct Equality {
    /// The result for equal elements.
    if_equal: bool,
    numbers: Planned<2>,
    /// Set if the inputs are strings.
    strings: Option<Broadcast<2>>,
}

impl Equality {
    pub(super) fn new(if_equal: bool) -> Self {
        let comparison = if if_equal { Comparison::Equal } else { Comparison::NotEqual };
        Self { if_equal, numbers: planned::binary(BinaryFunction::Compare(comparison).into()), strings: None }
    }
}

impl Operator for Equality {
    fn prepare(&mut self, node: &mut PrepareNode<'_>) -> Result<()> {
        node.expect(2..=2, 1)?;
        let (a, b) = (node.input(0)?, node.input(1)?);
        self.strings = None;
        if a.dtype != DType::String {
            return self.numbers.prepare(node);
        }
        require_type("second input", b.dtype, &[DType::String])?;
        require_type("output", node.output(0)?.dtype, &[DType::Bool])?;
        node.set_output_shape(0, self.strings.insert(Broadcast::new([&a.shape, &b.shape])?).shape().clone())
    }

    fn eval(&mut self, node: &mut EvalNode<'_>) -> Result<()> {
        let Some(broadcast) = &self.strings else { return self.numbers.eval(node) };
        let (a, b) = (node.input(0)?.strings()?, node.input(1)?.strings()?);
        for (position, result) in node.output(0)?.into_data::<Bool>()?.iter_mut().enumerate() {
            let [in_a, in_b] = broadcast.offsets(position);
            *result = ((a.get(in_a) == b.get(in_b)) == self.if_equal).into();
        }
        Ok(())
    }
}
