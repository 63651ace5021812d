//! Turns a CSV file into a row of numbers for each run.

mod decimal;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use rulite::Port;

use self::decimal::{Mark, Numbers};
use super::series::{Part, Series};
use crate::number;
use crate::terminal::{counted, listed, note};
use crate::text;

pub(super) const MOST_BYTES: u64 = 2 << 30;

#[derive(Clone, clap::Args)]
pub(super) struct Dialect {
    /// Whether a table's first row is a heading [default: if it has no number]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    heading: Option<bool>,
    /// The mark before the fractions in a table [default: the one that fits]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
}

pub(super) struct Table {
    /// Empty if there is none.
    heading: Vec<String>,
    width: usize,
    numbers: Vec<f64>,
}

impl Table {
    pub(super) fn read(file: &[u8], flags: &Dialect) -> Result<Self> {
        let text = text::decode(file)?;
        let delimiter = delimiter(&text);
        let mut reader = ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut records = reader.from_reader(text.as_bytes()).into_records();

        let (mut heading, mut width, mut numbers) = (None::<StringRecord>, 0, Numbers::new(flags.decimal));
        while let Some(record) = records.next().transpose()? {
            let line = record.position().map_or(0, csv::Position::line);
            // Spreadsheets save the empty rows and columns that were ever touched.
            let cells = filled(&record);
            if cells == 0 {
                continue;
            }
            if width == 0 && is_heading(&record, heading.is_none(), flags.heading)? {
                heading = Some(record);
                continue;
            }
            // Pandas and R number the rows in a first column that has no name.
            let skipped = usize::from(heading.as_ref().is_some_and(|it| it[0].is_empty() && filled(it) == cells));
            if width == 0 {
                width = cells - skipped;
            }
            let found = counted(cells - skipped, "value");
            ensure!(
                cells - skipped == width,
                "line {line} has {found}, but the first row has {width}; fill it in, or remove it"
            );
            for (column, cell) in record.iter().enumerate().take(cells).skip(skipped) {
                numbers.push(cell, line).with_context(|| format!("line {line}, column {}", column + 1))?;
            }
        }
        ensure!(width > 0, "it has no row of numbers");
        let heading = heading.iter().flat_map(|it| it.iter().take(filled(it)).skip_while(|name| name.is_empty()));
        Ok(Self { heading: heading.map(str::to_owned).collect(), width, numbers: numbers.finish(delimiter)? })
    }

    /// A table of one column for each of several inputs, if the heading names them all.
    pub(super) fn by_name(&self, ports: &[Port]) -> Option<Vec<Self>> {
        let column = |port: &Port| {
            let at =
                self.heading.iter().take(self.width).position(|heading| port.names().any(|name| name == heading))?;
            Some(Self {
                heading: Vec::new(),
                width: 1,
                numbers: self.numbers[at..].iter().copied().step_by(self.width).collect(),
            })
        };
        ports.iter().map(column).collect()
    }

    pub(super) fn fit(self, port: &Port) -> Result<Series<f64>> {
        let Self { heading, width, numbers } = self;
        let mut info = port.info().clone();
        ensure!(number::is_real(info.dtype), "a table holds numbers; pass an .npy array");
        let free = port.shape_signature().and_then(|dims| dims.iter().rposition(Option::is_none));
        // The first axis counts examples.
        if let Some(axis) = free.filter(|&axis| axis > 0 && info.shape[axis] == 1) {
            info.shape[axis] = width.checked_div(info.shape.elements()).unwrap_or(0).max(1);
        }
        if info.shape.elements() != width {
            let names =
                if heading.is_empty() { String::new() } else { format!(" ({})", listed(heading.iter().take(12))) };
            bail!(
                "it takes {} at a time, but the table has {}{names}; keep only the model's own columns, in its order",
                counted(info.shape.elements(), "number"),
                counted(width, "column")
            );
        }
        if heading.len() > 1 {
            note(format_args!(
                "table: the model knows no column's name, so they go in as they stand, from {:?} on",
                heading[0]
            ));
        }
        let is_misfit = |real: f64| match number::bounds(info.dtype) {
            Some(_) if !info.quantization.is_none() => false,
            // Past that, a float no longer tells neighbours apart.
            Some([least, most]) => {
                real.fract() != 0.0 || real.abs() >= 2f64.powi(53) || !(least..=most).contains(&(real as i128))
            }
            None => false,
        };
        if let Some(at) = numbers.iter().position(|&real| is_misfit(real)) {
            bail!("row {} has {}, which is no {}; correct it", at / width + 1, numbers[at], info.dtype);
        }
        if !info.quantization.is_none() {
            note("table: the numbers are taken for real values, and quantized");
        }
        let parts = (0..numbers.len() / width).map(|row| (Part::Row(row + 1), row * width)).collect();
        Ok(Series { info, reals: numbers, parts })
    }
}

/// That of the last row with any, since a title may have marks of its own. Only a comma can be part of a number.
fn delimiter(text: &str) -> u8 {
    let is_row = |line: &&str| line.contains(|it: char| it.is_ascii_digit());
    let last = text.rsplit(['\n', '\r']).find(is_row).unwrap_or_default();
    (*b"\t;|").into_iter().find(|&mark| last.contains(char::from(mark))).unwrap_or(b',')
}

/// The cells up to the last that is not empty.
fn filled(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count()
}

fn is_heading(record: &StringRecord, is_first: bool, flag: Option<bool>) -> Result<bool> {
    if flag != Some(false) && !record.iter().any(decimal::is_number) {
        return Ok(true);
    }
    if let Some(flag) = flag.or((!is_first).then_some(false)) {
        return Ok(flag && is_first);
    }
    // Pandas names columns so, unless it is given names.
    let (unnamed, cells) = (usize::from(record[0].is_empty()), filled(record));
    let counts = record.iter().take(cells).skip(unnamed).zip(0..).all(|(cell, index)| cell.parse() == Ok(index));
    ensure!(
        !counts || unnamed == 1 || cells < 3,
        "the first row counts from 0, as a heading of column numbers does; pass --heading yes or --heading no"
    );
    Ok(counts && unnamed == 1)
}
