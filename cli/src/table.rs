//! Lays rows out in columns that fit the terminal.

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};

/// Aligns cells that are already escaped. On a terminal, rows are cut to its width.
pub(crate) fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    /// One long cell should not push every other row to the right.
    const WIDEST: usize = 60;
    let headings = headings.map(|heading| style(heading).bold().to_string());
    let all = || std::iter::once(&headings).chain(rows);
    let widths: [usize; N] = std::array::from_fn(|column| {
        all().map(|row| measure_text_width(&row[column])).filter(|width| *width <= WIDEST).max().unwrap_or(0)
    });
    let screen = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    let format = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        let text = cells.collect::<Vec<_>>().join("  ");
        // The first cell is a name that the user will want to copy, so it is never cut.
        let first = row.first().map_or(0, |name| measure_text_width(name) + 3);
        truncate_str(text.trim_end(), screen.unwrap_or(usize::MAX).max(first), "…").into_owned()
    };
    all().map(format).collect::<Vec<_>>().join("\n")
}

/// A table whose last column is prose. Where a terminal leaves that no room, it goes under its row.
pub(crate) fn described_table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    const NARROWEST: usize = 30;
    let Some((_, screen)) = Term::stdout().size_checked() else { return table(headings, rows) };
    let screen = usize::from(screen);
    let (mut bare_headings, mut bare_rows) = (headings, rows.to_vec());
    bare_headings[N - 1] = "";
    let texts: Vec<_> = bare_rows.iter_mut().map(|row| std::mem::take(&mut row[N - 1])).collect();
    let bare = table(bare_headings, &bare_rows);
    if bare.lines().all(|row| measure_text_width(row) + NARROWEST <= screen) {
        return table(headings, rows);
    }
    let under = |text: &String| match text.is_empty() {
        true => String::new(),
        false => format!("\n{}", style(truncate_str(&format!("  {text}"), screen, "…")).dim()),
    };
    let texts = std::iter::once(String::new()).chain(texts.iter().map(under));
    bare.lines().zip(texts).map(|(row, text)| format!("{row}{text}")).collect::<Vec<_>>().join("\n")
}
