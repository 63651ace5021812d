//! A glance at each output: its range, first values and likeliest classes.

use std::io::{self, Write};

use rulite::TensorView;
use serde_json::{Value, json};

use super::classes::{self, Class};
use crate::number::{self, Number};
use crate::terminal::{Table, escaped, listed, tensor_type};

pub(super) const SHOWN: usize = 6;

pub(super) fn write(
    out: &mut dyn Write,
    outputs: &[(String, TensorView<'_>)],
    classes: &[Vec<Class>],
) -> io::Result<()> {
    let mut table = Table::new(&["output", "type", ">min", ">max", ">mean", "values"]);
    for (name, tensor) in outputs {
        let [min, max, mean] = statistics(*tensor).map_or_else(Default::default, |all| all.map(|one| one.to_string()));
        let values = first_text(*tensor) + if tensor.shape().elements() > SHOWN { ", ..." } else { "" };
        table.row(&[name, &tensor_type(tensor.info()), &min, &max, &mean, &values]);
    }
    write!(out, "{table}")?;
    for ((name, _), classes) in outputs.iter().zip(classes).filter(|(_, classes)| !classes.is_empty()) {
        write!(out, "\nThe highest of {}:\n{}", escaped(name), classes::table(classes))?;
    }
    Ok(())
}

pub(super) fn json(outputs: &[(String, TensorView<'_>)], classes: &[Vec<Class>]) -> Value {
    let output = |((name, tensor), classes): (&(String, TensorView<'_>), &Vec<Class>)| {
        let [min, max, mean] = statistics(*tensor).map_or_else(Default::default, |all| all.map(number_json));
        let first = first_values(*tensor).into_iter().map(|value| match value {
            Element::Number(number) => number_json(number),
            Element::Text(text) => text.into(),
        });
        json!({
            "name": name, "type": tensor.dtype().name(), "shape": tensor.shape()[..],
            "min": min, "max": max, "mean": mean, "first_values": first.collect::<Value>(), "top": classes::json(classes),
        })
    };
    json!({ "outputs": Value::from_iter(outputs.iter().zip(classes).map(output)) })
}

enum Element {
    Number(Number),
    Text(String),
}

pub(super) fn first_text(tensor: TensorView<'_>) -> String {
    listed(first_values(tensor).into_iter().map(|value| match value {
        Element::Number(number) => number.to_string(),
        Element::Text(text) => format!("{text:?}"),
    }))
}

fn first_values(tensor: TensorView<'_>) -> Vec<Element> {
    match (number::numbers(tensor), tensor.strings()) {
        (Some(numbers), _) => numbers.take(SHOWN).map(Element::Number).collect(),
        (_, Ok(strings)) => {
            strings.iter().take(SHOWN).map(|text| Element::Text(String::from_utf8_lossy(text).into())).collect()
        }
        _ => Vec::new(),
    }
}

/// The least, greatest and mean stored value. A NaN shows in the mean alone.
fn statistics(tensor: TensorView<'_>) -> Option<[Number; 3]> {
    let numbers = number::numbers(tensor)?;
    let ordered = numbers.clone().filter(|number| !number.to_f64().is_nan());
    let by_value = |a: &Number, b: &Number| a.to_f64().total_cmp(&b.to_f64());
    let mean = Number::Float(numbers.clone().map(Number::to_f64).sum::<f64>() / tensor.shape().elements() as f64);
    let first = numbers.clone().next()?;
    Some([ordered.clone().min_by(by_value).unwrap_or(first), ordered.max_by(by_value).unwrap_or(first), mean])
}

pub(super) fn number_json(number: Number) -> Value {
    match number {
        Number::Integer(integer) => serde_json::Number::from_i128(integer).into(),
        Number::Float(real) => real.into(),
    }
}
