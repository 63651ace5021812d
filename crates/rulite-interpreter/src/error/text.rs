//! The words for each error.

use std::fmt::{self, Display, Formatter};

use super::Error;
use crate::{Unclaimed, Wording};

impl Error {
    /// The text, with a front end's own words for the cure.
    ///
    /// ```
    /// # use rulite_interpreter as rulite;
    /// use rulite::{Cure, Error};
    ///
    /// let flags = |cure| (cure == Cure::RaiseMemoryLimit).then_some("pass a larger --memory");
    /// let text = Error::MemoryLimit { needed: 9, limit: 8 }.worded(flags).to_string();
    /// assert!(text.ends_with("the memory limit is 8; pass a larger --memory"));
    /// ```
    pub fn worded(&self, wording: Wording) -> impl Display {
        fmt::from_fn(move |f| self.write(f, wording))
    }

    fn write(&self, f: &mut Formatter<'_>, wording: Wording) -> fmt::Result {
        match self {
            Self::Unclaimed(list) => f.write_str(&Unclaimed::summary(list, wording)),
            Self::Delegate { cause, on_cpu } => {
                write!(f, "{cause}; and on the CPU, ")?;
                on_cpu.write(f, wording)
            }
            _ => {
                self.write_cause(f)?;
                self.cure().map_or(Ok(()), |cure| write!(f, "; {}", cure.worded(wording)))
            }
        }
    }

    /// The text without the cure.
    pub(crate) fn cause(&self) -> impl Display {
        fmt::from_fn(|f| self.write_cause(f))
    }

    fn write_cause(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(error) => error.fmt(f),
            #[cfg(feature = "metadata")]
            Self::Metadata(error) => error.fmt(f),
            Self::Context(error) => error.fmt(f),
            Self::Tensor(error) => error.fmt(f),
            Self::NoSuchMember { names, .. } if names.is_empty() => f.write_str(
                "this zip archive holds no .tflite file; if it is a Keras or PyTorch model, convert it to one",
            ),
            Self::NoSuchMember { name: None, names } => write!(f, "the bundle has several models: {names:?}"),
            Self::NoSuchMember { name: Some(name), names } => {
                write!(f, "{name:?} is not the name of just one of the bundle's models: {names:?}")
            }
            Self::Unclaimed(list) => {
                write!(f, "there is no kernel for {}", Vec::from_iter(list.iter().map(ToString::to_string)).join(", "))
            }
            Self::Node { node, cause } => {
                for (position, (name, shape)) in node.resized.iter().enumerate() {
                    let next = if position + 1 == node.resized.len() { ": " } else { ", and " };
                    write!(f, "input {name:?} cannot have the shape {shape}{next}")?;
                }
                write!(f, "{node}: {cause}")?;
                node.fixed_by.as_ref().map_or(Ok(()), |constant| write!(f, "; {constant} fixes the shape there"))
            }
            Self::StoredShapes(error) => write!(f, "{error}; the model's stored input shapes may be mere placeholders"),
            Self::Port { end, name, cause } => write!(f, "{end} {name:?}: {cause}"),
            Self::NoSuchPort { end, key, names } => write!(f, "there is no {end} {key}; the {end}s are {names:?}"),
            Self::Inputs { reason, names } => write!(f, "{reason}; give one value for each of {names:?}"),
            Self::State(reason) => write!(f, "the state cannot be restored: {reason}"),
            Self::NoSuchSignature { key, keys } => write!(f, "there is no signature {key:?}; the model's are {keys:?}"),
            Self::NoSuchTensor { index, count } => write!(f, "there is no tensor {index}; the subgraph has {count}"),
            Self::NotKept(index) => write!(f, "tensor {index} was not kept"),
            Self::NoResults => f.write_str("there are no results to read"),
            Self::ReadOnly(index) => {
                write!(f, "tensor {index} cannot be written: it is a constant, or is computed only once")
            }
            Self::NotPlaced(index) => write!(
                f,
                "tensor {index} has no fixed place, because its size depends on data or its signature is not prepared"
            ),
            Self::Link { output, input, reason } => {
                write!(f, "the link from output {output:?} to input {input:?}: {reason}")
            }
            Self::MemoryLimit { needed, limit } => {
                write!(f, "tensors would take {needed} bytes, but the memory limit is {limit}")
            }
            Self::GrowthLimit { node, needed, given, limit } => write!(
                f,
                "{node} would write {needed} bytes, but the growth limit is {limit} times the {given} bytes of weights \
                 and inputs"
            ),
            Self::RankLimit { tensor, rank, limit } => {
                write!(f, "tensor {tensor} has {rank} dimensions, but the rank limit is {limit}")
            }
            Self::NestingLimit { subgraph, limit } => {
                write!(f, "subgraph {subgraph} is called past the nesting limit of {limit}")
            }
            Self::Delegate { cause, on_cpu } => {
                write!(f, "{cause}; and on the CPU, ")?;
                on_cpu.write_cause(f)
            }
            Self::Buffer { tensor, cause } => write!(f, "the buffer for tensor {tensor}: {cause}"),
            Self::Asynchronous(cause) => write!(f, "cannot run asynchronously: {cause}"),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::DeadlineExceeded => f.write_str("the run did not finish by its deadline"),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, |_| None)
    }
}

/// The same text as `Display`, so that `unwrap` and a `?` in `main` show the cure too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
