//! Shares buffers among values whose lives do not overlap.
//!
//! They cannot be ranges of one arena, as on the CPU: wgpu lets no shader read a buffer that it also writes.

use std::collections::{BTreeSet, HashMap};

use crate::program::{Program, Value};

#[derive(Default)]
pub(crate) struct Assignment {
    /// The bytes of each buffer.
    pub(crate) sizes: Vec<u64>,
    /// The buffer of each value that is not a weight.
    pub(crate) buffers: HashMap<Value, usize>,
    /// The size and number of each buffer that is not in use.
    free: BTreeSet<(u64, usize)>,
}

pub(crate) fn assign(program: &Program) -> Assignment {
    let mut last_use = HashMap::new();
    for (time, step) in program.steps.iter().enumerate() {
        last_use.extend(step.inputs().chain([step.output]).map(|value| (value, time)));
    }
    last_use.extend(program.outputs.iter().map(|&output| (output, usize::MAX)));

    let mut assignment = Assignment::default();
    program.inputs.iter().flatten().for_each(|&input| assignment.place(input, program.bytes(input)));
    for (time, step) in program.steps.iter().enumerate() {
        assignment.place(step.output, program.bytes(step.output));
        for value in step.inputs().chain([step.output]).filter(|value| last_use[value] == time) {
            assignment.release(value);
        }
    }
    assignment
}

impl Assignment {
    /// Takes the smallest free buffer that fits, or else enlarges the largest.
    fn place(&mut self, value: Value, bytes: u64) {
        if self.buffers.contains_key(&value) {
            return;
        }
        let best = self.free.range((bytes, 0)..).next().or(self.free.last()).copied();
        let (size, buffer) = best.unwrap_or((0, self.sizes.len()));
        self.free.remove(&(size, buffer));
        self.sizes.resize(self.sizes.len().max(buffer + 1), 0);
        self.sizes[buffer] = size.max(bytes);
        self.buffers.insert(value, buffer);
    }

    fn release(&mut self, value: Value) {
        self.free.extend(self.buffers.get(&value).map(|&buffer| (self.sizes[buffer], buffer)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shaders;
    use crate::view::View;

    /// Each step repeats its input's first element this often.
    fn chain(lens: &[usize]) -> (Program, Vec<Value>) {
        let mut program = Program::default();
        let mut values = vec![program.value(1)];
        program.inputs.push(Some(values[0]));
        for &len in lens {
            let shader = shaders::copy(values[values.len() - 1], &View::broadcast(&[1], &[len]).unwrap());
            values.push(program.compute(shader, Vec::new(), len));
        }
        (program, values)
    }

    #[test]
    fn a_chain_takes_turns_between_two_buffers() {
        let (mut program, values) = chain(&[10, 50, 20, 5, 30]);
        program.outputs.push(values[5]);
        assert_eq!(assign(&program).sizes, [4 * 50, 4 * 30]);
    }

    #[test]
    fn an_output_keeps_its_buffer_to_the_end() {
        let (mut program, values) = chain(&[10, 10, 10, 10]);
        program.outputs.extend([values[1], values[4]]);
        let Assignment { sizes, buffers, .. } = assign(&program);
        assert_eq!(sizes.len(), 3);
        assert!(values[2..].iter().all(|later| buffers[later] != buffers[&values[1]]));
    }
}
