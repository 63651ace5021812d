//! The packed-weight cache.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use rulite_tensor::internal::ConstantObserver;
use rulite_tensor::{ConstantId, Result};

use super::slab::{Piece, Slabs};
use super::weight_key::Form;
use super::{WeightKey, lock};

/// When weights are kept in the layout that the kernels want, rather than packed again on every run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CachePolicy {
    /// Keep nothing: the least memory.
    Never,
    /// Keep the weights of narrow products (a matrix by a vector or a few), where packing would take most of the time.
    Narrow,
    /// Keep everything: the fastest.
    #[default]
    Always,
}

/// What a kernel says about weights that it would like kept.
#[derive(Clone, Copy, Debug)]
pub struct PackRequest {
    /// Their size once packed.
    pub bytes: usize,
    /// Whether they multiply only a vector or a few.
    pub narrow: bool,
}

/// The state of a context's weight cache, and counts since the context was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// Packed forms held now.
    pub entries: usize,
    /// Their total size.
    pub bytes: usize,
    /// The part of `bytes` that prepared steps are using, which cannot be evicted or cleared.
    pub pinned_bytes: usize,
    /// Requests that found their weights already packed.
    pub hits: u64,
    /// Requests that packed their weights into the cache.
    pub misses: u64,
    /// Requests that the policy or the budget turned down.
    pub declined: u64,
    /// Entries dropped to stay within the budget.
    pub evictions: u64,
}

/// Packed weights, aligned to 64 bytes. They stay in the cache for as long as a clone of this is alive.
#[derive(Clone)]
pub struct PackedWeights(Arc<OnceLock<Result<Piece>>>);

impl Deref for PackedWeights {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        if let Some(Ok(piece)) = self.0.get() { piece } else { &[] }
    }
}

impl fmt::Debug for PackedWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PackedWeights({} bytes)", self.len())
    }
}

struct Entry {
    /// Tells the packed forms of one constant apart.
    form: Box<dyn Form>,
    bytes: usize,
    weights: PackedWeights,
    /// The number of the last request for it, which no other entry shares.
    last_used: u64,
}

impl Entry {
    fn is_pinned(&self) -> bool {
        Arc::strong_count(&self.weights.0) > 1
    }
}

pub(super) struct Cache {
    pub(super) policy: CachePolicy,
    pub(super) budget: Option<usize>,
    state: Mutex<State>,
    slabs: Mutex<Slabs>,
}

#[derive(Default)]
struct State {
    entries: HashMap<ConstantId, Vec<Entry>>,
    /// All but `entries` and `pinned_bytes`, which are counted when asked for.
    statistics: CacheStatistics,
}

impl Cache {
    pub(super) fn new(policy: CachePolicy, budget: Option<usize>) -> Arc<Self> {
        Arc::new(Self { policy, budget, state: Mutex::default(), slabs: Mutex::default() })
    }

    pub(super) fn get_or_pack(
        self: &Arc<Self>,
        key: WeightKey,
        request: PackRequest,
        pack: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<Option<PackedWeights>> {
        let WeightKey { constant, form } = key;
        let Some(weights) = self.pin(constant.id(), form, request) else { return Ok(None) };
        // Packing happens outside the cache's lock: only those who want these very weights wait for it.
        if weights.0.get().is_none() {
            constant.observe(Arc::<Self>::downgrade(self));
            weights.0.get_or_init(|| {
                // Under a budget, each eviction has to free its memory.
                let mut piece = match self.budget {
                    Some(_) => Piece::unshared(request.bytes)?,
                    None => lock(&self.slabs).take(request.bytes)?,
                };
                piece.prefault();
                pack(&mut piece).map(|()| piece)
            });
        }
        if let Some(Err(error)) = weights.0.get() {
            let error = error.clone();
            drop(weights);
            lock(&self.state).remove_unpinned(|entry| matches!(entry.weights.0.get(), Some(Err(_))));
            return Err(error);
        }
        Ok(Some(weights))
    }

    pub(super) fn has(&self, WeightKey { constant, form }: &WeightKey) -> bool {
        let state = lock(&self.state);
        state
            .entries
            .get(&constant.id())
            .is_some_and(|forms| forms.iter().any(|entry| Form::equals(&*entry.form, &**form)))
    }

    /// Finds the entry, or adds an empty one if the policy and the budget allow.
    fn pin(&self, constant: ConstantId, form: Box<dyn Form>, request: PackRequest) -> Option<PackedWeights> {
        let state = &mut *lock(&self.state);
        let now = state.statistics.hits + state.statistics.misses;
        let is_wanted = |entry: &&mut Entry| entry.bytes == request.bytes && Form::equals(&*entry.form, &*form);
        if let Some(entry) = state.entries.get_mut(&constant).and_then(|forms| forms.iter_mut().find(is_wanted)) {
            state.statistics.hits += 1;
            entry.last_used = now;
            return Some(entry.weights.clone());
        }
        let wanted = match self.policy {
            CachePolicy::Never => false,
            CachePolicy::Narrow => request.narrow,
            CachePolicy::Always => true,
        };
        let limit = self.budget.unwrap_or(usize::MAX).checked_sub(request.bytes);
        if !(wanted && limit.is_some_and(|limit| state.shrink_to(limit))) {
            state.statistics.declined += 1;
            return None;
        }
        state.statistics.misses += 1;
        state.statistics.bytes += request.bytes;
        let weights = PackedWeights(Arc::default());
        let entry = Entry { form, bytes: request.bytes, weights: weights.clone(), last_used: now };
        state.entries.entry(constant).or_insert_with(|| Vec::with_capacity(1)).push(entry);
        Some(weights)
    }

    pub(super) fn finish_packing(&self) {
        lock(&self.slabs).finish();
    }

    pub(super) fn statistics(&self) -> CacheStatistics {
        let state = lock(&self.state);
        let pinned_bytes = state.iter().filter(|entry| entry.is_pinned()).map(|entry| entry.bytes).sum();
        CacheStatistics { entries: state.iter().count(), pinned_bytes, ..state.statistics }
    }

    pub(super) fn clear(&self) {
        lock(&self.state).remove_unpinned(|_| true);
    }
}

impl ConstantObserver for Cache {
    fn constant_dropped(&self, constant: ConstantId) {
        let mut state = lock(&self.state);
        let forms = state.entries.remove(&constant).unwrap_or_default();
        state.statistics.bytes -= forms.iter().map(|entry| entry.bytes).sum::<usize>();
    }
}

impl State {
    fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().flatten()
    }

    /// Evicts the least recently used entries until at most `limit` bytes remain. If pinned entries make that
    /// impossible, evicts nothing and says so.
    fn shrink_to(&mut self, limit: usize) -> bool {
        let mut excess = self.statistics.bytes.saturating_sub(limit);
        if excess == 0 {
            return true;
        }
        let unpinned = self.iter().filter(|entry| !entry.is_pinned());
        let mut by_age: Vec<_> = unpinned.map(|entry| (entry.last_used, entry.bytes)).collect();
        by_age.sort_unstable();
        for (newest, bytes) in by_age {
            excess = excess.saturating_sub(bytes);
            if excess == 0 {
                self.statistics.evictions += self.remove_unpinned(|entry| entry.last_used <= newest);
                return true;
            }
        }
        false
    }

    /// Removes the unpinned entries that `chosen` picks, and counts them.
    fn remove_unpinned(&mut self, chosen: impl Fn(&Entry) -> bool) -> u64 {
        let mut removed = 0;
        for forms in self.entries.values_mut() {
            for entry in forms.extract_if(.., |entry| !entry.is_pinned() && chosen(entry)) {
                self.statistics.bytes -= entry.bytes;
                removed += 1;
            }
        }
        removed
    }
}
