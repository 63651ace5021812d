//! The format's enums. Each one's default is its first value.

use flatbuffers::FlatBufferBuilder;

use crate::error::Fault;
use crate::field::Field;
use crate::generated as fb;

macro_rules! format_enums {
    ($($(#[$doc:meta])* $name:ident($stored:ident) { $first:ident = $zero:ident, $($variant:ident = $value:ident,)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        $(#[$doc])*
        pub enum $name {
            #[default]
            #[doc = concat!("`", stringify!($zero), "`")]
            $first,
            $(#[doc = concat!("`", stringify!($value), "`")] $variant,)*
        }

        impl<'a> Field<'a> for $name {
            type Read = fb::$stored;
            type Written = fb::$stored;

            fn read(stored: fb::$stored) -> Result<Self, Fault> {
                match stored {
                    fb::$stored::$zero => Ok(Self::$first),
                    $(fb::$stored::$value => Ok(Self::$variant),)*
                    _ => Err(Fault::Unknown { of: stringify!($stored), value: stored.0.into() }),
                }
            }

            fn write(&self, _: &mut FlatBufferBuilder<'a>) -> fb::$stored {
                match self {
                    Self::$first => fb::$stored::$zero,
                    $(Self::$variant => fb::$stored::$value,)*
                }
            }
        }
    )*};
}

format_enums! {
    /// The type of a tensor's elements.
    #[non_exhaustive]
    TensorType(TensorType) {
        Float32 = FLOAT32,
        Float16 = FLOAT16,
        Int32 = INT32,
        Uint8 = UINT8,
        Int64 = INT64,
        String = STRING,
        Bool = BOOL,
        Int16 = INT16,
        Complex64 = COMPLEX64,
        Int8 = INT8,
        Float64 = FLOAT64,
        Complex128 = COMPLEX128,
        Uint64 = UINT64,
        Resource = RESOURCE,
        Variant = VARIANT,
        Uint32 = UINT32,
        Uint16 = UINT16,
        Int4 = INT4,
        Bfloat16 = BFLOAT16,
        Int2 = INT2,
        Uint4 = UINT4,
        Float8E4m3fn = FLOAT8_E4M3FN,
        Float8E5m2 = FLOAT8_E5M2,
    }
    /// Whether a sliding window may hang over the input's edges (`Same`) or stays inside (`Valid`).
    Padding(Padding) {
        Same = SAME,
        Valid = VALID,
    }
    /// A function that an operator applies to its result.
    Activation(ActivationFunctionType) {
        None = NONE,
        Relu = RELU,
        ReluN1To1 = RELU_N1_TO_1,
        Relu6 = RELU6,
        Tanh = TANH,
        SignBit = SIGN_BIT,
    }
    /// How `LSH_PROJECTION` reports its hash bits.
    #[non_exhaustive]
    LshProjectionType(LSHProjectionType) {
        Unknown = UNKNOWN,
        Sparse = SPARSE,
        Dense = DENSE,
    }
    /// The order of `FULLY_CONNECTED`'s weights in memory.
    #[non_exhaustive]
    WeightsFormat(FullyConnectedOptionsWeightsFormat) {
        Default = DEFAULT,
        Shuffled4x16Int8 = SHUFFLED4x16INT8,
    }
    /// Which list of inputs `LSTM` takes.
    #[non_exhaustive]
    LstmKernelType(LSTMKernelType) {
        Full = FULL,
        Basic = BASIC,
    }
    /// How `EMBEDDING_LOOKUP_SPARSE` combines the rows that it finds.
    #[non_exhaustive]
    Combiner(CombinerType) {
        Sum = SUM,
        Mean = MEAN,
        Sqrtn = SQRTN,
    }
    /// Whether `MIRROR_PAD` skips the edge element (`Reflect`) or repeats it (`Symmetric`).
    MirrorPadMode(MirrorPadMode) {
        Reflect = REFLECT,
        Symmetric = SYMMETRIC,
    }
    /// The generator behind `STABLEHLO_RNG_BIT_GENERATOR`.
    #[non_exhaustive]
    RngAlgorithm(RngAlgorithm) {
        Default = DEFAULT,
        Philox = PHILOX,
        Threefry = THREEFRY,
    }
    /// What `REDUCE_WINDOW` computes over each window.
    #[non_exhaustive]
    ReduceWindowFunction(ReduceWindowFunction) {
        Unsupported = UNSUPPORTED,
        Add = ADD,
        Mul = MUL,
        Minimum = MINIMUM,
        Maximum = MAXIMUM,
        All = ALL,
        Any = ANY,
    }
}
