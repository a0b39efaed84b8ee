//! Descriptions as tables, and as JSON.

use super::Description;
use super::edges;
use super::gather::{Row, held_as};
use crate::text::{printable, printable_json};
use serde_json::{Value, json};
use std::io::{self, Write};
use vkarray::table::{self, Column};
use vkarray::{DType, Scalar};

const HEADINGS: [&str; 11] =
    ["count", "NaN", "inf", "mean", "std", "min", "25%", "50%", "75%", "max", "histogram"];
const KEYS: [&str; 7] = ["mean", "std", "min", "q25", "median", "q75", "max"];
const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const DIGITS: usize = 4;
/// A longer name pushes its own row along, and no other.
const MAX_WIDTH: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// Whether an array has a row for each index of the axes that remain, and not just one.
    pub(super) by_rows: bool,
    /// Whether each array comes with its file's name.
    pub(super) names_files: bool,
}

/// One table with a row for each array; or `by_rows`, one table for each array.
pub(super) fn tables(
    descriptions: &[Description],
    Layout { by_rows, names_files }: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let first = usize::from(!names_files);
    let labels = |array: &Description| {
        let [file, name] = [&array.file, &array.name].map(|text| printable(text).into_owned());
        [file, name, array.dtype.to_string(), format!("{:?}", array.shape)][first..].to_vec()
    };
    if !by_rows {
        let rows = descriptions
            .iter()
            .flat_map(|array| array.rows.iter().map(move |row| (labels(array), row)));
        return table(&["file", "name", "dtype", "shape"][first..], rows, out);
    }
    for (position, array) in descriptions.iter().enumerate() {
        writeln!(out, "{}{}", if position > 0 { "\n" } else { "" }, labels(array).join("  "))?;
        let label = |line| {
            index_of(line, &array.remaining)
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(",")
        };
        table(
            &["index"],
            array.rows.iter().enumerate().map(|(line, row)| (vec![label(line)], row)),
            out,
        )?;
    }
    out.flush()
}

fn table<'a>(
    labels: &[&str],
    rows: impl Iterator<Item = (Vec<String>, &'a Row)> + Clone,
    out: &mut dyn Write,
) -> io::Result<()> {
    let headings = labels.iter().chain(&HEADINGS).map(|&heading| heading.to_owned()).collect();
    let lines = std::iter::once(headings)
        .chain(rows.map(|(labels, row)| labels.into_iter().chain(cells(row)).collect::<Vec<_>>()));
    let mut columns = vec![Column::left(0).growing_to(MAX_WIDTH); labels.len()];
    columns.extend([Column::right(0).growing_to(MAX_WIDTH); HEADINGS.len() - 1]);
    // The histogram is no number, so it is aligned on the left.
    columns.push(Column::left(0));
    table::lines(&columns, lines).try_for_each(|line| writeln!(out, "{line}"))?;
    out.flush()
}

fn cells(row: &Row) -> impl Iterator<Item = String> {
    let tallest = row.bins.into_iter().max().unwrap_or(0).max(1);
    let bar = |count: u64| {
        BARS[(u128::from(count) * (BARS.len() as u128 - 1)).div_ceil(tallest.into()) as usize]
    };
    let [.., low, _, _, _, high] = row.statistics.map(Scalar::to_f64);
    // Far from zero, a narrow range takes more digits to show.
    let extra = (low.abs().max(high.abs()) / (high - low)).log10();
    let digits = DIGITS + if extra.is_finite() { (extra as usize).min(12) } else { 0 };
    let statistics = row
        .statistics
        .into_iter()
        .enumerate()
        .map(move |(at, value)| brief(value, if KEYS[at] == "std" { DIGITS } else { digits }));
    [row.count, row.nans, row.infinities]
        .into_iter()
        .map(|count| count.to_string())
        .chain(statistics)
        .chain([row.bins.map(bar).iter().collect()])
}

/// An integer in full, and a float with that many digits.
fn brief(value: Scalar, digits: usize) -> String {
    let Scalar::Float(float) = value else { return value.to_integer().to_string() };
    let rounded: f64 = format!("{float:.*e}", digits - 1)
        .parse()
        .ok()
        .filter(|rounded: &f64| rounded.is_finite())
        .unwrap_or(float);
    match rounded.abs() {
        size if size.is_nan() => "-".to_owned(),
        size if size == 0.0 || (1e-3..10f64.powi(digits as i32 + 1)).contains(&size) => {
            rounded.to_string()
        }
        _ => format!("{rounded:e}"),
    }
}

fn index_of(mut line: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (index, extent) in index.iter_mut().zip(shape).rev() {
        (*index, line) = (line % extent, line / extent);
    }
    index
}

/// A list with an object for each array, which has the statistics itself, or `by_rows` a list of them.
pub(super) fn json(
    descriptions: &[Description],
    Layout { by_rows, names_files }: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "[")?;
    for (position, array) in descriptions.iter().enumerate() {
        let labels = [
            ("name", json!(array.name)),
            ("shape", json!(array.shape)),
            ("dtype", json!(array.dtype.name())),
        ];
        let file = names_files.then(|| ("file", json!(array.file)));
        write!(out, "{}{{{}", comma(position), members(file.into_iter().chain(labels)))?;
        // Row by row, since there may be a million.
        write!(out, "{}", if by_rows { r#","rows":["# } else { "," })?;
        for (line, row) in array.rows.iter().enumerate() {
            let fields = members(fields(row, array.dtype));
            if by_rows {
                write!(
                    out,
                    r#"{}{{"index":{},{fields}}}"#,
                    comma(line),
                    json!(index_of(line, &array.remaining))
                )?;
            } else {
                write!(out, "{fields}")?;
            }
        }
        write!(out, "{}}}", if by_rows { "]" } else { "" })?;
    }
    writeln!(out, "]")?;
    out.flush()
}

fn comma(position: usize) -> &'static str {
    if position > 0 { "," } else { "" }
}

/// The members of a JSON object, without its braces.
fn members(fields: impl IntoIterator<Item = (&'static str, Value)>) -> String {
    let member = |(key, value)| format!(r#""{key}":{}"#, printable_json(&value));
    fields.into_iter().map(member).collect::<Vec<_>>().join(",")
}

fn fields(row: &Row, dtype: DType) -> impl Iterator<Item = (&'static str, Value)> {
    let number = |value: Scalar| match value {
        Scalar::Float(float) => json!(float),
        _ => json!(value.to_integer()),
    };
    let [.., low, _, _, _, high] = row.statistics;
    let edges = edges::shown(low, high, held_as(dtype)).map(number);
    let counts = [("count", row.count), ("nan", row.nans), ("inf", row.infinities)]
        .map(|(key, count)| (key, json!(count)));
    let histogram = ("histogram", json!({ "edges": edges, "counts": row.bins }));
    counts.into_iter().chain(KEYS.into_iter().zip(row.statistics.map(number))).chain([histogram])
}
