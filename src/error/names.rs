//! Lists names in a message, which stays short however many there are.

/// A list of names that takes no more bytes than this is shown whole.
const ROOM: usize = 300;
/// How many names are shown of a list that is too long.
const FEW: usize = 5;
/// Only this many letters of a name are shown or compared, since a file can have names of any
/// length.
const MAX_LETTERS: usize = 120;

/// The end of a message for the unknown name `wanted`: the number of `known` names, and either all
/// of them or the few nearest to it.
pub(super) fn offer(wanted: &str, known: &[String]) -> String {
    if fits(known) {
        return format!("{}: {}", known.len(), joined(known));
    }
    let folded = |name: &str| format!("{name:.MAX_LETTERS$}").to_lowercase();
    let (wanted, mut ranked) = (folded(wanted), Vec::from_iter(known));
    // Names that contain `wanted` come first. Users most often leave out a prefix such as
    // `model.layers.`, which may be so long that edit distance alone would miss the name.
    ranked.sort_by_cached_key(|name| {
        let name = folded(name);
        (!name.contains(&wanted), strsim::osa_distance(&wanted, &name))
    });
    format!("{}, and the nearest are: {}", known.len(), joined(ranked.into_iter().take(FEW)))
}

/// All the `known` names, or the first few and the number of the others.
pub(super) fn first(known: &[String]) -> String {
    if fits(known) || known.len() <= FEW {
        return joined(known);
    }
    format!("{} and {} more", joined(&known[..FEW]), known.len() - FEW)
}

fn fits(names: &[String]) -> bool {
    names.iter().map(|name| name.len() + ", ".len()).sum::<usize>() <= ROOM
}

/// `names` with commas between them, each cut to [`MAX_LETTERS`] and with its control characters
/// escaped.
fn joined<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let shown = |name: &String| match name.char_indices().nth(MAX_LETTERS) {
        Some((end, _)) => format!("{}...", name[..end].escape_debug()),
        None => name.escape_debug().to_string(),
    };
    names.into_iter().map(shown).collect::<Vec<_>>().join(", ")
}
