//! Text for people: escaping, tables, units, notes and progress.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rulite::TensorInfo;

pub(crate) const BOLD: Style = Style::new().bold();

/// Text from a model or a file, with whatever could steer a terminal or reorder a line written as an escape.
pub(crate) fn escaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) { plain.extend(character.escape_default()) } else { plain.push(character) }
    }
    plain
}

/// The same for JSON, whose writer escapes only the first 32 characters.
pub(crate) fn escaped_json(json: &str) -> String {
    let mut plain = String::with_capacity(json.len());
    for character in json.chars() {
        if steers(character) && character != '\n' {
            plain += &format!("\\u{:04x}", u32::from(character))
        } else {
            plain.push(character)
        }
    }
    plain
}

fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Says on standard error what was assumed or converted.
pub(crate) fn note(message: impl Display) {
    if !IS_HUSHED.get() {
        tell("note", AnsiColor::Cyan, &escaped(&message.to_string()));
    }
}

thread_local!(static IS_HUSHED: Cell<bool> = const { Cell::new(false) });

/// Does work without its notes, if they would only repeat those of work like it.
pub(crate) fn hushed<T>(is_repeat: bool, work: impl FnOnce() -> T) -> T {
    let before = IS_HUSHED.replace(IS_HUSHED.get() || is_repeat);
    let result = work();
    IS_HUSHED.set(before);
    result
}

/// Prints why the program failed on standard error.
pub(crate) fn report(error: &str) {
    // Lines after the first are indented, so that a name cannot pose as a message of its own.
    tell("error", AnsiColor::Red, &error.lines().map(escaped).collect::<Vec<_>>().join("\n  "));
}

fn tell(kind: &str, colour: AnsiColor, message: &str) {
    let style = colour.on_default().bold();
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {message}");
}

/// A bar on standard error that shows only on a terminal, and vanishes when dropped.
pub(crate) fn progress(len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {percent}%, {eta} left").expect("the template is valid");
    ProgressBar::new(len).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Prints a value as indented JSON.
pub(crate) fn write_json(out: &mut dyn Write, value: &serde_json::Value) -> io::Result<()> {
    writeln!(out, "{}", escaped_json(&format!("{value:#}")))
}

/// Such as `float32 [1, 10]`.
pub(crate) fn tensor_type(info: &TensorInfo) -> String {
    format!("{} {}", info.dtype, info.shape)
}

/// The items with commas between them.
pub(crate) fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Such as `1 input` or `2 inputs`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A large number, such as `2.36 M`.
pub(crate) fn amount(count: u64) -> String {
    if count < 1000 { count.to_string() } else { scaled(count as f64 / 1e3, ["k", "M", "G"]) }
}

/// A size in decimal units, such as `3.58 MB`.
pub(crate) fn size(bytes: usize) -> String {
    if bytes < 1000 { format!("{bytes} B") } else { scaled(bytes as f64 / 1e3, ["kB", "MB", "GB"]) }
}

/// A time, such as `1.25 ms`.
pub(crate) fn time(duration: Duration) -> String {
    scaled(duration.as_secs_f64() * 1e6, ["µs", "ms", "s"])
}

/// Three digits, in the largest of the units that suits; each is a thousand of the one before.
fn scaled(mut value: f64, [mut unit, larger @ ..]: [&str; 3]) -> String {
    for next in larger {
        if value >= 999.5 {
            (value, unit) = (value / 1e3, next);
        }
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// Aligned columns. Every cell is [`escaped`].
pub(crate) struct Table {
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub(crate) fn new(headings: &'static [&'static str]) -> Self {
        Self { headings, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(|cell| escaped(&cell.to_string())).collect());
    }

    /// Each column's heading, and whether it is aligned to the right.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (&str, bool)> {
        self.headings.iter().map(|heading| (heading.trim_start_matches('>'), heading.starts_with('>')))
    }

    pub(crate) fn has_headings(&self) -> bool {
        self.columns().any(|(heading, _)| !heading.is_empty())
    }

    pub(crate) fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    fn line(&self, cells: &[String], widths: &[usize]) -> String {
        let mut line = String::new();
        for ((cell, &width), (_, is_right)) in cells.iter().zip(widths).zip(self.columns()) {
            line += &if is_right { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") };
        }
        line.trim_end().to_owned()
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A longer cell pushes the rest of its own row aside, not of every row.
        const WIDEST: usize = 60;

        let headings: Vec<_> = self.columns().map(|(heading, _)| heading.to_owned()).collect();
        let mut widths = vec![0; headings.len()];
        for row in self.rows.iter().chain([&headings]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().clamp(*width, WIDEST);
            }
        }
        if self.has_headings() {
            writeln!(f, "{BOLD}{}{BOLD:#}", self.line(&headings, &widths))?;
        }
        self.rows.iter().try_for_each(|row| writeln!(f, "{}", self.line(row, &widths)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_steer_a_terminal_is_escaped() {
        for (why, text, expected) in [
            ("an escape sequence", "\x1b[2J", r"\u{1b}[2J"),
            ("its one-byte form", "\u{9b}2J", r"\u{9b}2J"),
            ("line breaks", "a\r\nb", r"a\r\nb"),
            ("a right-to-left override", "a\u{202e}b", r"a\u{202e}b"),
            ("quotes and other scripts stay", "potter's wheel, 猫", "potter's wheel, 猫"),
        ] {
            assert_eq!(escaped(text), expected, "{why}");
        }
    }

    #[test]
    fn units_keep_three_digits() {
        assert_eq!(
            [999, 1000, 99_960, 999_600, 3_580_000].map(size),
            ["999 B", "1.00 kB", "100 kB", "1.00 MB", "3.58 MB"]
        );
        assert_eq!([12, 1_250, 2_000_000].map(Duration::from_micros).map(time), ["12.0 µs", "1.25 ms", "2.00 s"]);
    }

    #[test]
    fn columns_line_up() {
        let mut table = Table::new(&["", ">"]);
        table.row(&[&"µ\t", &1]);
        table.row(&[&"longer", &100]);
        assert_eq!(table.to_string(), "µ\\t       1\nlonger  100\n");
    }
}
