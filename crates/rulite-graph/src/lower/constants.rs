use std::collections::{HashMap, HashSet};

use rulite_schema::Error as LoadError;
use rulite_schema::internal::{Data, Sparsity};
use rulite_tensor::internal::{Backing, Buffer};
use rulite_tensor::{Constant, ConstantId, DType, Quantization, Shape, Tensor, TensorInfo, TensorView};

use super::{Defect, sparse};
use crate::{Builtin, Subgraph};

/// A table of at least this size is not read whole for the few rows that a run looks up.
pub const LARGE_TABLE_BYTES: usize = 4 << 20;

/// Makes a model's constants, in place where it can.
pub(super) struct Constants {
    /// By the address of their data. Subgraphs that share weights thus share what is packed from them.
    made: HashMap<(usize, DType, Shape), (Quantization, Constant)>,
    /// Those that are not in memory yet.
    filed: HashMap<ConstantId, Data>,
    /// The bytes that reading, copies and dense forms take. Many tensors can name the same few bytes of a file.
    allocated: usize,
    limit: usize,
}

impl Constants {
    /// For a model whose files have `stored_len` bytes.
    pub(super) fn new(stored_len: usize) -> Self {
        let limit = stored_len.saturating_mul(16).saturating_add(256 << 20);
        Self { made: HashMap::new(), filed: HashMap::new(), allocated: 0, limit }
    }

    /// If an equal constant was made before, returns that one and makes `info` share its quantization.
    pub(super) fn dense(&mut self, info: &mut TensorInfo, data: &Data) -> Result<Constant, Defect> {
        let len = needed_len(info, data)?;
        let key = (data.address(), info.dtype, info.shape.clone());
        if let Some((quantization, constant)) = self.made.get(&key)
            && (quantization, constant.byte_len()) == (&info.quantization, len)
        {
            info.quantization = quantization.clone();
            return Ok(constant.clone());
        }
        let constant = if data.is_filed() || data.address().is_multiple_of(info.dtype.alignment()) {
            Constant::backed_by(Stored { data: data.clone(), len })
        } else {
            self.copy(info.clone(), data)?.into_constant().1
        };
        if data.is_filed() {
            self.charge(data.len())?;
            self.filed.insert(constant.id(), data.clone());
        }
        if info.dtype == DType::String {
            TensorView::from_bytes(info, constant.keep()?)?.strings()?;
        }
        self.made.insert(key, (info.quantization.clone(), constant.clone()));
        Ok(constant)
    }

    pub(super) fn sparse(
        &mut self,
        info: &TensorInfo,
        sparsity: &Sparsity,
        values: Option<&Data>,
    ) -> Result<Constant, Defect> {
        self.charge(info.byte_len()?.unwrap_or(0))?;
        let bytes = values.map(Data::fetch).transpose().map_err(gone)?;
        let dense = sparse::densify(info, sparsity, bytes.as_deref().unwrap_or_default());
        values.into_iter().for_each(Data::release);
        dense.map(|dense| Constant::backed_by(Densified(dense)))
    }

    pub(super) fn copy(&mut self, info: TensorInfo, data: &Data) -> Result<Tensor, Defect> {
        let len = needed_len(&info, data)?;
        self.charge(if data.is_filed() { data.len() } else { len })?;
        let copy = Tensor::from_bytes(info, &data.fetch().map_err(gone)?[..len])?;
        data.release();
        Ok(copy)
    }

    /// Reads the constants that runs will need, so that nothing that happens to the file can reach them. That leaves out
    /// large tables of which nodes only look up rows.
    pub(super) fn load(&self, subgraphs: &[Subgraph]) -> Result<(), LoadError> {
        let (mut needed, mut seen) = (Vec::new(), HashSet::new());
        for subgraph in subgraphs {
            let reads = subgraph.nodes.iter().flat_map(|node| {
                let table = match node.builtin() {
                    Some(Builtin::Gather | Builtin::GatherNd) => Some(0),
                    Some(Builtin::EmbeddingLookup) => Some(1),
                    _ => None,
                };
                node.inputs.iter().enumerate().filter_map(move |(at, &input)| Some((input?, Some(at) == table)))
            });
            for (tensor, is_table) in reads.chain(subgraph.outputs.iter().map(|&output| (output, false))) {
                let id = subgraph.tensors[tensor].constant.as_ref().map(Constant::id);
                let data = id.and_then(|id| self.filed.get(&id));
                needed.extend(data.filter(|data| !(is_table && data.len() >= LARGE_TABLE_BYTES) && seen.insert(id)));
            }
        }
        Data::load(needed)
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
fn needed_len(info: &TensorInfo, data: &Data) -> Result<usize, Defect> {
    let (dtype, stored) = (info.dtype, data.len());
    match info.byte_len()?.unwrap_or(stored) {
        needed if needed > stored => Err(Defect::ShortBuffer { dtype, shape: info.shape.clone(), needed, stored }),
        needed => Ok(needed),
    }
}

fn gone(error: LoadError) -> rulite_tensor::Error {
    rulite_tensor::Error::Gone { reason: error.to_string() }
}

struct Densified(Buffer);

impl Backing for Densified {
    fn kept(&self) -> Option<&[u8]> {
        Some(&self.0)
    }

    fn is_sparse_in_file(&self) -> bool {
        true
    }
}

/// The first `len` bytes of a buffer.
struct Stored {
    data: Data,
    len: usize,
}

impl Backing for Stored {
    fn kept(&self) -> Option<&[u8]> {
        self.data.kept()?.get(..self.len)
    }

    fn byte_len(&self) -> usize {
        self.len
    }

    fn keep(&self) -> rulite_tensor::Result<&[u8]> {
        Ok(&self.data.keep().map_err(gone)?[..self.len])
    }

    fn fetch(&self) -> rulite_tensor::Result<Constant> {
        Ok(Constant::backed_by(Self { data: self.data.fetch().map_err(gone)?.into(), len: self.len }))
    }

    fn copy_to(&self, offset: usize, part: &mut [u8]) -> rulite_tensor::Result<()> {
        self.data.copy_to(offset, part).map_err(gone)
    }

    fn release(&self) {
        self.data.release();
    }
}
