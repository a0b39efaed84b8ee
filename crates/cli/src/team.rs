//! The processes that share a job: this one alone, or with `--mpi` all the ranks.

use crate::failure::Failure;
use std::ops::Range;
use std::process::ExitCode;
use vkarray::{Array, Context, Mergeable, QuantileSearch};

pub(crate) enum Team {
    Alone,
    #[cfg(feature = "mpi")]
    Ranks(vkarray_mpi::Ranks),
}

/// Runs `work`, prints any failure, and gives the exit status. With `mpi`, one rank's failure ends them all.
pub(crate) fn run_and_report(
    mpi: bool,
    work: impl FnOnce(&Team) -> Result<(), Failure>,
) -> ExitCode {
    let report =
        |outcome: Result<(), Failure>| outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    if !mpi {
        return report(work(&Team::Alone));
    }
    #[cfg(feature = "mpi")]
    if let Some((universe, _)) =
        vkarray_mpi::mpi::initialize_with_threading(vkarray_mpi::mpi::Threading::Funneled)
    {
        let team = Team::Ranks(vkarray_mpi::Ranks::new(&universe.world()));
        // Reported before MPI is finalised, since `mpirun` ends all ranks once one has exited.
        return report(if let Team::Ranks(ranks) = &team {
            ranks.together(|| work(&team))
        } else {
            work(&team)
        });
    }
    report(Err(Failure::Usage(
        "--mpi needs the command to be built with its feature `mpi`".to_owned(),
    )))
}

#[cfg(feature = "mpi")]
impl From<vkarray_mpi::Error> for Failure {
    fn from(error: vkarray_mpi::Error) -> Self {
        match error {
            vkarray_mpi::Error::Library(own) => own.into(),
            other => Self::Rank(other.to_string()),
        }
    }
}

/// `$shared` with the ranks, or `$alone`.
macro_rules! either {
    ($team:expr, $alone:expr, $ranks:ident => $shared:expr) => {
        match $team {
            Team::Alone => $alone,
            #[cfg(feature = "mpi")]
            Team::Ranks($ranks) => $shared,
        }
    };
}

#[cfg_attr(
    not(feature = "mpi"),
    allow(unused_variables, reason = "one process has nothing to exchange")
)]
impl Team {
    pub(crate) fn size(&self) -> usize {
        either!(self, 1, ranks => ranks.size())
    }

    /// Whether this is the process that shows and saves the results.
    pub(crate) fn leads(&self) -> bool {
        either!(self, true, ranks => ranks.rank() == 0)
    }

    pub(crate) fn own_range(&self, len: usize) -> Range<usize> {
        either!(self, 0..len, ranks => ranks.own_range(len))
    }

    /// None leaves the choice to the library.
    pub(crate) fn device(&self) -> Result<Option<String>, Failure> {
        let is_named = std::env::var_os("VKARRAY_DEVICE").is_some_and(|name| !name.is_empty());
        Ok(
            either!(self, None, ranks => if is_named { None } else { Some(ranks.device()?.to_string()) }),
        )
    }

    pub(crate) fn bytes_sent(&self) -> u64 {
        either!(self, 0, ranks => ranks.bytes_sent())
    }

    pub(crate) fn agree(&self, description: &str) -> Result<(), Failure> {
        either!(self, Ok(()), ranks => Ok(ranks.agree(description)?))
    }

    /// Compares an array that each rank has read whole. Ranks with different copies would merge figures that do not go together.
    pub(crate) fn agree_on_array(&self, what: &str, own: Option<&Array>) -> Result<(), Failure> {
        match own {
            _ if self.size() == 1 => Ok(()),
            None => self.agree(&format!("no {what}")),
            Some(own) => {
                let (dtype, checksum) = (own.dtype(), crc32fast::hash(&own.to_bytes()?));
                self.agree(&format!("{dtype} {what} with the checksum {checksum:08x}"))
            }
        }
    }

    pub(crate) fn all_reduce<P: Mergeable>(&self, gpu: &Context, own: P) -> Result<P, Failure> {
        Ok(either!(self, own, ranks => ranks.all_reduce(gpu, &own)?))
    }

    pub(crate) fn end_pass(&self, search: &mut QuantileSearch) -> Result<Option<Array>, Failure> {
        Ok(either!(self, search.end_pass()?, ranks => ranks.end_pass(search)?))
    }

    /// Of an array of u64.
    pub(crate) fn add_up(&self, what: &str, own: Array) -> Result<Array, Failure> {
        Ok(either!(self, own, ranks => {
            let mut counts = own.to_vec()?;
            ranks.add_up(what, &mut counts)?;
            own.context().array(&counts, own.shape())?
        }))
    }

    pub(crate) fn all_reduce_bytes(
        &self,
        what: &str,
        own: Vec<u8>,
        merge: fn(&[u8], &[u8]) -> Vec<u8>,
    ) -> Result<Vec<u8>, Failure> {
        Ok(either!(self, own, ranks => ranks.all_reduce_bytes(what, own, |a, b| Ok(merge(a, b)))?))
    }
}
