//! Prints a timeline as a table.

use super::timeline::{names, share_of_floor};
use super::{TimedCommand, Timeline};
use crate::device::Activity;
use crate::launch::in_units;
use crate::table::{self, Column};
use rustc_hash::FxHashMap;
use std::fmt;
use std::time::Duration;

const HEADINGS: [&str; 8] =
    ["device ms", "share", "commands", "moved", "of floor", "call", "algorithm", "shapes"];
const NUMBER: Column = Column::right(0).growing_to(16);
const TEXT: Column = Column::left(0).growing_to(48);
const COLUMNS: [Column; 8] = [NUMBER, NUMBER, NUMBER, NUMBER, NUMBER, TEXT, TEXT, Column::left(0)];

/// What a row stands for, within the scope that it is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject<'a> {
    Scope(&'a str),
    /// All the commands with this operation, algorithm and shapes.
    Call {
        operation: &'a str,
        algorithm: &'a str,
        shapes: &'a str,
    },
}

/// The sums over the commands of one subject.
struct Row<'a> {
    subject: Subject<'a>,
    /// The positions of the rows of the scopes around it, and then its own. Rows sort by this into the order of a tree.
    place: Vec<usize>,
    commands: usize,
    bytes_moved: u64,
    /// `None` if no command has a time.
    device_time: Option<Duration>,
    /// The path of a scope, by which its host time is found.
    scopes: &'a [String],
}

/// The rows of `commands`, and of the scopes with these `paths`: each scope before its contents, and otherwise in the order of their first
/// commands. Scopes with no command come after the others.
fn rows<'a>(commands: &'a [TimedCommand], paths: &[&'a [String]]) -> Vec<Row<'a>> {
    let (mut rows, mut positions) = (Vec::<Row<'_>>::new(), FxHashMap::default());
    let of_commands = commands.iter().map(|command| (&command.scopes[..], Some(command)));
    for (scopes, command) in of_commands.chain(paths.iter().map(|&path| (path, None))) {
        let call = command.map(|TimedCommand { operation, algorithm, shapes, .. }| Subject::Call {
            operation,
            algorithm,
            shapes,
        });
        let mut place = Vec::new();
        for subject in scopes.iter().map(|name| Subject::Scope(name)).chain(call) {
            let position = *positions.entry((place.last().copied(), subject)).or_insert(rows.len());
            place.push(position);
            if position == rows.len() {
                let scopes = &scopes[..place.len().min(scopes.len())];
                rows.push(Row {
                    subject,
                    place: place.clone(),
                    commands: 0,
                    bytes_moved: 0,
                    device_time: None,
                    scopes,
                });
            }
            let (row, Some(command)) = (&mut rows[position], command) else { continue };
            row.commands += 1;
            row.bytes_moved = row.bytes_moved.saturating_add(command.bytes_moved);
            row.device_time =
                row.device_time.into_iter().chain(command.device_time).reduce(|a, b| a + b);
        }
    }
    rows.sort_by(|a, b| a.place.cmp(&b.place));
    rows
}

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", 1e3 * time.as_secs_f64())
}

fn percent(share: Option<f64>) -> String {
    share
        .filter(|share| share.is_finite())
        .map_or("-".to_owned(), |share| format!("{:.0}%", 100.0 * share))
}

impl Timeline {
    /// The time that threads spent inside each scope, by its path.
    fn host_time_of_scopes(&self) -> FxHashMap<Vec<String>, Duration> {
        let mut times = FxHashMap::<_, Duration>::default();
        for scope in self.entries.on_host.iter().filter(|event| event.activity == Activity::Scope) {
            let path = [names(&scope.scopes), vec![scope.name.clone()]].concat();
            *times.entry(path).or_default() += scope.end - scope.start;
        }
        times
    }

    fn write_commands(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, on_host) = (self.device_time(), self.host_time_of_scopes());
        let cells = |row: &Row<'_>| {
            let [name, algorithm, shapes] = match row.subject {
                Subject::Call { operation, algorithm, shapes } => {
                    [operation, algorithm, shapes].map(str::to_owned)
                }
                Subject::Scope(name) => {
                    let host = on_host
                        .get(row.scopes)
                        .map(|&time| format!("{} ms on the host", milliseconds(time)));
                    [
                        format!("{}:", name.replace(char::is_control, " ")),
                        String::new(),
                        host.unwrap_or_default(),
                    ]
                }
            };
            vec![
                row.device_time.map_or("-".to_owned(), milliseconds),
                percent(row.device_time.map(|time| time.div_duration_f64(total))),
                row.commands.to_string(),
                in_units(row.bytes_moved),
                percent(share_of_floor(
                    row.bytes_moved,
                    row.device_time,
                    self.floor_bytes_per_second,
                )),
                "  ".repeat(row.place.len() - 1) + &name,
                algorithm,
                shapes,
            ]
        };
        let mut paths: Vec<_> = on_host.keys().map(Vec::as_slice).collect();
        paths.sort_unstable();
        let rows = rows(&self.commands, &paths);
        let all = [HEADINGS.map(str::to_owned).to_vec()].into_iter().chain(rows.iter().map(cells));
        table::lines(&COLUMNS, all).try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_commands(f)?;
        write!(f, "\ndevice: {} commands", self.commands.len())?;
        if self.commands.iter().any(|command| command.device_time.is_some()) {
            write!(f, " in {} ms", milliseconds(self.device_time()))?;
        }
        if let Some(rate) = self.floor_bytes_per_second {
            write!(f, "; the floor moves {:.1} GB/s", rate / 1e9)?;
        }
        let [working, waiting] = [self.host_time, self.waiting_time].map(milliseconds);
        write!(f, "\nhost: {working} ms in the library, and {waiting} ms waiting for the device")?;
        write!(
            f,
            "\nmemory: {} live, {} at the peak",
            in_units(self.live_bytes),
            in_units(self.peak_bytes)
        )?;
        write!(f, "\npipelines built: {}", self.builds.len())?;
        for build in &self.builds {
            write!(
                f,
                "\n  {:>9} ms  {}  {}",
                milliseconds(build.host_time),
                build.operation,
                build.kernel
            )?;
        }
        self.missing.iter().try_for_each(|sentence| write!(f, "\n{sentence}"))
    }
}
