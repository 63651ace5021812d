//! Where the time of an invoke goes, step by step.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use rulite::internal::measure_peak;
use rulite::{DType, StepProfile, TensorInfo};
use serde_json::{Value, json};

use super::micros;
use crate::settings::Settings;
use crate::terminal::{Table, listed, time};

pub(super) struct Profile {
    steps: Vec<(StepProfile, Cost)>,
    /// Each operator's number of steps and their cost, dearest first.
    operators: Vec<(String, usize, Cost)>,
    total: Cost,
}

/// What some steps take in one invoke.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    multiply_adds: f64,
    bytes: f64,
    /// What the multiply-adds would take at the CPU's peak rate.
    ideal_seconds: f64,
}

impl Cost {
    fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.multiply_adds += other.multiply_adds;
        self.bytes += other.bytes;
        self.ideal_seconds += other.ideal_seconds;
    }

    /// Time, share of `total`, GMAC/s, share of the peak, and GB/s.
    fn cells(self, total: Self) -> [String; 5] {
        let per_second = |amount: f64, unit| {
            if amount > 0.0 { format!("{:.1}{unit}", amount / self.seconds) } else { String::new() }
        };
        [
            time(Duration::from_secs_f64(self.seconds)),
            format!("{:.1}%", 100.0 * self.seconds / total.seconds),
            per_second(self.multiply_adds / 1e9, ""),
            per_second(self.ideal_seconds * 100.0, "%"),
            per_second(self.bytes / 1e9, ""),
        ]
    }
}

impl Profile {
    /// Averages what `steps` took over `invokes`.
    pub(super) fn new(steps: Vec<StepProfile>, invokes: usize, settings: &Settings) -> Self {
        let peak = LazyCell::new(|| measure_peak(settings.isa()));
        let cost = |step: &StepProfile| {
            let runs = step.runs as f64 / invokes as f64;
            let multiply_adds = runs * step.multiply_adds as f64;
            let is_integer =
                step.inputs.iter().any(|input| matches!(input.dtype, DType::I2 | DType::I4 | DType::I8 | DType::U8));
            let rate = || settings.threads.get() as f64 * if is_integer { peak.int8 } else { peak.f32 };
            Cost {
                seconds: step.time.as_secs_f64() / invokes as f64,
                multiply_adds,
                bytes: runs * step.bytes_moved as f64,
                ideal_seconds: if multiply_adds > 0.0 { multiply_adds / rate() } else { 0.0 },
            }
        };
        let costs: Vec<_> = steps.iter().map(cost).collect();
        let steps: Vec<_> = steps.into_iter().zip(costs).collect();

        let (mut by_name, mut total) = (BTreeMap::<_, (usize, Cost)>::new(), Cost::default());
        for (step, cost) in &steps {
            let (count, sum) = by_name.entry(step.operator.clone()).or_default();
            *count += 1;
            sum.add(*cost);
            total.add(*cost);
        }
        let mut operators: Vec<_> = by_name.into_iter().map(|(name, (count, cost))| (name, count, cost)).collect();
        operators.sort_by(|a, b| b.2.seconds.total_cmp(&a.2.seconds));
        Self { steps, operators, total }
    }

    pub(super) fn json(&self) -> Value {
        let shapes = |tensors: &[TensorInfo]| Value::from_iter(tensors.iter().map(|info| &info.shape[..]));
        let step = |(step, cost): &(StepProfile, Cost)| {
            json!({
                "subgraph": step.subgraph, "nodes": step.sources, "operator": step.operator,
                "time_us": micros(Duration::from_secs_f64(cost.seconds)), "share": cost.seconds / self.total.seconds,
                "multiply_adds": cost.multiply_adds, "share_of_peak": cost.ideal_seconds / cost.seconds,
                "bytes_moved": cost.bytes, "input_shapes": shapes(&step.inputs), "output_shapes": shapes(&step.outputs),
            })
        };
        self.steps.iter().map(step).collect()
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps =
            Table::new(&["node", "operator", ">time", ">share", ">GMAC/s", ">of peak", ">GB/s", "type", "shapes"]);
        for (step, cost) in &self.steps {
            let [time, share, rate, of_peak, bandwidth] = cost.cells(self.total);
            let dtype = step.outputs.first().map_or("", |output| output.dtype.name());
            // Biases and other constant vectors say nothing new.
            let inputs = step.inputs.iter().zip(&step.constant_inputs);
            let inputs =
                inputs.filter_map(|(info, &is_constant)| (!is_constant || info.shape.rank() > 1).then_some(info));
            let shapes = format!("{} -> {}", listed(inputs.map(dims)), listed(step.outputs.iter().map(dims)));
            steps.row(&[&nodes(step), &step.operator, &time, &share, &rate, &of_peak, &bandwidth, &dtype, &shapes]);
        }
        let mut operators = Table::new(&["operator", ">steps", ">time", ">share", ">GMAC/s", ">of peak", ">GB/s"]);
        for (name, count, cost) in self.operators.iter().chain([&("all".to_owned(), self.steps.len(), self.total)]) {
            let [time, share, rate, of_peak, bandwidth] = cost.cells(self.total);
            operators.row(&[name, count, &time, &share, &rate, &of_peak, &bandwidth]);
        }
        write!(f, "{steps}\n{operators}")
    }
}

/// Such as `7`, or `1:4+2` for node 4 of subgraph 1 with two more fused into it.
fn nodes(step: &StepProfile) -> String {
    let subgraph = if step.subgraph == 0 { String::new() } else { format!("{}:", step.subgraph) };
    match &step.sources[..] {
        [] => subgraph,
        [only] => format!("{subgraph}{only}"),
        [first, rest @ ..] => format!("{subgraph}{first}+{}", rest.len()),
    }
}

fn dims(info: &TensorInfo) -> String {
    if info.shape.is_empty() {
        "scalar".into()
    } else {
        Vec::from_iter(info.shape.iter().map(usize::to_string)).join("x")
    }
}
