//! The one holder of packed weights: a layer together with their home, which is the cache, the model's file, or scratch.

use rulite_cpu::internal::{Layer, Operands, PackRequest, PackedLayout, PackedWeights, Stage, Tail, WeightKey};
use rulite_cpu::{Cpu, Scratch};
use rulite_tensor::internal::Buffer;
use rulite_tensor::{Constant, TensorInfo, TensorView};

use super::Reorder;
use crate::Result;

/// Up to this many rows, a product's time goes to fetching its weights, however they are laid out.
pub(super) const NARROW_ROWS: usize = 4;

/// Smaller weights stay in cache, where the packed kernels are faster, and cost little to copy.
const LEAST_UNPACKED_BYTES: usize = 256 << 10;

/// How a filter's bytes become those that a layer packs.
#[derive(Clone, PartialEq)]
pub(crate) struct Recipe {
    /// The rewriting, and what it reads of the filter's description: one constant can back several tensors.
    reorder: Option<(Reorder, TensorInfo)>,
    /// The bytes at the start that the layer does not read.
    skipped: usize,
    /// The filter is a stack of this many planes, each the weights of the same layer.
    planes: usize,
}

impl Recipe {
    pub(super) fn new(filter: &TensorInfo, reorder: Reorder, skipped: usize) -> Self {
        let reorder = (reorder != Reorder::None).then(|| (reorder, reorder.needs_of(filter)));
        Self { reorder, skipped, planes: 1 }
    }

    /// A stack of this many planes, of which there is at least one.
    #[cfg(feature = "core-operators")]
    pub(crate) fn stacked(planes: usize) -> Self {
        Self { reorder: None, skipped: 0, planes }
    }

    fn reordered_bytes(&self) -> usize {
        self.reorder.as_ref().map_or(0, |(reorder, filter)| reorder.bytes(filter))
    }
}

/// All that decides the packed bytes, but for the constant.
#[derive(PartialEq)]
struct Form {
    recipe: Recipe,
    layout: Option<PackedLayout>,
}

pub(crate) struct WeightedLayer {
    pub(crate) layer: Layer,
    recipe: Recipe,
    home: Home,
}

enum Home {
    Cache(PackedWeights),
    /// The layer reads the filter as it is.
    Filter,
    /// Each run packs the filter again.
    Scratch,
}

impl WeightedLayer {
    /// Finds the weights a home. A `constant` filter is packed now and released, or else kept for the runs.
    pub(crate) fn new(
        cpu: &Cpu,
        layer: Layer,
        filter: &TensorInfo,
        constant: Option<&Constant>,
        recipe: Recipe,
    ) -> Result<Self> {
        let narrow = layer.geometry().pixels() <= NARROW_ROWS;
        let is_small = filter.byte_len()?.is_some_and(|bytes| bytes < LEAST_UNPACKED_BYTES);
        let unpacked = (narrow && recipe.reorder.is_none() && recipe.planes == 1).then(|| layer.unpacked()).flatten();
        let mut this = Self { layer, recipe, home: Home::Scratch };
        if let Some(constant) = constant {
            // What a wider layer has packed is not held a second time. Weights whose file has changed may still be in the cache.
            if (is_small || unpacked.is_none() || cpu.has_packed(&this.key(constant)) || constant.keep().is_err())
                && let Some(packed) = this.cache(cpu, constant, narrow)?
            {
                return Ok(Self { home: Home::Cache(packed), ..this });
            }
            constant.keep()?;
        }
        if let Some(unpacked) = unpacked {
            (this.layer, this.home) = (unpacked, Home::Filter);
        }
        Ok(this)
    }

    fn key(&self, constant: &Constant) -> WeightKey {
        WeightKey::new(constant, Form { recipe: self.recipe.clone(), layout: self.layer.packed_layout() })
    }

    fn cache(&self, cpu: &Cpu, constant: &Constant, narrow: bool) -> Result<Option<PackedWeights>> {
        let packed = cpu.packed(self.key(constant), PackRequest { bytes: self.packed_bytes(), narrow }, |packed| {
            let mut reordered = Buffer::zeroed(self.recipe.reordered_bytes())?;
            self.pack(cpu, constant.fetch()?.bytes(), &mut reordered, packed)
                .map_err(|error| rulite_tensor::Error::invalid(error.to_string()))?;
            constant.release();
            Ok(())
        })?;
        Ok(packed)
    }

    /// The bytes from one packed plane to the next.
    pub(crate) fn plane_bytes(&self) -> usize {
        Scratch::bytes_for::<u8>(self.layer.packed_bytes().unwrap_or(0))
    }

    fn packed_bytes(&self) -> usize {
        let last = self.layer.packed_bytes().unwrap_or(0);
        self.plane_bytes().saturating_mul(self.recipe.planes - 1).saturating_add(last)
    }

    fn pack<'a>(&self, cpu: &Cpu, mut filter: &'a [u8], reordered: &'a mut [u8], packed: &mut [u8]) -> Result<()> {
        if let Some((reorder, info)) = &self.recipe.reorder {
            reorder.apply(cpu, TensorView::from_bytes(info, filter)?, reordered)?;
            filter = reordered;
        }
        let filter = filter.get(self.recipe.skipped..).unwrap_or_default();
        let (from, to) = (filter.len() / self.recipe.planes, self.plane_bytes());
        for plane in 0..self.recipe.planes {
            self.layer.pack(&filter[plane * from..], &mut packed[plane * to..])?;
        }
        Ok(())
    }

    /// The scratch for [`weights`](Self::weights) and then for a run of the layer.
    pub(crate) fn scratch_bytes(&self, cpu: &Cpu) -> usize {
        let transient = match self.home {
            Home::Scratch => [self.recipe.reordered_bytes(), self.packed_bytes()],
            _ => [0; 2],
        };
        transient.map(Scratch::bytes_for::<u8>).into_iter().fold(self.layer.scratch_bytes(cpu), usize::saturating_add)
    }

    /// The packed weights, if the cache keeps them.
    pub(super) fn cached(&self) -> Option<&[u8]> {
        if let Home::Cache(packed) = &self.home { Some(packed) } else { None }
    }

    /// The weights as the layer reads them. `filter` may be empty if they are [`cached`](Self::cached).
    #[inline]
    pub(crate) fn weights<'a, 'b: 'a>(
        &'a self,
        cpu: &Cpu,
        filter: &'a [u8],
        scratch: &mut Scratch<'b>,
    ) -> Result<&'a [u8]> {
        match &self.home {
            Home::Cache(packed) => Ok(packed),
            Home::Filter => Ok(filter),
            Home::Scratch => self.pack_into(cpu, filter, scratch),
        }
    }

    #[inline(never)]
    fn pack_into<'a>(&self, cpu: &Cpu, filter: &[u8], scratch: &mut Scratch<'a>) -> Result<&'a [u8]> {
        let (reordered, packed) = (scratch.take(self.recipe.reordered_bytes())?, scratch.take(self.packed_bytes())?);
        self.pack(cpu, filter, reordered, packed)?;
        Ok(packed)
    }

    #[inline(always)]
    pub(super) fn run(
        &self,
        cpu: &Cpu,
        (filter, stage, tail): (&[u8], Stage<'_>, Option<Tail<'_>>),
        input: &[u8],
        output: &mut [u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let mut scratch = Scratch::new(scratch);
        let weights = self.weights(cpu, filter, &mut scratch)?;
        Ok(self.layer.run(cpu, &Operands { weights, stage, tail }, input, output, scratch.rest())?)
    }
}
