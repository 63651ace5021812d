//! The choice of the next token.

use crate::metadata::Sampler;
use crate::{Error, Result};

/// How each token of an answer is chosen, and how many there may be.
///
/// A conversation starts with its file's, which is greedy where the file does not say.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Zero always takes the likeliest token, one follows the model's probabilities, and more flattens them.
    pub temperature: f32,
    /// Only this many of the likeliest tokens take part.
    pub top_k: Option<usize>,
    /// Of those, only the fewest whose probabilities add up to this.
    pub top_p: f32,
    /// With a seed, the same prompt gets the same answer.
    pub seed: Option<u64>,
    /// The most tokens in an answer.
    pub max_tokens: Option<usize>,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, top_k: None, top_p: 1.0, seed: None, max_tokens: None };

    pub(crate) fn of_file(sampler: &Sampler) -> Self {
        if !matches!(sampler.kind, Sampler::TOP_K | Sampler::TOP_P) {
            return Self::GREEDY;
        }
        Self {
            temperature: if sampler.temperature > 0.0 { sampler.temperature.min(f32::MAX) } else { 1.0 },
            top_k: usize::try_from(sampler.k).ok().filter(|&k| k > 0),
            top_p: if sampler.kind == Sampler::TOP_P && sampler.p > 0.0 { sampler.p.min(1.0) } else { 1.0 },
            seed: sampler.seed.map(|seed| seed.cast_unsigned().into()),
            max_tokens: None,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { temperature, top_k, top_p, .. } = *self;
        Err(Error::Invalid(match () {
            () if !(0.0..=f32::MAX).contains(&temperature) => {
                format!("the temperature is {temperature}; use 0 or more")
            }
            () if !(top_p > 0.0 && top_p <= 1.0) => format!("top-p is {top_p}; use more than 0, and at most 1"),
            () if top_k == Some(0) => "top-k is 0; use 1 or more".to_owned(),
            () => return Ok(()),
        }))
    }

    /// The token for `chance`, which is drawn evenly from 0 up to 1. `None` if no logit is a number above minus infinity.
    pub fn choose(&self, logits: &[f32], chance: f64) -> Option<u32> {
        let peak = greatest(logits);
        let best = logits.iter().position(|&logit| logit == peak).filter(|_| peak > f32::NEG_INFINITY)? as u32;
        if self.temperature == 0.0 || self.top_k == Some(1) || peak == f32::INFINITY {
            return Some(best);
        }
        // Tokens that are 2^-30 as likely as the best are nearly all of them, and would not be drawn.
        let floor = peak - 21.0 * self.temperature;
        let mut choices = Vec::from_iter(logits.iter().copied().zip(0..).filter(|&(logit, _)| logit >= floor));
        let likeliest_first = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if let Some(k) = self.top_k.filter(|&k| k < choices.len()) {
            choices.select_nth_unstable_by(k, likeliest_first);
            choices.truncate(k);
        }
        if self.top_k.is_some() || self.top_p < 1.0 {
            choices.sort_unstable_by(likeliest_first);
        }
        let totals = Vec::from_iter(choices.iter().scan(0.0, |total, (logit, _)| {
            *total += f64::from(((logit - peak) / self.temperature).exp());
            Some(*total)
        }));
        let enough = totals.last()? * f64::from(self.top_p);
        let drawn = chance * totals.get(totals.partition_point(|&total| total < enough))?;
        choices.get(totals.partition_point(|&total| total <= drawn)).map(|&(_, id)| id)
    }
}

/// It passes over NaN. Many running maxima let the compiler use vectors.
fn greatest(logits: &[f32]) -> f32 {
    let ((groups, rest), mut peaks) = (logits.as_chunks::<16>(), [f32::NEG_INFINITY; 16]);
    for group in groups {
        peaks = std::array::from_fn(|lane| if group[lane] > peaks[lane] { group[lane] } else { peaks[lane] });
    }
    peaks.iter().chain(rest).copied().fold(f32::NEG_INFINITY, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_drawn_as_often_as_they_should_be() {
        let logits = [0.1f32, 0.4, f32::NAN, 0.2, 0.3, 0.0].map(f32::ln);
        let plain = Sampling { temperature: 1.0, ..Sampling::GREEDY };
        for (why, sampling, weights) in [
            ("greedy", Sampling::GREEDY, [0, 1, 0, 0, 0, 0]),
            ("the model's own", plain, [1, 4, 0, 2, 3, 0]),
            ("half the temperature squares them", Sampling { temperature: 0.5, ..plain }, [1, 16, 0, 4, 9, 0]),
            ("top-k", Sampling { top_k: Some(3), ..plain }, [0, 4, 0, 2, 3, 0]),
            ("top-p keeps the token that crosses it", Sampling { top_p: 0.5, ..plain }, [0, 4, 0, 0, 3, 0]),
            ("top-p follows top-k", Sampling { top_k: Some(2), top_p: 0.5, ..plain }, [0, 1, 0, 0, 0, 0]),
        ] {
            let (mut random, mut counts) = (fastrand::Rng::with_seed(1), [0; 6]);
            (0..10_000).for_each(|_| counts[sampling.choose(&logits, random.f64()).unwrap() as usize] += 1);
            for (count, weight) in counts.into_iter().zip(weights) {
                let expected: i32 = 10_000 * weight / weights.iter().sum::<i32>();
                assert!(expected.abs_diff(count) <= expected.unsigned_abs() / 8, "{why}: {counts:?}");
            }
        }
        assert_eq!(plain.choose(&[f32::NAN, f32::NEG_INFINITY], 0.5), None);
    }
}
