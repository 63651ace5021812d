/// How operators round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arithmetic {
    /// The fastest rounding, which may differ from LiteRT's reference kernels by a step in each operator, as LiteRT's own
    /// fast kernels do. An integer-only model gives the same bytes on every instruction set and thread count.
    #[default]
    Fast,
    /// Quantized operators give, bit for bit, what LiteRT's reference kernels do. Float 3×3 convolutions do all their
    /// multiplications, rather than the fewer of Winograd's method.
    Exact,
}
