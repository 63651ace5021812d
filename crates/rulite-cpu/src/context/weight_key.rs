//! What identifies packed weights.

use std::any::Any;

use rulite_tensor::Constant;

/// Names one packed form of a constant: the constant's id, which is never reused, and everything else that went into
/// the packed bytes.
pub struct WeightKey {
    pub(super) constant: Constant,
    pub(super) form: Box<dyn Form>,
}

impl WeightKey {
    /// The key for `constant` packed as `form` says. Forms are the same if they are equal values of one type.
    pub fn new(constant: &Constant, form: impl PartialEq + Send + Sync + 'static) -> Self {
        Self { constant: constant.clone(), form: Box::new(form) }
    }
}

/// A value that can be compared with one of any type.
pub(super) trait Form: Any + Send + Sync {
    fn equals(&self, other: &dyn Form) -> bool;
}

impl<T: PartialEq + Send + Sync + 'static> Form for T {
    fn equals(&self, other: &dyn Form) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}
