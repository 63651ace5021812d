use std::collections::HashMap;

use rulite_schema::internal::{Bytes, Sparsity};
use rulite_tensor::internal::{Backing, Buffer};
use rulite_tensor::{Constant, DType, Quantization, Shape, Tensor, TensorInfo, TensorView};

use super::{Defect, sparse};

/// Makes a model's constants, in place where it can.
pub(super) struct Constants {
    /// By the address of their data. Subgraphs that share weights thus share what is packed from them.
    made: HashMap<(usize, DType, Shape), (Quantization, Constant)>,
    /// The bytes that copies and dense forms take. Many tensors can name the same few bytes of a file.
    allocated: usize,
    limit: usize,
}

impl Constants {
    /// For a model whose files have `stored_len` bytes.
    pub(super) fn new(stored_len: usize) -> Self {
        Self { made: HashMap::new(), allocated: 0, limit: stored_len.saturating_mul(16).saturating_add(256 << 20) }
    }

    /// If an equal constant was made before, returns that one and makes `info` share its quantization.
    pub(super) fn dense(&mut self, info: &mut TensorInfo, data: &Bytes) -> Result<Constant, Defect> {
        let data = trim(info, data)?;
        let key = (data.as_ptr().addr(), info.dtype, info.shape.clone());
        if let Some((quantization, constant)) = self.made.get(&key)
            && (quantization, constant.bytes().len()) == (&info.quantization, data.len())
        {
            info.quantization = quantization.clone();
            return Ok(constant.clone());
        }
        let constant = if data.as_ptr().addr().is_multiple_of(info.dtype.alignment()) {
            Constant::backed_by(Stored(data))
        } else {
            self.copy(info.clone(), &data)?.into_constant().1
        };
        if info.dtype == DType::String {
            TensorView::from_bytes(info, constant.bytes())?.strings()?;
        }
        self.made.insert(key, (info.quantization.clone(), constant.clone()));
        Ok(constant)
    }

    pub(super) fn sparse(&mut self, info: &TensorInfo, sparsity: &Sparsity, values: &[u8]) -> Result<Constant, Defect> {
        self.charge(info.byte_len()?.unwrap_or(0))?;
        sparse::densify(info, sparsity, values).map(Constant::from)
    }

    pub(super) fn copy(&mut self, info: TensorInfo, data: &Bytes) -> Result<Tensor, Defect> {
        let data = trim(&info, data)?;
        self.charge(data.len())?;
        let copy = Tensor::from_bytes(info, &data)?;
        data.release();
        Ok(copy)
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Defect> {
        self.allocated = self.allocated.saturating_add(bytes);
        if self.allocated > self.limit { Err(Defect::Expansion { limit: self.limit }) } else { Ok(()) }
    }
}

/// The constant of a tensor without elements.
pub(super) fn empty() -> Constant {
    Buffer::default().into()
}

/// A buffer may be longer than its tensor needs.
fn trim(info: &TensorInfo, data: &Bytes) -> Result<Bytes, Defect> {
    let (dtype, stored) = (info.dtype, data.len());
    let needed = info.byte_len()?.unwrap_or(stored);
    data.slice(0..needed).ok_or_else(|| Defect::ShortBuffer { dtype, shape: info.shape.clone(), needed, stored })
}

struct Stored(Bytes);

impl Backing for Stored {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn release(&self) {
        self.0.release();
    }
}
