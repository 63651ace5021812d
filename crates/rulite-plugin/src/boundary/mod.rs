//! Pointers that come from C, and failures that go back.

mod array;
mod failure;
mod pointer;

pub use array::{FloatArray, IntArray};
pub use failure::{Failure, Report, Reporter, Reports, Result, attempt, lock, status};
pub use pointer::{
    Ellipsis, Kept, KeptConst, Mut, Out, Text, VaList, address, c_string, index, int, lend_list, put, required, slice,
};
