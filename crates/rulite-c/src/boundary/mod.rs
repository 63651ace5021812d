//! Pointers that come from C, and failures that go back.

mod array;
mod failure;
mod pointer;
mod variadic;

pub(crate) use array::{FloatArray, IntArray};
pub(crate) use failure::{Failure, Reporter, Reports, Result, attempt, lock, status};
pub(crate) use pointer::{
    Kept, KeptConst, Mut, Out, Text, address, c_string, index, int, lend_list, put, required, slice,
};
pub(crate) use variadic::Report;
