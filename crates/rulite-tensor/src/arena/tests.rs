use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

#[derive(Debug, Default)]
struct Program {
    tensors: Vec<TensorRequest>,
    steps: Vec<Step>,
}

#[derive(Debug)]
struct Step {
    inputs: Vec<Option<usize>>,
    outputs: Vec<usize>,
    sharing: Vec<(usize, Sharing)>,
    scratch_bytes: usize,
}

impl Program {
    fn tensor(&mut self, bytes: usize, role: Role) -> usize {
        self.tensors.push(TensorRequest { bytes, alignment: 4, role });
        self.tensors.len() - 1
    }

    fn apply(&mut self, inputs: &[usize], bytes: usize, sharing: Option<Sharing>) -> usize {
        let output = self.tensor(bytes, Role::Temporary);
        let (inputs, sharing) = (inputs.iter().copied().map(Some).collect(), Vec::from_iter(sharing.map(|s| (0, s))));
        self.steps.push(Step { inputs, outputs: vec![output], sharing, scratch_bytes: 0 });
        output
    }

    fn plan(&self) -> Result<Plan> {
        let steps = self.steps.iter().map(|Step { inputs, outputs, sharing, scratch_bytes }| StepRequest {
            inputs,
            outputs,
            sharing,
            scratch_bytes: *scratch_bytes,
        });
        plan(&self.tensors, &Vec::from_iter(steps))
    }
}

const WHOLE: Option<Sharing> = Some(Sharing::View { input: 0, offset: 0 });
const IN_PLACE: Option<Sharing> = Some(Sharing::InPlace(0));

#[test]
fn a_chain_of_views_and_updates_needs_one_block() {
    let mut program = Program::default();
    let mut tensor = program.tensor(256, Role::Borrowed);
    for sharing in [WHOLE, IN_PLACE, WHOLE, IN_PLACE, WHOLE] {
        tensor = program.apply(&[tensor], 256, sharing);
    }
    program.tensors[tensor].role = Role::Kept;
    let plan = program.plan().unwrap();

    assert_eq!(plan.tensors[1], Some(Placement::Within(0, 0..256)));
    assert!(plan.steps[1].in_place.is_empty(), "the input is not overwritten through its view");
    assert_eq!((plan.bytes, &plan.steps[3].in_place[..]), (256, &[(0, 0)][..]));
}

#[test]
fn a_small_view_does_not_keep_a_large_block_alive() {
    let mut program = Program::default();
    let large = program.apply(&[], 4096, None);
    let small = program.apply(&[large], 64, WHOLE);
    program.apply(&[small], 4096, None);
    assert_eq!(program.plan().unwrap().bytes, 4096 + 64);
}

#[test]
fn parts_are_written_straight_into_their_whole() {
    for (why, lens, repeats, is_elided) in [
        ("two tensors", [128, 64], false, true),
        ("a first part that is small", [4, 256], false, false),
        ("a second part that would be misaligned", [130, 64], false, false),
        ("one tensor twice", [64, 64], true, false),
    ] {
        let mut program = Program::default();
        let [first, second] = lens.map(|bytes| program.apply(&[], bytes, None));
        program.apply(&[first, if repeats { first } else { second }], lens[0] + lens[1], Some(Sharing::Joined));
        let plan = program.plan().unwrap();
        assert_eq!(plan.steps[2].elided, is_elided, "{why}");
        assert_eq!(plan.bytes == lens[0] + lens[1], is_elided, "{why}");
    }
}

#[test]
fn sizes_that_overflow_are_refused() {
    let mut program = Program::default();
    (0..3).for_each(|_| _ = program.apply(&[], usize::MAX / 2, None));
    assert!(matches!(program.plan(), Err(Error::OutOfMemory { .. })));
}

/// Quadratic time would make this take hours.
#[test]
fn a_hundred_thousand_steps_are_planned_tightly() {
    for all_alive in [false, true] {
        let mut program = Program::default();
        let mut tensors = vec![program.apply(&[], 64, None)];
        for step in 0..100_000 {
            tensors.push(program.apply(&tensors[step..], 64 << (step % 3), None));
        }
        if all_alive {
            program.apply(&tensors, 64, None);
        }
        let plan = program.plan().unwrap();
        assert!(plan.bytes <= plan.lower_bound_bytes * 7 / 6, "{} for {}", plan.bytes, plan.lower_bound_bytes);
    }
}

fn programs() -> impl Strategy<Value = Program> {
    let role =
        prop::sample::select(vec![Role::Temporary, Role::Temporary, Role::Temporary, Role::Kept, Role::Elsewhere]);
    let sharing = prop_oneof![
        Just(Sharing::Joined),
        (0..2usize).prop_map(Sharing::InPlace),
        (0..2usize, prop::sample::select(vec![0, 0, 2, 64]))
            .prop_map(|(input, offset)| Sharing::View { input, offset }),
    ];
    let output =
        (prop::sample::select(vec![0, 64, 64, 128, 128, 128, 200, 256]), role, prop::option::weighted(0.8, sharing));
    let step = (prop::collection::vec(any::<Index>(), 1..3), prop::collection::vec(output, 1..3), 0..100usize);
    prop::collection::vec(step, 1..20).prop_map(|steps| {
        let mut program = Program::default();
        program.tensor(128, Role::Borrowed);
        for (inputs, outputs, scratch_bytes) in steps {
            let count = program.tensors.len();
            let inputs = inputs.iter().map(|back| Some(count - 1 - back.index(count.min(5)))).collect();
            let sharing = outputs.iter().enumerate().filter_map(|(at, output)| Some((at, output.2?))).collect();
            let outputs = outputs.iter().map(|&(bytes, role, _)| program.tensor(bytes, role)).collect();
            program.steps.push(Step { inputs, outputs, sharing, scratch_bytes });
        }
        program
    })
}

proptest! {
    /// Runs the plan with a name for each byte in place of a value.
    #[test]
    fn every_read_finds_what_was_written(program in programs()) {
        let plan = program.plan().unwrap();
        let named = |tensor: usize| Vec::from_iter((0..program.tensors[tensor].bytes).map(|byte| Some((tensor, byte))));
        let mut expected = Vec::from_iter((0..program.tensors.len()).map(named));
        let mut arena = vec![None; plan.bytes];
        let intact = |tensor: usize, arena: &[_], expected: &[Vec<_>]| match plan.tensors[tensor].clone() {
            Some(Placement::Arena(range)) => range.start % 4 == 0 && arena[range] == expected[tensor],
            Some(Placement::Within(root, range)) => range.start % 4 == 0 && expected[root][range] == expected[tensor],
            None => matches!(program.tensors[tensor].role, Role::Borrowed | Role::Elsewhere),
        };

        for (step, layout) in program.steps.iter().zip(&plan.steps) {
            prop_assert!(step.inputs.iter().flatten().all(|&input| intact(input, &arena, &expected)));
            if layout.elided {
                for &(position, sharing) in &step.sharing {
                    let output = step.outputs[position];
                    if let (Sharing::View { input, offset }, len @ 1..) = (sharing, expected[output].len()) {
                        expected[output] = expected[step.inputs[input].unwrap()][offset..][..len].to_vec();
                    } else if sharing == Sharing::Joined && !expected[output].is_empty() {
                        expected[output] = step.inputs.iter().flatten().flat_map(|&it| expected[it].clone()).collect();
                    }
                }
                continue;
            }
            prop_assert_eq!(layout.scratch.len(), step.scratch_bytes);
            for &(input, output) in &layout.in_place {
                prop_assert_eq!(&plan.tensors[step.inputs[input].unwrap()], &plan.tensors[step.outputs[output]]);
            }
            for &output in &step.outputs {
                match plan.tensors[output].clone() {
                    Some(Placement::Arena(range)) => arena[range].copy_from_slice(&expected[output]),
                    other => prop_assert_eq!(other, None, "only the arena is written"),
                }
            }
            arena[layout.scratch.clone()].fill(None);
            let separate = |&(at, _): &(usize, _)| layout.in_place.iter().all(|&(input, _)| input != at);
            let inputs = step.inputs.iter().flatten().enumerate().filter(separate).map(|(_, input)| input);
            prop_assert!(inputs.chain(&step.outputs).all(|&tensor| intact(tensor, &arena, &expected)));
        }
        for (index, _) in program.tensors.iter().enumerate().filter(|(_, tensor)| tensor.role == Role::Kept) {
            prop_assert!(matches!(plan.tensors[index], Some(Placement::Arena(_))) && intact(index, &arena, &expected));
        }
        prop_assert!(plan.bytes >= plan.lower_bound_bytes);
    }
}
