/// The source and destination of a computation that can work in place.
#[derive(Debug)]
pub enum InOut<'a, T> {
    /// An input, and an output of the same length.
    Separate(&'a [T], &'a mut [T]),
    /// The input, to be overwritten with the output.
    InPlace(&'a mut [T]),
}

impl<'a, T: Copy> InOut<'a, T> {
    /// The input, if it is separate, and the output.
    #[inline(always)]
    pub fn split(self) -> (Option<&'a [T]>, &'a mut [T]) {
        match self {
            Self::Separate(input, output) => (Some(input), output),
            Self::InPlace(output) => (None, output),
        }
    }

    /// The inverse of [`split`](Self::split).
    #[inline(always)]
    pub fn join(input: Option<&'a [T]>, output: &'a mut [T]) -> Self {
        match input {
            Some(input) => Self::Separate(input, output),
            None => Self::InPlace(output),
        }
    }

    /// Sets each output element to `f` of its input element.
    #[inline(always)]
    pub fn map(self, mut f: impl FnMut(T) -> T) {
        // Unlike `for_each`, these loops stay within a caller that is compiled for a wider instruction set.
        match self {
            Self::Separate(input, output) => {
                for (y, &x) in output.iter_mut().zip(input) {
                    *y = f(x);
                }
            }
            Self::InPlace(values) => {
                for x in values {
                    *x = f(*x);
                }
            }
        }
    }
}
