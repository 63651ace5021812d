//! Numbers as they are written in any country.

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Mark {
    Point,
    Comma,
}

/// All of a table's numbers, read with each decimal mark for as long as that fits.
pub(super) struct Numbers {
    with_point: Option<Vec<f64>>,
    with_comma: Option<Vec<f64>>,
    /// The line and text of the first cell whose value depends on the mark.
    doubt: Option<(u64, String)>,
    has_commas: bool,
}

impl Numbers {
    pub(super) fn new(mark: Option<Mark>) -> Self {
        let [with_point, with_comma] = [Mark::Comma, Mark::Point].map(|other| (mark != Some(other)).then(Vec::new));
        Self { with_point, with_comma, doubt: None, has_commas: false }
    }

    pub(super) fn push(&mut self, cell: &str, line: u64) -> Result<()> {
        let add = |numbers: &mut Option<Vec<f64>>, mark| {
            let number = numbers.as_ref().and_then(|_| parse(cell, mark));
            match (numbers.as_mut(), number) {
                (Some(numbers), Some(number)) => numbers.push(number),
                _ => *numbers = None,
            }
            number
        };
        self.has_commas |= cell.contains(',');
        match (add(&mut self.with_point, Mark::Point), add(&mut self.with_comma, Mark::Comma)) {
            (None, None) => {
                let shown = String::from_iter(cell.chars().take(40));
                ensure!(!cell.is_empty(), "it is empty; fill it in, or remove the row");
                ensure!(is_number(cell), "{shown:?} is no number; correct it, or remove the row or the column");
                bail!("{shown:?} has another decimal mark than the rest; use one throughout");
            }
            (Some(one), Some(other)) if one != other && self.doubt.is_none() => {
                self.doubt = Some((line, cell.to_owned()))
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish(self, delimiter: u8) -> Result<Vec<f64>> {
        // Semicolons are the sign of a country that groups thousands with points.
        let is_plain = delimiter != b';' && !self.has_commas;
        if let (Some(_), Some(_), Some((line, cell)), false) =
            (&self.with_point, &self.with_comma, &self.doubt, is_plain)
        {
            bail!("{cell} in line {line} may have a fraction or thousands; pass --decimal point or --decimal comma");
        }
        Ok(self.with_point.or(self.with_comma).unwrap_or_default())
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    parse(cell, Mark::Point).or_else(|| parse(cell, Mark::Comma)).is_some()
}

fn parse(cell: &str, mark: Mark) -> Option<f64> {
    let (mark, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    if let Ok(plain) = cell.parse::<f64>()
        && !cell.contains(other)
    {
        return plain.is_finite().then_some(plain);
    }
    if let Ok(truth) = cell.to_ascii_lowercase().parse::<bool>() {
        return Some(truth.into());
    }
    let (sign, digits) = cell.strip_prefix(['-', '\u{2212}']).map_or(("", cell), |rest| ("-", rest));
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups = Vec::from_iter(whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']));
    let is_grouped =
        (1..=3).contains(&groups[0].len()) && !whole.starts_with('0') && groups[1..].iter().all(|it| it.len() == 3);
    let number = format!("{sign}{}.{fraction}", groups.concat()).parse().ok();
    number.filter(|it: &f64| it.is_finite() && (groups.len() == 1 || is_grouped))
}
