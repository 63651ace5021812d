//! One table of cases serves every element type and, once damaged, shows that nothing panics.

mod cases;
mod properties;
mod typed;

use rulite_graph::{Builtin, Options};
use rulite_tensor::internal::Sharing;
use rulite_tensor::{DType, Shape, Tensor, TensorInfo};

use crate::operator::NodePlan;
use crate::{Result, Standalone};

/// A packed type, a byte, a word, the widest type, and strings.
const TYPES: [DType; 5] = [DType::U4, DType::U8, DType::I32, DType::Complex128, DType::String];

/// An input or output, before its element type is chosen.
#[derive(Clone, Debug)]
enum Value {
    /// Elements of the type under test, each a hexadecimal digit.
    Data(Shape, Vec<u8>),
    Integers(Shape, Vec<i64>),
}

/// Spaces in `digits` are only for the reader.
fn data(shape: &[usize], digits: &str) -> Value {
    Value::Data(shape.into(), digits.chars().filter_map(|digit| digit.to_digit(16)).map(|digit| digit as u8).collect())
}

/// The elements 1, 2, 3 and so on.
fn counting(shape: &[usize]) -> Value {
    Value::Data(shape.into(), (1..16).cycle().take(shape.iter().product()).collect())
}

fn ints(shape: &[usize], values: &[i64]) -> Value {
    Value::Integers(shape.into(), values.into())
}

fn list(values: &[i64]) -> Value {
    ints(&[values.len()], values)
}

fn pairs(values: &[[i64; 2]]) -> Value {
    ints(&[values.len(), 2], values.as_flattened())
}

impl Value {
    fn tensor(&self, dtype: DType) -> Tensor {
        let (shape, digits) = match self {
            Self::Integers(shape, values) => return Tensor::from_slice(shape, values).unwrap(),
            Self::Data(shape, digits) => (shape, digits),
        };
        let bytes: Vec<u8> = match dtype.size() {
            Some(size) => digits.iter().flat_map(|&digit| vec![digit; size]).collect(),
            None if dtype == DType::U4 => {
                digits.chunks(2).map(|pair| pair[0] | pair.get(1).unwrap_or(&0) << 4).collect()
            }
            None => {
                let strings: Vec<_> = digits.iter().map(|&digit| "x".repeat(digit.into())).collect();
                return Tensor::from_strings(shape, &strings).unwrap();
            }
        };
        Tensor::from_bytes(TensorInfo::new(dtype, shape), &bytes).unwrap()
    }
}

#[derive(Clone, Debug)]
struct Case {
    why: &'static str,
    op: Builtin,
    options: Options,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

impl Case {
    fn new(why: &'static str, op: Builtin, inputs: &[Value], outputs: &[Value]) -> Self {
        Self { why, op, options: Options::None, inputs: inputs.into(), outputs: outputs.into() }
    }

    fn with(self, options: impl Into<Options>) -> Self {
        Self { options: options.into(), ..self }
    }

    fn run(&self, dtype: DType, add_input: fn(Standalone, Tensor) -> Standalone) -> Result<Vec<Tensor>> {
        let node = Standalone::new(self.op, self.options.clone())?;
        let node = self.inputs.iter().map(|input| input.tensor(dtype)).fold(node, add_input);
        self.outputs.iter().map(|output| output.tensor(dtype).dtype()).fold(node, Standalone::output).run()
    }

    fn check(&self) {
        for dtype in TYPES {
            let expected: Vec<_> = self.outputs.iter().map(|output| output.tensor(dtype)).collect();
            for add_input in [Standalone::input, Standalone::constant] {
                let outputs = self.run(dtype, add_input).unwrap_or_else(|error| panic!("{self:?}, {dtype}: {error}"));
                let bytes = |tensors: &[Tensor]| -> Vec<_> {
                    tensors.iter().map(|tensor| (tensor.shape().clone(), tensor.view().bytes().to_vec())).collect()
                };
                assert_eq!(bytes(&outputs), bytes(&expected), "{:?} on {dtype}: {}", self.op, self.why);
            }
        }
    }

    /// What the operator declares for int32 data that is not known yet, and constant integers.
    fn plan(&self) -> NodePlan {
        let add_input = |node: Standalone, input: &Value| match input {
            Value::Data(..) => node.variable(input.tensor(DType::I32)),
            Value::Integers(..) => node.constant(input.tensor(DType::I32)),
        };
        let node = self.inputs.iter().fold(Standalone::new(self.op, self.options.clone()).unwrap(), add_input);
        node.output(DType::I32).plan().unwrap()
    }
}

#[test]
fn elements_of_every_kind_go_where_they_should() {
    cases::all().iter().for_each(Case::check);
}

#[test]
fn memory_is_shared_only_where_the_bytes_agree() {
    let view = |offset| vec![(0, Sharing::View { input: 0, offset })];
    for (why, op, inputs, expected) in [
        ("a reshape", Builtin::Reshape, vec![list(&[6])], view(0)),
        ("a row", Builtin::Slice, vec![list(&[0, 1, 0]), list(&[1, 1, 3])], view(12)),
        ("a column has gaps", Builtin::Slice, vec![list(&[0, 0, 1]), list(&[1, 2, 1])], vec![]),
        ("moving an axis of size 1", Builtin::Transpose, vec![list(&[1, 0, 2])], view(0)),
        ("a real transposition", Builtin::Transpose, vec![list(&[0, 2, 1])], vec![]),
        ("padding by nothing", Builtin::Pad, vec![pairs(&[[0, 0]; 3])], view(0)),
        ("padding at the end", Builtin::Pad, vec![pairs(&[[0, 1], [0, 0], [0, 0]])], vec![]),
        (
            "an update",
            Builtin::DynamicUpdateSlice,
            vec![counting(&[1; 3]), list(&[0; 3])],
            vec![(0, Sharing::InPlace(0))],
        ),
    ] {
        let case = Case::new(why, op, &[vec![counting(&[1, 2, 3])], inputs].concat(), &[counting(&[])]);
        assert_eq!(case.plan().sharing, expected, "{why}");
    }
}

#[test]
fn a_slice_of_known_size_has_its_shape_before_its_start_is_known() {
    let case = Case::new("", Builtin::Slice, &[counting(&[5]), counting(&[1]), list(&[2])], &[counting(&[])]);
    assert_eq!(case.plan().outputs[0].shape, Some([2].into()));
}

#[test]
fn mistakes_are_named() {
    for (op, argument, message) in [
        (Builtin::Reshape, list(&[4, -1]), "the 6 elements of shape [2, 3] cannot take the shape [4, -1]"),
        (Builtin::Transpose, list(&[1, -1]), "the permutation names axis 1 twice"),
        (Builtin::Gather, list(&[2]), "index 2 is out of range for a dimension of size 2"),
        (Builtin::GatherNd, list(&[0, -1]), "index -1 is out of range for a dimension of size 3"),
        (Builtin::MirrorPad, pairs(&[[2, 0], [0, 0]]), "axis 0 is padded by 2, but has only 1 elements to mirror"),
        (Builtin::Pad, pairs(&[[0, 0]]), "the padding has shape [1, 2], but must have shape [2, 2]"),
    ] {
        let case = Case::new(message, op, &[counting(&[2, 3]), argument], &[counting(&[])]);
        assert_eq!(case.run(DType::U8, Standalone::input).unwrap_err().to_string(), message);
    }
}

#[test]
fn damaged_inputs_are_refused_or_every_element_is_written() {
    for case in cases::all() {
        for (index, input) in case.inputs.iter().enumerate() {
            let mut damaged = [&[][..], &[0], &[2, 0], &[0, 2], &[1, 1, 2], &[0, 1, 0, 4]].map(counting).to_vec();
            if let Value::Integers(shape, values) = input {
                damaged.extend([ints(&[], &[0]), list(&[]), pairs(&[]), list(&[1; 5])]);
                for at in 0..values.len() {
                    for value in [i64::MIN, -2, -1, 0, 1, 5, 1 << 40, i64::MAX] {
                        damaged.push(ints(shape, &[&values[..at], &[value], &values[at + 1..]].concat()));
                    }
                }
            }
            for input in damaged {
                let mut case = case.clone();
                case.inputs[index] = input;
                for dtype in [DType::U4, DType::String] {
                    case.run(dtype, Standalone::input).ok();
                }
                let outputs = case.run(DType::U8, Standalone::constant).unwrap_or_default();
                let mut bytes = outputs.iter().flat_map(|output| output.data::<u8>().unwrap_or_default());
                assert!(bytes.all(|&byte| byte < 16), "{case:?}");
            }
        }
    }
}
