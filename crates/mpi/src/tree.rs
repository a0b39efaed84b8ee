//! The one exchange that every call is made of: messages merge up a binomial tree, and the outcome comes down it again.
//! A failure travels as a message does, so a rank that has failed meets the others in whichever exchange they are.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use std::cell::Cell;

/// MPI counts in an `int`.
const MAX_PIECE: usize = 1 << 30;

pub(crate) struct Message {
    /// The rank that has failed, if one has.
    pub(crate) failed: Option<usize>,
    /// The cause of that; or else what the bytes are, on which all must agree.
    pub(crate) text: String,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) struct Tree {
    /// Our own, so that no message meets one of the caller's.
    communicator: SimpleCommunicator,
    pub(crate) sent: Cell<u64>,
}

impl Message {
    pub(crate) fn failure(rank: usize, cause: impl std::fmt::Display) -> Self {
        Self { failed: Some(rank), text: cause.to_string(), bytes: Vec::new() }
    }
}

impl Tree {
    pub(crate) fn new(communicator: &impl Communicator) -> Self {
        Self { communicator: communicator.duplicate(), sent: Cell::new(0) }
    }

    pub(crate) fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    pub(crate) fn size(&self) -> usize {
        self.communicator.size() as usize
    }

    /// `merge` gets what the lower ranks have come to, and a child's message with its rank.
    pub(crate) fn exchange(
        &self,
        own: Message,
        mut merge: impl FnMut(Message, Message, usize) -> Message,
    ) -> Message {
        let (rank, size) = (self.rank(), self.size());
        // A rank's parent is itself less its lowest bit, and its children add one of the bits below that.
        let below = rank.trailing_zeros().min(size.next_power_of_two().ilog2());
        let children = (0..below).map(|bit| rank + (1 << bit)).filter(|&child| child < size);
        let mut outcome =
            children.clone().fold(own, |ours, child| merge(ours, self.receive(child), child));
        if rank > 0 {
            let parent = rank & (rank - 1);
            self.send(&outcome, parent);
            outcome = self.receive(parent);
        }
        children.rev().for_each(|child| self.send(&outcome, child));
        outcome
    }

    fn send(&self, Message { failed, text, bytes }: &Message, to: usize) {
        let process = self.communicator.process_at_rank(to as i32);
        let header = [failed.map_or(0, |rank| rank + 1), text.len(), bytes.len()]
            .map(|number| number as u64);
        process.send(&header[..]);
        text.as_bytes()
            .chunks(MAX_PIECE)
            .chain(bytes.chunks(MAX_PIECE))
            .for_each(|piece| process.send(piece));
        self.sent.set(self.sent.get() + (size_of_val(&header) + text.len() + bytes.len()) as u64);
    }

    fn receive(&self, from: usize) -> Message {
        let (process, mut header) = (self.communicator.process_at_rank(from as i32), [0u64; 3]);
        process.receive_into(&mut header[..]);
        let [failed, text, bytes] = header.map(|number| number as usize);
        let [text, bytes] = [text, bytes].map(|len| {
            let mut all = vec![0u8; len];
            for piece in all.chunks_mut(MAX_PIECE) {
                process.receive_into(piece);
            }
            all
        });
        Message {
            failed: failed.checked_sub(1),
            text: String::from_utf8_lossy(&text).into_owned(),
            bytes,
        }
    }
}
