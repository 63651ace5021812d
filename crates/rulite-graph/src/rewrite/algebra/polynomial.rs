use crate::ids::TensorId;
use std::array;
use std::ops::Neg;

/// Exporters print constants such as `1 / 6` to five or six digits.
const TOLERANCE: f64 = 2.5e-5;

/// No pattern needs more, and products of longer sums would take long.
const MOST_TERMS: usize = 8;

/// The values that a pattern is written in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Symbol {
    /// The pattern's input.
    X,
    /// The mean of the input along some axes.
    Mean,
    /// The mean of its square along the same axes.
    MeanSquare,
    /// The output of the pattern's one node that is not arithmetic.
    Anchor,
}

/// A product of powers of the symbols and of at most one constant tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Factors {
    powers: [i8; 4],
    constant: Option<TensorId>,
}

/// A sum of products, each with a coefficient that is not zero. Powers may be negative.
#[derive(Clone, Debug, Default)]
pub(crate) struct Polynomial(Vec<(Factors, f64)>);

impl Polynomial {
    pub(crate) fn number(value: f64) -> Self {
        Self::of(&[(value, &[])])
    }

    pub(crate) fn constant(tensor: TensorId) -> Self {
        Self(vec![(Factors { constant: Some(tensor), ..Factors::default() }, 1.0)])
    }

    /// The sum of these products.
    pub(crate) fn of(terms: &[(f64, &[Symbol])]) -> Self {
        Self::sum(terms.iter().map(|&(coefficient, symbols)| {
            let mut factors = Factors::default();
            symbols.iter().for_each(|&symbol| factors.powers[symbol as usize] += 1);
            (factors, coefficient)
        }))
    }

    fn sum(terms: impl Iterator<Item = (Factors, f64)>) -> Self {
        let mut sum: Vec<(Factors, f64)> = Vec::new();
        for (factors, coefficient) in terms {
            match sum.iter_mut().find(|(like, _)| *like == factors) {
                Some((_, total)) => *total += coefficient,
                None => sum.push((factors, coefficient)),
            }
        }
        sum.retain(|&(_, coefficient)| coefficient != 0.0);
        Self(sum)
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        Self::sum(self.0.iter().chain(&other.0).copied())
    }

    /// `None` if the product is not of this kind, or is too long.
    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        if self.0.len().max(other.0.len()) > MOST_TERMS || (self.has_constants() && other.has_constants()) {
            return None;
        }
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let product = Self::sum(pairs.map(|((a, x), (b, y))| {
            let powers = array::from_fn(|symbol| a.powers[symbol] + b.powers[symbol]);
            (Factors { powers, constant: a.constant.or(b.constant) }, x * y)
        }));
        product.0.iter().flat_map(|(factors, _)| factors.powers).all(|power| power.abs() <= 4).then_some(product)
    }

    /// One over a single product of symbols.
    pub(crate) fn reciprocal(&self) -> Option<Self> {
        let [(Factors { powers, constant: None }, coefficient)] = self.0[..] else { return None };
        Some(Self(vec![(Factors { powers: powers.map(Neg::neg), constant: None }, coefficient.recip())]))
    }

    /// The mean along the axes of [`Symbol::Mean`], of a polynomial in which only the input varies along them.
    pub(super) fn mean(&self) -> Option<Self> {
        let terms = self.0.iter().map(|&(Factors { mut powers, constant }, coefficient)| {
            match (std::mem::take(&mut powers[Symbol::X as usize]), powers[Symbol::Anchor as usize], constant) {
                (0, 0, None) => {}
                (1, 0, None) => powers[Symbol::Mean as usize] += 1,
                (2, 0, None) => powers[Symbol::MeanSquare as usize] += 1,
                _ => return None,
            }
            Some((Factors { powers, constant }, coefficient))
        });
        Some(Self::sum(terms.collect::<Option<Vec<_>>>()?.into_iter()))
    }

    /// The term that is a plain number.
    pub(crate) fn number_term(&self) -> f64 {
        self.0.iter().find(|(factors, _)| *factors == Factors::default()).map_or(0.0, |&(_, coefficient)| coefficient)
    }

    /// A constant tensor that is a term by itself (`alone`), or else a factor of one.
    pub(crate) fn find_constant(&self, alone: bool) -> Option<TensorId> {
        self.0
            .iter()
            .filter(|(factors, _)| (factors.powers == [0; 4]) == alone)
            .find_map(|(factors, _)| factors.constant)
    }

    fn has_constants(&self) -> bool {
        self.0.iter().any(|(factors, _)| factors.constant.is_some())
    }

    /// Whether both have the same terms, with coefficients that differ only by rounding.
    pub(crate) fn is(&self, expected: &Self) -> bool {
        let has = |&(factors, wanted): &(Factors, f64)| {
            self.0.iter().any(|&(found, value)| found == factors && (value - wanted).abs() <= TOLERANCE * wanted.abs())
        };
        self.0.len() == expected.0.len() && expected.0.iter().all(has)
    }
}

impl Neg for Polynomial {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.0.iter_mut().for_each(|(_, coefficient)| *coefficient = -*coefficient);
        self
    }
}
