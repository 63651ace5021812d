use proptest::prelude::*;

use super::*;
use crate::CpuContext;

const UNTOUCHED: u8 = 0xEE;

/// A copy in elements, as [`StridedCopy::new`] takes it.
#[derive(Clone, Debug)]
struct Case {
    size: usize,
    from: usize,
    to: usize,
    axes: Vec<CopyAxis>,
}

impl Case {
    fn plan(&self) -> StridedCopy {
        StridedCopy::new(self.size, self.from, self.to, &self.axes).unwrap()
    }

    fn run_plainly(&self, source: &[u8], target: &mut [u8]) {
        let mut places = vec![(self.from as isize, self.to)];
        for axis in &self.axes {
            let steps = |(from, to)| (0..axis.len).map(move |i| (from + axis.from * i as isize, to + axis.to * i));
            places = places.into_iter().flat_map(steps).collect();
        }
        for (from, to) in places {
            target[to * self.size..][..self.size].copy_from_slice(&source[from as usize * self.size..][..self.size]);
        }
    }
}

fn axis(len: usize, from: isize, to: usize) -> CopyAxis {
    CopyAxis { len, from, to }
}

/// Runs the cases together, on slices that are no longer than they must be, and compares with a plain loop.
fn check(cpus: &[Cpu], cases: &[Case]) {
    let plans: Vec<_> = cases.iter().map(Case::plan).collect();
    let (source_len, target_len) =
        plans.iter().fold((0, 0), |(a, b), plan| (plan.needed.0.max(a), plan.needed.1.max(b)));
    let source: Vec<u8> = (0..source_len).map(|i| (i % 233) as u8).collect();
    let mut expected = vec![UNTOUCHED; target_len + 64];
    cases.iter().for_each(|case| case.run_plainly(&source, &mut expected));

    let copies: Vec<_> = plans.iter().map(|plan| (plan, &source[..])).collect();
    for cpu in cpus {
        let mut target = vec![UNTOUCHED; target_len + 64];
        StridedCopy::run_all(cpu, &copies, &mut target[..target_len]).unwrap();
        assert!(target == expected, "{cpu:?} {cases:?}");
    }
}

#[test]
fn cold_copies_cover_ragged_ends() {
    let source = Vec::from_iter((0..700_001).map(|i| (i % 233) as u8));
    for (threads, skipped, len) in [(1, 0, 0), (1, 3, 100), (1, 1, 700_000), (2, 7, 699_990)] {
        let (cpu, mut target) =
            (CpuContext::builder().threads(threads).build().unwrap().cpu(threads), vec![0; skipped + len]);
        copy_cold(&cpu, &source, &mut target[skipped..]);
        assert!(target[skipped..] == source[..len], "{len} bytes on {threads} threads");
    }
}

fn every_isa() -> Vec<Cpu> {
    Isa::available().map(Cpu::with_isa).collect()
}

/// Up to three axes, in one order in the source and in another in the target, with gaps, repeats and reversals.
fn cases() -> impl Strategy<Value = Case> {
    let len = prop_oneof![1..5usize, 1..36usize];
    let step = prop::sample::select(vec![1isize, 1, 1, 1, 0, -1, 2]);
    let gap = prop::sample::select(vec![0usize, 0, 1]);
    let size = prop::sample::select(vec![1, 2, 4, 8, 16]);
    (size, prop::collection::vec((len, step, gap), 3), Just([0, 1, 2]).prop_shuffle()).prop_map(
        |(size, dims, order)| {
            let mut case = Case { size, from: 1, to: 1, axes: vec![CopyAxis::UNIT; 3] };
            let (mut from, mut to) = (1, 1);
            for (index, source_index) in order.into_iter().enumerate() {
                let (len, _, gap) = dims[index];
                (case.axes[index].len, case.axes[index].to) = (len, to);
                to *= len + gap;

                let (len, step, _) = dims[source_index];
                case.axes[source_index].from = step * from as isize;
                case.from += if step < 0 { (len - 1) * from } else { 0 };
                from *= len * step.unsigned_abs().max(1);
            }
            case
        },
    )
}

proptest! {
    #[test]
    fn any_copy_equals_a_plain_loop(case in cases()) {
        check(&every_isa(), &[case]);
    }
}

#[test]
fn runs_of_every_length_are_copied_and_filled() {
    let cpus = every_isa();
    for len in (0..70).chain([1023, 1024]) {
        for (size, from) in [(1, 1), (1, 0), (2, 0), (4, 0), (8, 0)] {
            check(&cpus, &[Case { size, from: 0, to: 0, axes: vec![axis(3, 1100, len + 1), axis(len, from, 1)] }]);
        }
    }
}

#[test]
fn planes_of_every_proportion_are_transposed() {
    let (cpus, lens) = (every_isa(), [2, 3, 4, 7, 16, 17, 131]);
    for size in [1, 2, 4] {
        for (rows, columns) in lens.into_iter().flat_map(|rows| lens.map(|columns| (rows, columns))) {
            let axes = vec![axis(rows, 1, columns), axis(columns, rows as isize, 1)];
            check(&cpus, &[Case { size, from: 0, to: 0, axes }]);
        }
    }
}

#[test]
fn large_copies_are_shared_among_threads() {
    let cpus = [Cpu::default(), CpuContext::builder().threads(3).build().unwrap().cpu(3)];
    let case = |to, axes: &[CopyAxis]| Case { size: 4, from: 0, to, axes: axes.to_vec() };
    for cases in [
        vec![case(0, &[axis(100_003, 1, 1)])],
        vec![case(0, &[axis(100_003, 0, 1)])],
        vec![case(0, &[axis(3, 1, 40_001), axis(40_001, 3, 1)])],
        vec![case(0, &[axis(331, 1, 317), axis(317, 331, 1)])],
        // Channels, and their padding.
        vec![case(0, &[axis(15_001, 5, 7), axis(5, 1, 1)]), case(5, &[axis(15_001, 0, 7), axis(2, 0, 1)])],
    ] {
        check(&cpus, &cases);
    }
}

#[test]
fn unsound_copies_are_refused() {
    for (why, axes) in [
        ("it reads before the source", vec![axis(2, -1, 1)]),
        ("it writes one place twice", vec![axis(2, 1, 0)]),
        ("its rows overlap", vec![axis(2, 3, 2), axis(3, 1, 1)]),
        ("its addresses wrap around", vec![axis(usize::MAX, 0, 2)]),
    ] {
        assert!(StridedCopy::new(4, 0, 0, &axes).is_err(), "{why}");
    }
    let (copy, cpu) = (StridedCopy::new(4, 0, 0, &[axis(2, 2, 1)]).unwrap(), Cpu::default());
    let fits = |source, target| copy.run(&cpu, &vec![0; source], &mut vec![0; target]).is_ok();
    assert_eq!([fits(12, 8), fits(11, 8), fits(12, 7)], [true, false, false]);
}
