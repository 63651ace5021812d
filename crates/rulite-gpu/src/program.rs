//! A subset as a list of shaders, and the fusing of elementwise ones into those before them.

use std::collections::HashMap;

use crate::shaders::{Launch, Shader, Stage};
use crate::view::View;

/// Longer epilogues would save little, and each distinct one is a shader to compile.
const MOST_STAGES: usize = 12;

/// Dense float32 elements on the device. It has no shape, so a reshaped tensor is the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Value(usize);

/// A constant tensor, in the order in which shaders want its elements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Arrangement {
    pub(crate) tensor: usize,
    pub(crate) view: View,
}

#[derive(Default)]
pub(crate) struct Program {
    /// The elements of each value.
    lens: Vec<usize>,
    weights: HashMap<Value, Arrangement>,
    pub(crate) steps: Vec<Step>,
    /// In the subset's order; `None` where the elements are not read.
    pub(crate) inputs: Vec<Option<Value>>,
    pub(crate) outputs: Vec<Value>,
}

pub(crate) struct Step {
    shader: Shader,
    /// What happens to each result on its way to the output.
    epilogue: Vec<Stage>,
    pub(crate) output: Value,
    /// False if other steps write the rest of the output.
    is_whole: bool,
}

impl Step {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = Value> {
        self.shader.inputs().chain(self.epilogue.iter().filter_map(Stage::input))
    }

    pub(crate) fn launch(&self) -> Launch {
        self.shader.clone().finish(&self.epilogue, self.output)
    }

    fn has_room_for(&self, stages: &[Stage], most_bindings: usize) -> bool {
        let operands = self.epilogue.iter().chain(stages).filter_map(Stage::input).count();
        self.is_whole
            && self.epilogue.len() + stages.len() <= MOST_STAGES
            && self.shader.binding_count() + operands < most_bindings
    }
}

impl Program {
    pub(crate) fn value(&mut self, len: usize) -> Value {
        self.lens.push(len);
        Value(self.lens.len() - 1)
    }

    pub(crate) fn weight(&mut self, arrangement: Arrangement) -> Value {
        let value = self.value(arrangement.view.len());
        self.weights.insert(value, arrangement);
        value
    }

    /// Adds a step whose shader makes all `len` elements of a new value.
    pub(crate) fn compute(&mut self, shader: Shader, epilogue: Vec<Stage>, len: usize) -> Value {
        let output = self.value(len);
        self.steps.push(Step { shader, epilogue, output, is_whole: true });
        output
    }

    /// Adds a step whose shader writes some of `output`.
    pub(crate) fn compute_part(&mut self, shader: Shader, output: Value) {
        self.steps.push(Step { shader, epilogue: Vec::new(), output, is_whole: false });
    }

    pub(crate) fn len(&self, value: Value) -> usize {
        self.lens[value.0]
    }

    pub(crate) fn bytes(&self, value: Value) -> u64 {
        (self.len(value) as u64).saturating_mul(size_of::<f32>() as u64)
    }

    /// Where a value comes from, if it is a weight.
    pub(crate) fn arrangement(&self, value: Value) -> Option<&Arrangement> {
        self.weights.get(&value)
    }

    /// Each value as often as it is read, by a step or as an output.
    pub(crate) fn read_values(&self) -> impl Iterator<Item = Value> {
        self.steps.iter().flat_map(Step::inputs).chain(self.outputs.iter().copied())
    }

    /// Wherever a step takes a value element by element, and nothing else reads that value, gives its epilogue to the
    /// step that makes the value. That step moves down to its place, where the epilogue's operands are ready.
    pub(crate) fn fuse(&mut self, most_bindings: usize) {
        let mut readers = vec![0usize; self.lens.len()];
        self.read_values().for_each(|value| readers[value.0] += 1);
        let (mut fused, mut makers) = (Vec::<Option<Step>>::new(), HashMap::<Value, usize>::new());
        for mut step in std::mem::take(&mut self.steps) {
            let is_private = |&input: &Value| readers[input.0] == 1 && self.len(input) == self.len(step.output);
            let maker = step.shader.copied().filter(is_private).and_then(|input| makers.get(&input));
            let has_room = |maker: &mut Step| maker.has_room_for(&step.epilogue, most_bindings);
            if let Some(mut maker) = maker.and_then(|&place| fused[place].take_if(has_room)) {
                maker.epilogue.append(&mut step.epilogue);
                step = Step { output: step.output, ..maker };
            }
            makers.insert(step.output, fused.len());
            fused.push(Some(step));
        }
        self.steps = fused.into_iter().flatten().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shaders::{self, Operand};

    fn add(program: &mut Program, a: Value, b: Value) -> Value {
        let whole = View::dense(&[8]);
        program.compute(shaders::copy(a, &whole), vec![Stage::binary("a + b", Operand::Value(b, whole))], 8)
    }

    /// The stages of each step of five additions in a row.
    fn stages(most_bindings: usize, also_returned: Option<usize>) -> Vec<usize> {
        let mut program = Program::default();
        let mut sums = vec![program.value(8)];
        for index in 0..5 {
            let operand = program.value(8);
            sums.push(add(&mut program, sums[index], operand));
        }
        program.outputs.extend(also_returned.into_iter().chain([5]).map(|index| sums[index]));
        program.fuse(most_bindings);
        program.steps.iter().map(|step| step.epilogue.len()).collect()
    }

    #[test]
    fn a_chain_fuses_as_far_as_bindings_and_other_readers_allow() {
        assert_eq!(stages(8, None), [5]);
        assert_eq!(stages(4, None), [2, 2, 1]);
        assert_eq!(stages(8, Some(3)), [3, 2]);
    }
}
