//! Draws which algorithm wins over the sizes: a panel for each kind of call, with a cell for each class.

use crate::summary;
use crate::text::printable;
use std::collections::{BTreeMap, BTreeSet};
use svg::node::element::{Group, Rectangle, Text, Title};
use svg::{Document, Node};
use vkarray::tune::TunedClass;

const PAGE_WIDTH: usize = 900;
const MARGIN: usize = 16;
const LINE: usize = 20;
/// About the width of a letter.
const LETTER: usize = 7;
const CELL: (usize, usize) = (29, 19);
/// The room for a panel's labels, to the left of its cells.
const LABELS: usize = 46;
/// Light enough to write on, and apart for the colour-blind. Further algorithms add a frame.
const COLOURS: [&str; 9] = [
    "#77aadd", "#ee8866", "#eedd88", "#ffaabb", "#99ddff", "#44bb99", "#bbcc33", "#aaaa00",
    "#dddddd",
];

/// Places boxes from left to right, and then on the next row.
#[derive(Default)]
struct Page {
    content: Group,
    left: usize,
    top: usize,
    row_height: usize,
    width: usize,
}

impl Page {
    fn place(&mut self, figure: Group, (width, height): (usize, usize)) {
        if self.left + width > PAGE_WIDTH {
            self.end_row();
        }
        let (x, y) = (MARGIN + self.left, MARGIN + self.top);
        self.content.append(figure.set("transform", format!("translate({x} {y})")));
        self.width = self.width.max(self.left + width);
        (self.left, self.row_height) = (self.left + width + MARGIN, self.row_height.max(height));
    }

    fn write(&mut self, line: &str, weight: &str) {
        self.end_row();
        let figure = Group::new().add(text(line, (0, 12)).set("font-weight", weight));
        self.place(figure, (text_width(line), LINE));
        self.end_row();
    }

    fn end_row(&mut self) {
        (self.left, self.top, self.row_height) = (0, self.top + self.row_height, 0);
    }
}

pub(crate) fn draw(classes: &[TunedClass]) -> Document {
    let mut wins = BTreeMap::<&str, usize>::new();
    for winner in classes.iter().filter_map(TunedClass::winner) {
        *wins.entry(&winner.algorithm).or_default() += 1;
    }
    let mut ranked: Vec<_> = wins.into_iter().collect();
    ranked.sort_by_key(|&(_, wins)| std::cmp::Reverse(wins));
    let ranks = ranked.iter().map(|&(name, _)| name).zip(0..);

    let mut page = Page::default();
    page.write("The fastest algorithm for each size of call", "bold");
    page.write(
        "A number is how many times as fast it is as the one that the scores choose.",
        "normal",
    );
    for (name, rank) in ranks.clone() {
        let name = printable(name);
        let key = Group::new().add(cell((0, 0), rank)).add(text(&name, (CELL.0 + 4, 13)));
        page.place(key, (CELL.0 + text_width(&name), LINE + MARGIN / 2));
    }
    let ranks: BTreeMap<_, _> = ranks.collect();
    for classes in classes.chunk_by(|a, b| a.device == b.device) {
        page.write(&printable(&classes[0].device), "bold");
        let mut panels = BTreeMap::<_, Vec<_>>::new();
        for class in classes {
            // A panel whose classes vary in only one size is a single row, so such panels are sorted together.
            let has_one_size = class.log2_sizes[1] == 0;
            let title = format!("{}, {}", printable(&class.operation), summary::kind(class));
            panels.entry((has_one_size, title)).or_default().push(class);
        }
        for ((_, title), classes) in panels {
            let (figure, size) = panel(&title, &classes, &ranks);
            page.place(figure, size);
        }
    }
    page.end_row();
    let (width, height) = (page.width + 2 * MARGIN, page.top + 2 * MARGIN);
    Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"))
        .add(page.content)
}

/// Outputs grow to the right, and the elements of each upwards. Only sizes that were timed get a place.
fn panel(
    title: &str,
    classes: &[&TunedClass],
    ranks: &BTreeMap<&str, usize>,
) -> (Group, (usize, usize)) {
    let sizes = |axis: usize| -> Vec<u8> {
        let distinct: BTreeSet<_> = classes.iter().map(|class| class.log2_sizes[axis]).collect();
        distinct.into_iter().collect()
    };
    let (columns, rows) = (sizes(0), sizes(1));
    let bottom = LINE + rows.len() * CELL.1;
    let left_of = |log2: u8| LABELS + columns.partition_point(|&other| other < log2) * CELL.0;
    let top_of = |log2: u8| bottom - rows.partition_point(|&other| other <= log2) * CELL.1;
    let small = |words: &str, at| text(words, at).set("font-size", 10).set("text-anchor", "middle");

    let mut figure = Group::new().add(text(title, (0, 12)));
    for &log2 in &columns {
        figure.append(small(&power(log2), (left_of(log2) + CELL.0 / 2, bottom + 12)));
    }
    figure.append(small("outputs", (LABELS + columns.len() * CELL.0 / 2, bottom + 25)));
    if rows != [0] {
        for &log2 in &rows {
            let label = small(&power(log2), (LABELS - 3, top_of(log2) + 13));
            figure.append(label.set("text-anchor", "end"));
        }
        let turned = format!("translate(10 {}) rotate(-90)", LINE.midpoint(bottom).max(2 * LINE));
        figure.append(small("elements", (0, 0)).set("transform", turned));
    }
    for class in classes {
        let ([outputs, elements, _], winner) = (class.log2_sizes, class.winner());
        let (x, y) = (left_of(outputs), top_of(elements));
        let Some(&rank) = winner.and_then(|winner| ranks.get(&*winner.algorithm)) else { continue };
        let mut mark = Group::new().add(Title::new(summary::timed(winner))).add(cell((x, y), rank));
        if let Some(gain) = class.gain().filter(|&gain| gain >= 1.05) {
            let digits = usize::from(gain < 9.95);
            mark.append(small(&format!("{gain:.digits$}"), (x + CELL.0 / 2, y + 13)));
        }
        figure.append(mark);
    }
    (figure, (text_width(title).max(LABELS + columns.len() * CELL.0), bottom + 2 * LINE))
}

/// In the look of the algorithm with this `rank` by its wins.
fn cell((x, y): (usize, usize), rank: usize) -> Rectangle {
    let sized = Rectangle::new().set("width", CELL.0 - 2).set("height", CELL.1 - 2);
    let plain = sized.set("x", x + 1).set("y", y + 1).set("fill", COLOURS[rank % COLOURS.len()]);
    match rank / COLOURS.len() {
        0 => plain,
        lap => plain
            .set("stroke", "black")
            .set("stroke-width", 2)
            .set("stroke-dasharray", 2 * (lap - 1)),
    }
}

fn text(words: &str, (x, y): (usize, usize)) -> Text {
    Text::new(words).set("x", x).set("y", y)
}

fn text_width(words: &str) -> usize {
    words.chars().count() * LETTER
}

/// 2 to the power `log2`, as 64, 4K or 16M.
fn power(log2: u8) -> String {
    match ["", "K", "M", "G"].get(usize::from(log2 / 10)) {
        Some(unit) => format!("{}{unit}", 1 << (log2 % 10)),
        None => format!("2^{log2}"),
    }
}
