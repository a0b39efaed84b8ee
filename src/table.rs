//! Lays out text in columns, for the library's reports and for the `vkarray` command.

/// The alignment and the width of one column, in characters.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    is_right_aligned: bool,
    width: usize,
    /// A cell longer than this shifts the rest of its own row, and leaves the other rows alone.
    max_width: usize,
}

impl Column {
    /// A left-aligned column of a fixed width.
    pub const fn left(width: usize) -> Self {
        Self { is_right_aligned: false, width, max_width: width }
    }

    /// A right-aligned column of a fixed width.
    pub const fn right(width: usize) -> Self {
        Self { is_right_aligned: true, width, max_width: width }
    }

    /// Lets [`lines`] widen this column to fit its cells, up to `max_width`.
    pub const fn growing_to(self, max_width: usize) -> Self {
        Self { max_width, ..self }
    }
}

/// Formats one row, with two spaces between its cells and none at its end.
pub fn line(columns: &[Column], row: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut line = String::new();
    for (&Column { is_right_aligned, width, .. }, cell) in columns.iter().zip(row) {
        let cell = cell.as_ref();
        line += &if is_right_aligned {
            format!("{cell:>width$}  ")
        } else {
            format!("{cell:width$}  ")
        };
    }
    line.trim_end().to_owned()
}

/// Formats all rows, with each column widened to fit. It iterates over `rows` twice, so that a long table
/// need not be held in memory.
pub fn lines(
    columns: &[Column],
    rows: impl Iterator<Item = Vec<String>> + Clone,
) -> impl Iterator<Item = String> {
    let mut columns = columns.to_vec();
    for row in rows.clone() {
        for (column, cell) in columns.iter_mut().zip(row) {
            column.width = cell.chars().count().clamp(column.width, column.max_width);
        }
    }
    rows.map(move |row| line(&columns, row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_grow_to_their_limit_and_a_longer_cell_shifts_only_its_own_row() {
        let columns = [Column::left(0).growing_to(4), Column::right(3), Column::left(0)];
        let rows = [["µs", "1", ""], ["longer", "22", "x"]];
        let rows = rows.iter().map(|row| row.map(str::to_owned).to_vec());
        assert!(lines(&columns, rows).eq(["µs      1", "longer   22  x"]));
    }
}
