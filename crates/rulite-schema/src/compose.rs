//! Shorthands for putting a [`Subgraph`] together by hand.

use crate::{Bytes, Node, OperatorCode, Options, Quantization, Subgraph, Tensor, TensorType};

/// A Rust type that [`Tensor::constant`] can store.
pub trait Scalar: Copy {
    /// The matching element type.
    const KIND: TensorType;

    /// The value's bytes in a file.
    fn stored(self) -> impl IntoIterator<Item = u8>;
}

macro_rules! scalars {
    ($($scalar:ty: $kind:ident),*) => {$(
        impl Scalar for $scalar {
            const KIND: TensorType = TensorType::$kind;

            fn stored(self) -> impl IntoIterator<Item = u8> {
                self.to_le_bytes()
            }
        }
    )*};
}

scalars!(f32: Float32, f64: Float64, i8: Int8, i16: Int16, i32: Int32, i64: Int64);
scalars!(u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64);

impl Scalar for bool {
    const KIND: TensorType = TensorType::Bool;

    fn stored(self) -> impl IntoIterator<Item = u8> {
        [self.into()]
    }
}

impl Tensor {
    /// A tensor without data. A dimension of -1 is free.
    pub fn new(kind: TensorType, shape: &[i32]) -> Self {
        Self {
            kind,
            shape: shape.iter().map(|&size| if size == -1 { 1 } else { size }).collect(),
            shape_signature: if shape.contains(&-1) { shape.to_vec() } else { Vec::new() },
            has_rank: true,
            ..Self::default()
        }
    }

    /// A constant, with its element type taken from `values`.
    pub fn constant<T: Scalar>(shape: &[i32], values: &[T]) -> Self {
        Self::new(T::KIND, shape).with_data(values.iter().flat_map(|value| value.stored()).collect())
    }

    /// Makes this a constant, for types that [`constant`](Self::constant) does not cover.
    pub fn with_data(self, data: Vec<u8>) -> Self {
        Self { data: Some(Bytes::new(data).into()), ..self }
    }

    /// Sets the name.
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Makes this a variable.
    pub fn variable(self) -> Self {
        Self { is_variable: true, ..self }
    }

    /// Gives all elements one scale and zero point.
    pub fn quantized(self, scale: f32, zero_point: i64) -> Self {
        let quantization = Quantization::Affine { scales: vec![scale], zero_points: vec![zero_point], dimension: 0 };
        Self { quantization: Some(quantization), ..self }
    }

    /// Gives each index along `dimension` its own scale, with zero points of zero.
    pub fn quantized_per_channel(self, dimension: i32, scales: &[f32]) -> Self {
        let zero_points = vec![0; scales.len()];
        Self { quantization: Some(Quantization::Affine { scales: scales.to_vec(), zero_points, dimension }), ..self }
    }
}

impl Subgraph {
    /// Adds a tensor and returns its index.
    pub fn tensor(&mut self, tensor: Tensor) -> i32 {
        self.tensors.push(tensor);
        self.tensors.len() as i32 - 1
    }

    /// Adds a tensor as the next input and returns its index.
    pub fn input(&mut self, tensor: Tensor) -> i32 {
        let index = self.tensor(tensor);
        self.inputs.push(index);
        index
    }

    /// Adds a tensor as the next output and returns its index.
    pub fn output(&mut self, tensor: Tensor) -> i32 {
        let index = self.tensor(tensor);
        self.outputs.push(index);
        index
    }

    /// Adds a node that runs the first version of a [`Builtin`](crate::Builtin) or, given a name,
    /// a custom operator.
    pub fn node(
        &mut self,
        code: impl Into<OperatorCode>,
        inputs: &[i32],
        outputs: &[i32],
        options: impl Into<Options>,
    ) -> &mut Node {
        let code = code.into();
        let versions = match &code {
            OperatorCode::Builtin(builtin) => builtin.versions(),
            OperatorCode::Custom(_) => None,
        };
        let index = self.nodes.len();
        self.nodes.push(Node {
            code,
            version: versions.map_or(1, |versions| versions.start().cast_signed()),
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            intermediates: Vec::new(),
            options: options.into(),
        });
        &mut self.nodes[index]
    }

    /// Adds a [`node`](Self::node) together with its one result, and returns the result's index.
    pub fn apply(
        &mut self,
        code: impl Into<OperatorCode>,
        inputs: &[i32],
        options: impl Into<Options>,
        result: Tensor,
    ) -> i32 {
        let result = self.tensor(result);
        self.node(code, inputs, &[result], options);
        result
    }
}
