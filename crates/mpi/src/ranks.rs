//! What the ranks of a communicator find together.

use crate::tree::{Message, Tree};
use crate::{Error, Result};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::cell::OnceCell;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use vkarray::{Array, Context, Expr, Mergeable, Quantile, QuantileSearch, Reduce};

/// The ranks of a communicator, as one of them sees them. Drop it before MPI is finalised.
pub struct Ranks {
    tree: Tree,
    local_rank: usize,
    /// All ranks learn of it in the same exchange, and then exchange nothing more.
    failure: OnceCell<Error>,
}

impl Ranks {
    /// The ranks of `communicator`, all of which must call this. With an intercommunicator, this rank stands alone, and each call that
    /// needs the others gives [`Error::Intercommunicator`].
    pub fn new(communicator: &impl Communicator) -> Self {
        if communicator.test_inter() {
            let tree = Tree::new(&SimpleCommunicator::self_comm());
            return Self { tree, local_rank: 0, failure: Error::Intercommunicator.into() };
        }
        let local_rank = communicator.split_shared(communicator.rank()).rank() as usize;
        Self { tree: Tree::new(communicator), local_rank, failure: OnceCell::new() }
    }

    /// This process's, from 0.
    pub fn rank(&self) -> usize {
        self.tree.rank()
    }

    /// How many there are.
    pub fn size(&self) -> usize {
        self.tree.size()
    }

    /// This rank's part of `len` rows. It may be empty.
    pub fn own_range(&self, len: usize) -> Range<usize> {
        let start = |rank: usize| (len as u128 * rank as u128 / self.size() as u128) as usize;
        start(self.rank())..start(self.rank() + 1)
    }

    /// An index into [`Context::devices`]. The ranks of one machine take its devices of the best kind in turn.
    ///
    /// # Errors
    /// As for that.
    pub fn device(&self) -> Result<usize> {
        let kinds: Vec<_> = Context::devices()?.iter().map(|device| device.kind()).collect();
        let best: Vec<_> =
            (0..kinds.len()).filter(|&index| Some(&kinds[index]) == kinds.iter().min()).collect();
        Ok(best.get(self.local_rank % best.len().max(1)).copied().unwrap_or(0))
    }

    /// What this rank has sent so far.
    pub fn bytes_sent(&self) -> u64 {
        self.tree.sent.get()
    }

    /// Merges every rank's partial statistics, and gives the outcome on `gpu`.
    ///
    /// # Errors
    /// Any rank fails, or their statistics cannot be merged.
    pub fn all_reduce<P: Mergeable>(&self, gpu: &Context, own: &P) -> Result<P> {
        self.together(|| {
            let merged =
                self.all_reduce_bytes("partial statistics", own.to_bytes()?, P::merge_bytes)?;
            Ok(P::from_bytes(gpu, &merged)?)
        })
    }

    /// [`Array::quantile`] of all ranks' elements, which may differ only in their extents along the reduced axes.
    ///
    /// # Errors
    /// Any rank fails, or they differ otherwise.
    pub fn quantile(
        &self,
        own: impl Into<Expr>,
        q: impl Into<Quantile>,
        reduce: impl Into<Reduce>,
    ) -> Result<Array> {
        let (own, mut search) = (own.into(), QuantileSearch::new(q, reduce));
        self.together(|| {
            loop {
                search.add(&own)?;
                if let Some(found) = self.end_pass(&mut search)? {
                    return Ok(found);
                }
            }
        })
    }

    /// [`QuantileSearch::end_pass`], with the counts of every rank's search.
    ///
    /// # Errors
    /// Any rank fails, or their searches differ.
    pub fn end_pass(&self, search: &mut QuantileSearch) -> Result<Option<Array>> {
        self.together(|| search.end_shared_pass(|what, counts| self.add_up(what, counts)))
    }

    /// Adds every rank's `counts` to ours. All must say alike `what` they are.
    ///
    /// # Errors
    /// Any rank has failed, or they differ in that or in the length.
    pub fn add_up(&self, what: &str, counts: &mut [u64]) -> Result<()> {
        let add = |ours: &[u8], theirs: &[u8]| {
            Ok(numbers(ours)
                .zip(numbers(theirs))
                .flat_map(|(a, b)| a.wrapping_add(b).to_le_bytes())
                .collect())
        };
        let own = counts.iter().flat_map(|count| count.to_le_bytes()).collect();
        let totals =
            self.all_reduce_bytes(&format!("{} counts for {what}", counts.len()), own, add)?;
        for (count, total) in counts.iter_mut().zip(numbers(&totals)) {
            *count = total;
        }
        Ok(())
    }

    /// Merges every rank's bytes, with those of lower ranks on the left. All must say alike `what` they are.
    ///
    /// # Errors
    /// Any rank has failed, they differ in that, or `merge` fails.
    pub fn all_reduce_bytes(
        &self,
        what: &str,
        own: Vec<u8>,
        merge: impl Fn(&[u8], &[u8]) -> vkarray::Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        self.exchange(Message { failed: None, text: what.to_owned(), bytes: own }, &merge)
    }

    /// Compares a description, such as of a shape, with those of the other ranks.
    ///
    /// # Errors
    /// They differ, or any rank has failed.
    pub fn agree(&self, description: &str) -> Result<()> {
        self.all_reduce_bytes(description, Vec::new(), |_, _| Ok(Vec::new())).map(drop)
    }

    /// Runs `work`, and succeeds only if that does on every rank. A rank whose work fails or panics tells the others in the
    /// next call that they make, within their own work or at its end.
    ///
    /// # Errors
    /// The error of this rank's own work, or [`Error::RankFailed`] if only another rank failed.
    pub fn together<T, E: Display + From<Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let tell = |cause: &dyn Display| {
            drop(self.exchange(Message::failure(self.rank(), cause), &|_, _| Ok(Vec::new())))
        };
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(done)) => Ok(self.agree("come to the end of its work").map(|()| done)?),
            Ok(Err(error)) => {
                tell(&error);
                Err(error)
            }
            Err(panic) => {
                tell(&"it panicked");
                resume_unwind(panic)
            }
        }
    }

    fn exchange(&self, own: Message, merge: &Merge<'_>) -> Result<Vec<u8>> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let outcome =
            self.tree.exchange(own, |ours, theirs, child| match (ours.failed, theirs.failed) {
                (Some(_), _) => ours,
                (_, Some(_)) => theirs,
                _ if ours.text != theirs.text => Message::failure(
                    child,
                    format_args!(
                        "it has {}, but rank {} has {}",
                        theirs.text,
                        self.rank(),
                        ours.text
                    ),
                ),
                _ => match catch_unwind(AssertUnwindSafe(|| merge(&ours.bytes, &theirs.bytes))) {
                    Ok(Ok(bytes)) => Message { bytes, ..ours },
                    Ok(Err(error)) => Message::failure(child, error),
                    Err(_) => Message::failure(child, "merging its bytes panicked"),
                },
            });
        match outcome.failed {
            Some(rank) => Err(self
                .failure
                .get_or_init(|| Error::RankFailed { rank, cause: outcome.text })
                .clone()),
            None => Ok(outcome.bytes),
        }
    }
}

type Merge<'a> = dyn Fn(&[u8], &[u8]) -> vkarray::Result<Vec<u8>> + 'a;

fn numbers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes))
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Ranks({} of {})", self.rank(), self.size())
    }
}
