//! Sorting short lists, such as the axes of an array or the operands of a kernel.

/// Sorts `items` stably by insertion, which takes quadratic time. The standard sort does the same for
/// short lists, but adds up to 15 KB of code to a program for each closure that it is given.
pub(crate) fn sort_short<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    for end in 1..items.len() {
        let mut at = end;
        while at > 0 && key(&items[at - 1]) > key(&items[at]) {
            items.swap(at - 1, at);
            at -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::sort_short;

    #[test]
    fn short_lists_sort_as_the_standard_stable_sort_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..40 {
            let mut items = Vec::from_iter((0..length).map(|at| (random.u8(..5), at)));
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            sort_short(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
