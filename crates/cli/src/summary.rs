//! What a profile gains, in words.

use crate::text::printable;
use std::io::{self, Write};
use vkarray::Timing;
use vkarray::table::{self, Column};
use vkarray::tune::TunedClass;

const HEADINGS: [&str; 7] =
    ["operation", "class", "outputs", "elements", "by score", "winner", "gain"];
const COLUMNS: [Column; HEADINGS.len()] = [Column::left(0).growing_to(60); HEADINGS.len()];

/// For each device, a row for each class, and what they come to.
pub(crate) fn print_table(classes: &[TunedClass], out: &mut impl Write) -> io::Result<()> {
    if classes.is_empty() {
        return writeln!(out, "the profile has no timings");
    }
    for (position, classes) in classes.chunk_by(|a, b| a.device == b.device).enumerate() {
        let gap = if position > 0 { "\n" } else { "" };
        writeln!(out, "{gap}{}", printable(&classes[0].device))?;
        let headings = HEADINGS.map(str::to_owned).to_vec();
        for line in table::lines(&COLUMNS, [headings].into_iter().chain(classes.iter().map(row))) {
            writeln!(out, "{line}")?;
        }
        writeln!(out, "{}", gains(classes))?;
    }
    Ok(())
}

fn row(class: &TunedClass) -> Vec<String> {
    let [outputs, elements, _] = class.log2_sizes.map(|log2| format!("2^{log2}"));
    let gain = class.gain().map(|gain| format!("{gain:.2}×")).unwrap_or_default();
    let (operation, kind) = (printable(&class.operation).into_owned(), kind(class));
    vec![
        operation,
        kind,
        outputs,
        elements,
        timed(class.chosen_by_score()),
        timed(class.winner()),
        gain,
    ]
}

/// The kind of `class`, followed by its third size and its batch if it has those.
pub(crate) fn kind(class: &TunedClass) -> String {
    let sizes = [(" by 2^", class.log2_sizes[2]), (", batch 2^", class.log2_batch)]
        .into_iter()
        .filter(|&(_, log2)| log2 > 0);
    sizes.fold(printable(&class.kind).into_owned(), |kind, (words, log2)| {
        format!("{kind}{words}{log2}")
    })
}

pub(crate) fn timed(timing: Option<&Timing>) -> String {
    let Some(Timing { algorithm, variant, time, .. }) = timing else { return "none".to_owned() };
    let time = time.map_or("wrong".to_owned(), |time| format!("{time:.1?}"));
    format!("{} ({time})", printable(&format!("{algorithm}{variant}")))
}

/// One line on how much faster the winners are than what the scores choose.
pub(crate) fn gains(classes: &[TunedClass]) -> String {
    if classes.is_empty() {
        return "no gain: nothing was tuned, for want of time, of memory or of a right candidate"
            .to_owned();
    }
    if let [only] = classes {
        let (default, winner) = (timed(only.chosen_by_score()), timed(only.winner()));
        return match only.gain() {
            _ if only.winner() == only.chosen_by_score() => {
                format!("no gain: nothing clearly beats {default}")
            }
            Some(gain) => format!("gain: {winner} is {gain:.2} times as fast as {default}"),
            None => format!("gain: {winner} takes the place of {default}"),
        };
    }
    let changed = classes.iter().filter(|class| class.winner() != class.chosen_by_score()).count();
    let gains: Vec<_> = classes.iter().filter_map(TunedClass::gain).collect();
    if changed == 0 || gains.is_empty() {
        return format!("gain: {changed} of {} classes change their choice", classes.len());
    }
    let mean = (gains.iter().map(|gain| gain.ln()).sum::<f64>() / gains.len() as f64).exp();
    let most = gains.into_iter().fold(1.0, f64::max);
    format!(
        "gain: {changed} of {} classes change their choice; {mean:.2} times as fast in geometric \
         mean, and {most:.2} at most",
        classes.len()
    )
}
