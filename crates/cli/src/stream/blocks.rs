//! Hands a file to a statistic block by block, and puts the blocks' results together.

use super::Results;
use super::cover::{Cover, Ranges};
use crate::call::Companions;
use crate::failure::Failure;
use crate::operand::Source;
use crate::team::Team;
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::VecDeque;
use std::ops::Range;
use vkarray::{Array, Axes, Completion, Context, DType};

/// The device works on these while the next is read.
const CHUNKS_IN_FLIGHT: usize = 2;

/// What a statistic needs.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    /// The most lines of a block, if that is one chunk of one process.
    pub(crate) whole_lines: usize,
    /// The most otherwise.
    pub(crate) gathered_lines: usize,
    /// For the progress bar.
    pub(crate) passes: usize,
    /// Where a result has a list for each line, whether that is its last axis and not its first.
    pub(crate) lists_come_last: bool,
}

/// A file that is reduced over some axes.
pub(crate) struct Stream<'a> {
    gpu: &'a Context,
    team: &'a Team,
    x: Source,
    companions: Companions<Source>,
    /// With the reduced axes in place.
    mean: Option<Array>,
    groups: Option<usize>,
    /// Whether the mask and the weights are vectors along the reduced axis, as keys are, and do not broadcast.
    selects_along_axis: bool,
    /// Whether the weights are a vector that lies along the one reduced axis.
    has_weights_in_line: bool,
    cover: Cover,
    chunk_bytes: usize,
    in_flight: VecDeque<Completion>,
    bar: ProgressBar,
}

/// Some lines, or this process's share of them.
pub(crate) struct Block<'s, 'a> {
    stream: &'s mut Stream<'a>,
    /// The processes that have the other shares.
    pub(crate) team: &'a Team,
    ranges: Ranges,
    /// If there is only one, it is read once.
    only_chunk: Option<Chunk>,
}

#[derive(Clone)]
pub(crate) struct Chunk {
    pub(crate) x: Array,
    pub(crate) companions: Companions<Array>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(
        gpu: &'a Context,
        team: &'a Team,
        x: Source,
        axes: &Axes,
        chunk_bytes: usize,
    ) -> Result<Self, Failure> {
        let (shape, dtype, is_column_major) =
            (x.stored.shape(), x.stored.dtype(), x.stored.is_column_major());
        team.agree(&format!(
            "{dtype} of shape {shape:?}{}",
            if is_column_major { " in Fortran's order" } else { "" }
        ))?;
        team.agree(&format!("the axes {axes:?} and chunks of {chunk_bytes} bytes"))?;
        let axes = axes.resolve(shape.len())?;
        let cover = Cover::new(
            shape,
            (0..shape.len()).map(|axis| !axes.contains(axis)).collect(),
            is_column_major,
        );
        let shows = team.leads() && x.bytes() > chunk_bytes as u128;
        let bar = if shows { ProgressBar::new(0) } else { ProgressBar::hidden() };
        let bar = ProgressStyle::with_template("{wide_bar} {percent}% {eta}")
            .into_iter()
            .fold(bar, ProgressBar::with_style);
        let (companions, mean, groups, selects_along_axis, has_weights_in_line, in_flight) =
            Default::default();
        Ok(Self {
            gpu,
            team,
            x,
            companions,
            mean,
            groups,
            selects_along_axis,
            has_weights_in_line,
            cover,
            chunk_bytes,
            in_flight,
            bar,
        })
    }

    /// Adds the files that are read along with the elements. The caller has checked their shapes.
    pub(super) fn accompany(
        &mut self,
        mut companions: Companions<Source>,
        groups: Option<usize>,
        selects_along_axis: bool,
    ) -> Result<(), Failure> {
        let described: Vec<_> =
            companions.values().map(|file| (file.stored.dtype(), file.stored.shape())).collect();
        self.team.agree(&format!("other files of {described:?}"))?;
        if let Some(mut mean) = companions.remove("mean") {
            let shape: Vec<_> = self
                .cover
                .shape
                .iter()
                .zip(&self.cover.kept)
                .map(|(&extent, &kept)| if kept { extent } else { 1 })
                .collect();
            self.mean = Some(mean.upload(self.gpu)?.contiguous()?.reshape(shape)?);
        }
        self.team.agree_on_array("means", self.mean.as_ref())?;
        let reduced: Vec<_> =
            self.reduced_axes().iter().map(|&axis| self.cover.shape[axis as usize]).collect();
        let is_in_line = |weights: &Source| reduced.len() == 1 && weights.stored.shape() == reduced;
        self.has_weights_in_line = companions.get("weights").is_some_and(is_in_line);
        (self.companions, self.groups, self.selects_along_axis) =
            (companions, groups, selects_along_axis);
        Ok(())
    }

    pub(crate) fn dtype(&self) -> DType {
        self.x.stored.dtype()
    }

    pub(super) fn has_weights(&self) -> bool {
        self.companions.contains_key("weights")
    }

    pub(crate) fn reduced_axes(&self) -> Vec<isize> {
        (0..).zip(&self.cover.kept).filter(|(_, kept)| !**kept).map(|(axis, _)| axis).collect()
    }

    /// All the lines at once, for one pass.
    pub(super) fn one_block(&mut self) -> Result<Block<'_, 'a>, Failure> {
        self.cover = self.cover.of_all_lines(self.chunk_elements());
        self.first_block()
    }

    /// All the elements as one line, for one pass.
    pub(super) fn as_one_line<T>(
        &mut self,
        gather: impl FnOnce(&mut Block<'_, 'a>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let flat = Cover::new(
            &self.cover.shape,
            vec![false; self.cover.kept.len()],
            self.x.stored.is_column_major(),
        );
        let (own, companions) =
            (std::mem::replace(&mut self.cover, flat), std::mem::take(&mut self.companions));
        let outcome = self.one_block().and_then(|mut block| gather(&mut block));
        (self.cover, self.companions) = (own, companions);
        outcome
    }

    /// `gather` gives a block's results, whose elements are in the order of the whole results'.
    pub(crate) fn by_blocks(
        &mut self,
        plan: Plan,
        results: &Results,
        mut gather: impl FnMut(&mut Block<'_, 'a>) -> Result<Vec<Array>, Failure>,
    ) -> Result<Vec<Array>, Failure> {
        let is_dealt = self.choose_cover(plan);
        let wholes = results
            .iter()
            .map(|(shape, dtype)| self.gpu.zeros(shape, *dtype))
            .collect::<Result<Vec<_>, _>>()?;
        let (blocks, team) = (self.cover.blocks(), self.team);
        let own = if is_dealt { team.own_range(blocks.len()) } else { 0..blocks.len() };
        let work =
            self.cover.lines().saturating_mul(self.cover.line_length()).saturating_mul(plan.passes)
                / team.size();
        self.start_bar(work);
        for (done, ranges) in (1..).zip(blocks.skip(own.start).take(own.len())) {
            let parts = gather(
                &mut self.block(ranges.clone(), if is_dealt { &Team::Alone } else { team })?,
            )?;
            for (whole, part) in wholes.iter().zip(parts).filter(|(whole, _)| !whole.is_empty()) {
                let place = self.place_in(whole, &ranges, plan)?;
                place.assign(part.contiguous()?.reshape(place.shape())?.cast(place.dtype()))?;
            }
            self.keep_pace()?;
            self.bar.set_position((work / own.len() * done) as u64);
        }
        if !is_dealt || team.size() == 1 {
            return Ok(wholes);
        }
        // Each process has left the others' places zero.
        let join = |whole: Array| {
            let bytes =
                team.all_reduce_bytes("its lines' results", whole.to_bytes()?, |a, b| {
                    a.iter().zip(b).map(|(a, b)| a | b).collect()
                })?;
            Ok(self.gpu.array_from_bytes(&bytes, whole.shape(), whole.dtype())?)
        };
        wholes.into_iter().map(join).collect()
    }

    /// Gives whether whole blocks are dealt out to the processes. Otherwise each has a share of every line.
    fn choose_cover(&mut self, plan: Plan) -> bool {
        let (lines, length, size) =
            (self.cover.lines(), self.cover.line_length(), self.team.size());
        let own_lines = lines.div_ceil(size);
        let whole = self.cover.within(self.chunk_elements(), plan.whole_lines.min(own_lines));
        // Sharing lines takes messages for each of them.
        let is_dealt = whole.holds_whole_lines() && (size == 1 || lines >= length);
        let gathered = self
            .cover
            .within(self.chunk_elements(), plan.gathered_lines / self.groups.unwrap_or(1).max(1));
        let is_dealt_anyway = gathered.holds_whole_lines() && gathered.blocks().len() >= size;
        self.cover = if is_dealt { whole } else { gathered };
        is_dealt || is_dealt_anyway
    }

    /// The view of `whole` that the lines in `ranges` fill.
    fn place_in(&self, whole: &Array, ranges: &Ranges, plan: Plan) -> vkarray::Result<Array> {
        let of_axis = |axis: usize| match (self.cover.kept[axis], self.groups) {
            (true, _) => Some((self.cover.shape[axis], ranges[axis].clone())),
            (false, groups) => groups.map(|groups| (groups, 0..groups)),
        };
        let mut axes: Vec<_> = (0..ranges.len()).filter_map(of_axis).collect();
        let list = whole.len() / axes.iter().map(|(extent, _)| extent).product::<usize>();
        if list > 1 {
            axes.insert(if plan.lists_come_last { axes.len() } else { 0 }, (list, 0..list));
        }
        let (shape, ranges): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        within(&whole.reshape(shape)?, &ranges)
    }

    fn first_block(&mut self) -> Result<Block<'_, 'a>, Failure> {
        self.start_bar(
            self.cover.lines().saturating_mul(self.cover.line_length()) / self.team.size(),
        );
        self.block(self.cover.shape.iter().map(|&extent| 0..extent).collect(), self.team)
    }

    fn block(&mut self, ranges: Ranges, team: &'a Team) -> Result<Block<'_, 'a>, Failure> {
        let ranges = self.cover.share(ranges, team);
        let only_chunk =
            (self.cover.chunks(&ranges).len() == 1).then(|| self.read(&ranges)).transpose()?;
        Ok(Block { stream: self, team, ranges, only_chunk })
    }

    fn start_bar(&self, work: usize) {
        self.bar.reset();
        self.bar.set_length(work as u64);
    }

    fn chunk_elements(&self) -> usize {
        let sizes = self.companions.values().map(|file| file.stored.dtype().size());
        (self.chunk_bytes / sizes.fold(self.dtype().size(), usize::max)).max(1)
    }

    fn read(&mut self, ranges: &[Range<usize>]) -> vkarray::Result<Chunk> {
        let (gpu, Cover { shape, kept, .. }) = (self.gpu, &self.cover);
        let along: Vec<_> = (0..shape.len()).filter(|&axis| !kept[axis]).collect();
        let part = |file: Option<&mut Source>, is_vector: bool| {
            let Some(Source { stored }) = file else { return Ok(None) };
            let axes = if is_vector {
                along.clone()
            } else {
                (shape.len() - stored.shape().len()..shape.len()).collect()
            };
            let own = |(&extent, axis): (&usize, usize)| {
                if extent == shape[axis] { ranges[axis].clone() } else { 0..extent }
            };
            let own: Vec<_> = stored.shape().iter().zip(axes).map(own).collect();
            stored.read_part(gpu, &own).map(Some)
        };
        let of_lines: Vec<_> = ranges
            .iter()
            .zip(kept)
            .map(|(range, &kept)| if kept { range.clone() } else { 0..1 })
            .collect();
        let mut weights = part(
            self.companions.get_mut("weights"),
            self.selects_along_axis || self.has_weights_in_line,
        )?;
        // A chunk's extents must not decide anew which axis a vector of weights lies along.
        if let Some(own) = weights.as_mut().filter(|_| !self.selects_along_axis) {
            let later = if self.has_weights_in_line { shape.len() - 1 - along[0] } else { 0 };
            let earlier = shape.len() - later - own.rank();
            for axis in [vec![-1; later], vec![0; earlier]].concat() {
                *own = own.unsqueeze(axis)?;
            }
        }
        let parts = [
            ("mean", self.mean.as_ref().map(|mean| within(mean, &of_lines)).transpose()?),
            ("by", part(self.companions.get_mut("by"), true)?),
            ("mask", part(self.companions.get_mut("mask"), self.selects_along_axis)?),
            ("weights", weights),
        ];
        let mut companions = Companions::default();
        companions
            .extend(parts.into_iter().filter_map(|(name, part)| Some((name.to_owned(), part?))));
        Ok(Chunk { x: self.x.stored.read_part(gpu, ranges)?, companions })
    }

    fn keep_pace(&mut self) -> vkarray::Result<()> {
        self.in_flight.push_back(self.gpu.flush()?);
        let ahead = self.in_flight.len().saturating_sub(CHUNKS_IN_FLIGHT);
        self.in_flight.drain(..ahead).try_for_each(|oldest| oldest.wait())
    }
}

fn within(array: &Array, ranges: &[Range<usize>]) -> vkarray::Result<Array> {
    (0..).zip(ranges).try_fold(array.clone(), |view, (axis, range)| {
        view.slice(axis, range.start as isize..range.end as isize)
    })
}

impl<'a> Block<'_, 'a> {
    pub(crate) fn gpu(&self) -> &'a Context {
        self.stream.gpu
    }

    /// All its elements, if they are in one chunk of this process.
    pub(crate) fn whole(&self) -> Option<&Chunk> {
        self.only_chunk.as_ref().filter(|_| self.team.size() == 1)
    }

    /// Hands `take` each chunk. There is one at least.
    pub(crate) fn pass(
        &mut self,
        mut take: impl FnMut(&Chunk) -> vkarray::Result<()>,
    ) -> Result<(), Failure> {
        if let Some(chunk) = &self.only_chunk {
            return Ok(take(chunk)?);
        }
        for ranges in self.stream.cover.chunks(&self.ranges) {
            let chunk = self.stream.read(&ranges)?;
            take(&chunk)?;
            self.stream.keep_pace()?;
            self.stream.bar.inc(chunk.x.len() as u64);
        }
        Ok(())
    }

    /// A pass in which `step` gets what it made of the chunks before.
    pub(crate) fn fold<T>(
        &mut self,
        mut step: impl FnMut(Option<T>, &Chunk) -> vkarray::Result<T>,
    ) -> Result<T, Failure> {
        let mut state = None;
        self.pass(|chunk| step(state.take(), chunk).map(|next| state = Some(next)))?;
        state.ok_or_else(|| Failure::Usage("there is nothing to read".to_owned()))
    }
}
