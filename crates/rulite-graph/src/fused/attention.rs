/// `softmax((queries × keysᵀ × scale + mask) × beta) × values` in float32, with the rearrangements around it.
///
/// The inputs are the queries, the keys, the values and an optional mask, which may select in place of being added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attention {
    /// How the first three inputs become matrices with a row for each position.
    pub operands: [Operand; 3],
    /// What multiplies the scores before the mask is added.
    pub scale: f32,
    /// What multiplies them after that.
    pub beta: f32,
    /// What the mask does, if it is of booleans.
    pub selection: Option<Selection>,
    /// What changes the scores' shape between the two products, in order.
    pub scores: Vec<ScoreStep>,
    /// A new shape for the second product.
    pub output_shape: Option<Vec<i64>>,
    /// Then a new order of its axes.
    pub output_order: Option<Vec<usize>>,
}

/// A choice between each score of [`Attention`] and one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Selection {
    /// The mask's value where the number is chosen.
    pub closed: bool,
    /// The number.
    pub filler: f32,
    /// The rank of its tensor, which broadcasting gives the scores too.
    pub least_rank: usize,
}

/// What happens to an input of [`Attention`], in the order of the fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operand {
    /// A new order of its axes.
    pub order: Option<Vec<usize>>,
    /// A new shape.
    pub shape: Option<Vec<i64>>,
    /// Whether the last two axes then change places.
    pub swapped: bool,
}

/// A step on the scores of [`Attention`] that has a say in their shape.
#[derive(Clone, Debug, PartialEq)]
pub enum ScoreStep {
    /// They get this shape.
    Reshape(Vec<i64>),
    /// The mask is applied.
    Mask,
}
