//! What to do about an error, apart from the words for it.

use std::fmt;

/// What would put an [`Error`](crate::Error) right. It displays as advice for a Rust program; a front end with other means
/// gives its own words to [`Error::worded`](crate::Error::worded).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cure {
    /// Allow more memory.
    RaiseMemoryLimit,
    /// Allow larger steps.
    RaiseGrowthLimit,
    /// Allow more dimensions.
    RaiseRankLimit,
    /// Allow deeper calls.
    RaiseNestingLimit,
    /// Give the inputs shapes in place of the stored ones.
    GiveInputShapes,
    /// Go back to shapes that the model takes.
    KeepInputShapes,
    /// Ask for an intermediate tensor to be kept.
    KeepTensor,
    /// Run the model first.
    Run,
    /// Name one of a bundle's models.
    ChooseMember,
    /// Add an operator.
    SupplyKernel,
    /// Build with more families of operators.
    EnableOperators,
    /// Use a newer rulite, or an older converter.
    Update,
    /// Export the model with builtin operators alone.
    ExportWithoutFlex,
    /// Use an Edge TPU, or the model as it was before it was compiled for one.
    UseEdgeTpu,
}

/// A front end's words for some cures. `None` leaves a cure in its usual ones.
pub type Wording = fn(Cure) -> Option<&'static str>;

impl Cure {
    /// The advice, in a front end's words if it has any.
    pub fn worded(self, wording: Wording) -> &'static str {
        wording(self).unwrap_or(match self {
            Self::RaiseMemoryLimit => "raise it with `Limits::with_memory`",
            Self::RaiseGrowthLimit => "unless the model is damaged, raise it with `Limits::with_growth`",
            Self::RaiseRankLimit => "raise it with `Limits::with_rank`",
            Self::RaiseNestingLimit => "raise it with `Limits::with_nesting`",
            Self::GiveInputShapes => "give the builder real ones",
            Self::KeepInputShapes => {
                "keep to the model's own shape, resize inputs that must agree all at once, or export the model again \
                 with this shape or with free dimensions"
            }
            Self::KeepTensor => "keep it with `InterpreterOptions::with_kept_tensors`, if any node computes it",
            Self::Run => "they last from a successful `invoke` to the next resize or `invoke`",
            Self::ChooseMember => "name one of them",
            Self::SupplyKernel => {
                "supply a kernel with `InterpreterBuilder::operator`, or export the model without the operator"
            }
            Self::EnableOperators => {
                "this build leaves out some families of operators: give rulite the features that `rulite inspect` names \
                 for the model, or the feature `operators` for all"
            }
            Self::Update => {
                "the model is newer than these kernels: update rulite, or convert the model with an older converter"
            }
            Self::ExportWithoutFlex => {
                "Flex operators are parts of TensorFlow itself, left in by `SELECT_TF_OPS`: export the model again with \
                 `converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]`"
            }
            Self::UseEdgeTpu => {
                "this file was compiled for a Coral Edge TPU and holds code only for that chip: load its delegate, \
                 libedgetpu, or use the model that `edgetpu_compiler` was given, usually of the same name without `_edgetpu`"
            }
        })
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.worded(|_| None))
    }
}
