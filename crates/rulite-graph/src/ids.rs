//! Indices that say what they count, for the code that reasons about graphs. The public API gives plain numbers.

use std::ops::{Index, IndexMut};

use crate::Node;

/// A tensor's position in its subgraph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorId(pub usize);

/// A node's position in its subgraph, which is above those of its producers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

macro_rules! indexes {
    ($($id:ty => $list:ty),*) => {$(
        impl<T> Index<$id> for $list {
            type Output = T;

            #[inline]
            fn index(&self, id: $id) -> &T {
                &self[id.0]
            }
        }

        impl<T> IndexMut<$id> for $list {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut T {
                &mut self[id.0]
            }
        }
    )*};
}

indexes!(TensorId => [T], TensorId => Vec<T>, NodeId => Vec<T>);

#[doc(hidden)]
impl Node {
    /// The input at this position, unless it is left out.
    pub fn operand(&self, position: usize) -> Option<TensorId> {
        self.input(position).map(TensorId)
    }

    /// The inputs that are not left out.
    pub fn operands(&self) -> impl Iterator<Item = TensorId> + Clone {
        self.inputs.iter().flatten().copied().map(TensorId)
    }

    /// The output, if there is just one.
    pub fn result(&self) -> Option<TensorId> {
        if let [only] = self.outputs[..] { Some(TensorId(only)) } else { None }
    }

    pub fn results(&self) -> impl Iterator<Item = TensorId> + Clone {
        self.outputs.iter().copied().map(TensorId)
    }

    pub fn set_operand(&mut self, position: usize, tensor: TensorId) {
        self.inputs[position] = Some(tensor.0);
    }

    /// The same node with these inputs.
    #[must_use]
    pub fn reading(self, inputs: impl IntoIterator<Item = impl Into<Option<TensorId>>>) -> Self {
        Self { inputs: inputs.into_iter().map(|input| Some(input.into()?.0)).collect(), ..self }
    }
}
