use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;

use proptest::prelude::*;
use rayon::prelude::*;
use rulite_tensor::Constant;
use rulite_tensor::internal::Buffer;

use super::*;

/// A context with this many threads, however few cores the machine has.
fn context_of(threads: usize) -> CpuContext {
    let context = CpuContext::default();
    context.pool().resize(threads - 1);
    context
}

/// Adds each element's index to it, so that a chunk run twice, never or in the wrong place shows.
fn assert_covers(cpu: &Cpu, len: usize, chunk_len: usize) {
    let mut out = vec![1; len];
    cpu.for_each_chunk(&mut out, chunk_len, |start, chunk| chunk.iter_mut().zip(start..).for_each(|(x, i)| *x += i));
    assert!(out.into_iter().eq(1..=len));
}

/// Runs a step that ends only if all of the threads take part, and returns their names.
fn meet(cpu: &Cpu) -> HashSet<Option<String>> {
    let (barrier, names) = (Barrier::new(cpu.threads()), Mutex::new(HashSet::new()));
    cpu.run_tasks(cpu.threads(), &mut [], &|_, _| {
        barrier.wait();
        lock(&names).insert(thread::current().name().map(String::from));
    });
    names.into_inner().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn every_chunk_runs_once(threads in 1..5usize, len in 0..500usize, chunk_len in 0..40usize) {
        assert_covers(&context_of(threads).cpu(threads), len, chunk_len);
    }

    #[test]
    fn chunks_are_whole_granules_and_few(
        threads in 1..9usize, len in 0..1_000_000usize, granule in 1..100usize, cycles in 0..50usize,
    ) {
        let chunk_len = context_of(threads).cpu(threads).chunk_len(len, granule, cycles);
        prop_assert!(chunk_len > 0 && chunk_len.is_multiple_of(granule));
        let chunks = len.div_ceil(chunk_len);
        prop_assert!(chunks <= 4 * threads && (threads > 1 || chunks <= 1));
    }
}

#[test]
fn only_large_work_is_shared() {
    let cpu = context_of(2).cpu(2);
    assert_eq!(cpu.chunk_len(1000, 8, 1), 1000);
    assert_eq!(cpu.chunk_len(1 << 20, 8, 1), 1 << 17);
}

#[test]
fn threads_obey_the_limit_the_count_and_the_cores() {
    let cores = thread::available_parallelism().unwrap().get();
    let context = CpuContext::builder().threads(cores + 3).build().unwrap();
    assert_eq!((context.threads(), context.cpu(usize::MAX).threads()), (cores + 3, cores));
    assert_eq!((context.cpu(1).threads(), context.cpu(0).threads()), (1, 1));
    context.set_threads(1).unwrap();
    assert_eq!(context.cpu(8).threads(), 1);
    assert!(context.set_threads(0).is_err());
}

#[test]
fn workers_start_only_for_shared_work() {
    let context = context_of(3);
    assert_covers(&context.cpu(1), 100, 10);
    assert_covers(&context.cpu(3), 100, 100);
    assert_eq!(context.workers(), 0);
    assert_eq!(meet(&context.cpu(3)).len(), 3);
    assert_eq!(context.workers(), 2);
}

#[test]
fn held_helpers_wake_for_the_next_step_and_released_ones_serve_others() {
    let context = context_of(3);
    let cpu = context.cpu(3);
    let hold = cpu.hold_threads();
    meet(&cpu);
    thread::sleep(std::time::Duration::from_millis(5));
    assert_eq!(meet(&cpu).len(), 3);

    // The first user holds both workers, so the second finishes alone.
    let other = context.cpu(3);
    assert_covers(&other, 100, 3);
    let _hold = other.hold_threads();
    drop(hold);
    assert_eq!(meet(&other).len(), 3);
}

#[test]
fn threads_have_aligned_scratch_to_themselves() {
    let cpu = context_of(3).cpu(3);
    let mut scratch = Buffer::zeroed(cpu.scratch_len(100)).unwrap();
    let barrier = Barrier::new(3);
    cpu.run_tasks(3, &mut scratch, &|index, share| {
        assert_eq!((share.len(), share.as_ptr().addr() % 64), (128, 0));
        share.fill(index as u8);
        barrier.wait();
        assert!(share.iter().all(|&byte| byte == index as u8));
    });
}

#[test]
fn a_helpers_panic_reaches_the_caller_and_the_team_works_on() {
    let cpu = context_of(2).cpu(2);
    let (caller, barrier) = (thread::current().id(), Barrier::new(2));
    let task = |_, _: &mut [u8]| {
        barrier.wait();
        assert!(thread::current().id() == caller, "on a helper");
    };
    let payload = panic::catch_unwind(AssertUnwindSafe(|| cpu.run_tasks(2, &mut [], &task))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"on a helper"));
    assert_covers(&cpu, 100, 7);
}

#[test]
fn nested_and_simultaneous_calls_finish_even_inside_the_users_pool() {
    let context = context_of(4);
    let common = context.cpu(4);
    (0..16).into_par_iter().for_each(|user| {
        let cpu = context.cpu(user % 4 + 1);
        let _hold = cpu.hold_threads();
        for _ in 0..20 {
            assert_covers(&common, 64, 4);
            cpu.run_tasks(3, &mut [], &|_, _| assert_covers(&cpu, 16, 4));
        }
    });
    assert_eq!(context.workers(), 3);
}

fn constant() -> Constant {
    Constant::from(Buffer::zeroed(4).unwrap())
}

fn pack(cpu: &Cpu, constant: &Constant, layout: u8, bytes: usize) -> Option<PackedWeights> {
    let request = PackRequest { bytes, narrow: false };
    cpu.packed(WeightKey::new(constant, layout), request, |out| {
        out.fill(layout);
        Ok(())
    })
    .unwrap()
}

#[test]
fn weights_are_packed_once_for_each_key() {
    let (cpu, a, b) = (Cpu::default(), constant(), constant());
    for (why, key, packs) in [
        ("the first request", WeightKey::new(&a, 1u8), true),
        ("the same again", WeightKey::new(&a, 1u8), false),
        ("a clone of the constant", WeightKey::new(&a.clone(), 1u8), false),
        ("another constant with equal bytes", WeightKey::new(&b, 1u8), true),
        ("another layout", WeightKey::new(&a, 2u8), true),
        ("another kernel's layout with equal bytes", WeightKey::new(&a, 1i8), true),
        ("a scale", WeightKey::new(&a, (1u8, 0.5f32)), true),
        ("another scale", WeightKey::new(&a, (1u8, 0.25f32)), true),
    ] {
        let mut packed = false;
        let weights = cpu.packed(key, PackRequest { bytes: 8, narrow: false }, |out| {
            packed = *out == [0; 8];
            Ok(())
        });
        assert_eq!((packed, weights.unwrap().unwrap().as_ptr().addr() % 64), (packs, 0), "{why}");
    }
}

#[test]
fn the_policy_chooses_what_is_kept() {
    use CachePolicy::*;
    for (policy, narrow, kept) in
        [(Never, true, false), (Narrow, true, true), (Narrow, false, false), (Always, false, true)]
    {
        let cpu = CpuContext::builder().cache_policy(policy).build().unwrap().cpu(1);
        let weights = cpu.packed(WeightKey::new(&constant(), ()), PackRequest { bytes: 8, narrow }, |_| Ok(()));
        assert_eq!(weights.unwrap().is_some(), kept, "{policy:?}, narrow: {narrow}");
    }
}

#[test]
fn the_budget_evicts_the_least_recently_used_unpinned_entry() {
    let context = CpuContext::builder().cache_budget(300).build().unwrap();
    let (cpu, a) = (context.cpu(1), constant());
    let pinned = pack(&cpu, &a, 0, 100).unwrap();
    for layout in [1, 2, 1, 3] {
        pack(&cpu, &a, layout, 100).unwrap();
    }
    assert!(pack(&cpu, &a, 4, 201).is_none(), "fits only without the pinned entry");
    assert_eq!(*pack(&cpu, &a, 1, 100).unwrap(), [1; 100]);
    let expected =
        CacheStatistics { entries: 3, bytes: 300, pinned_bytes: 100, hits: 2, misses: 4, declined: 1, evictions: 1 };
    assert_eq!(context.cache_statistics(), expected);

    context.clear_cache();
    assert_eq!((context.cache_statistics().bytes, &*pinned), (100, &[0; 100][..]));
}

#[test]
fn entries_die_with_their_constant() {
    let (cpu, a, b) = (Cpu::default(), constant(), constant());
    pack(&cpu, &a, 0, 100);
    pack(&cpu, &a, 1, 100);
    pack(&cpu, &b, 0, 10);
    let last_user = a.clone();
    drop(a);
    assert_eq!(cpu.context().cache_statistics().bytes, 210);
    drop(last_user);
    assert_eq!(cpu.context().cache_statistics().bytes, 10);
}

#[test]
fn packing_blocks_no_other_key_and_a_failed_allocation_leaves_nothing() {
    let (cpu, a) = (Cpu::default(), constant());
    let request = PackRequest { bytes: 8, narrow: false };
    cpu.packed(WeightKey::new(&a, 0u8), request, |_| {
        drop(pack(&cpu, &a, 1, 8));
        Ok(())
    })
    .unwrap();
    let too_large = PackRequest { bytes: usize::MAX / 2, narrow: false };
    assert!(cpu.packed(WeightKey::new(&a, 2u8), too_large, |_| Ok(())).is_err());
    assert_eq!(cpu.context().cache_statistics().bytes, 16);
}
