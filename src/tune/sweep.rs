//! The standard sweep, and the thorough one of each family.

use super::Calls;
use crate::array::{Array, Context, Request};
use crate::dtype::DType::{self, Bool, F32, U32};
use crate::error::{Error, Result};
use crate::launch::Operand;
use crate::layout::Slice;

/// The calls that an operation is timed on.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// Elementwise, of one array.
    Unary,
    /// Elementwise, with each sort of second operand.
    Broadcasting,
    /// Along either axis of a matrix. Columns get a larger one too, as their fastest walk depends on the processor.
    Lines,
    /// Along either axis of smaller matrices, for an operation that takes long for each element.
    CostlyLines,
    /// Of a vector, with few or many groups or bins.
    Groups,
    Bins,
    Compaction,
    Product,
    Covariance,
}

/// An operation of the sweep, and the round in which its first calls come. Those of `THOROUGH` are left to their family's sweep.
type Member = (&'static str, Form, u8);
const THOROUGH: u8 = 9;
/// The standard sweep ends after this many rounds.
const STANDARD_ROUNDS: u8 = 3;

#[rustfmt::skip]
const FAMILIES: [(&str, &[Member]); 8] = [
    ("reduce", &[
        ("sum", Form::Lines, 0), ("var", Form::Lines, 0), ("sum", Form::Groups, 0), ("mean", Form::Lines, 1), ("max", Form::Lines, 1),
        ("std", Form::Lines, THOROUGH), ("min", Form::Lines, THOROUGH), ("argmax", Form::Lines, THOROUGH), ("argmin", Form::Lines, THOROUGH),
        ("logsumexp", Form::Lines, THOROUGH), ("mean_var", Form::Lines, THOROUGH), ("min_max", Form::Lines, THOROUGH), ("summary", Form::Lines, THOROUGH),
        ("count_nonzero", Form::Lines, THOROUGH), ("prod", Form::Lines, THOROUGH), ("mean", Form::Groups, THOROUGH), ("var", Form::Groups, THOROUGH),
    ]),
    ("scan", &[
        ("cumsum", Form::Lines, 0), ("cummax", Form::Lines, THOROUGH), ("cummin", Form::Lines, THOROUGH), ("cumprod", Form::Lines, THOROUGH),
        ("logcumsumexp", Form::CostlyLines, THOROUGH),
    ]),
    ("rows", &[
        ("softmax", Form::CostlyLines, 0), ("standardize", Form::CostlyLines, 1), ("rms_norm", Form::CostlyLines, THOROUGH),
        ("log_softmax", Form::CostlyLines, THOROUGH),
    ]),
    ("products", &[("matmul", Form::Product, 0), ("cov", Form::Covariance, 0), ("cor", Form::Covariance, THOROUGH)]),
    ("elementwise", &[
        ("add", Form::Broadcasting, 0), ("mul", Form::Broadcasting, 1), ("map", Form::Broadcasting, 0), ("exp", Form::Unary, 0),
        ("sub", Form::Broadcasting, THOROUGH), ("div", Form::Broadcasting, THOROUGH), ("maximum", Form::Broadcasting, THOROUGH),
        ("minimum", Form::Broadcasting, THOROUGH), ("pow", Form::Broadcasting, THOROUGH), ("relu", Form::Unary, THOROUGH), ("sqrt", Form::Unary, THOROUGH),
        ("log", Form::Unary, THOROUGH), ("tanh", Form::Unary, THOROUGH), ("sigmoid", Form::Unary, THOROUGH), ("gelu", Form::Unary, THOROUGH),
    ]),
    ("order", &[
        ("sort", Form::CostlyLines, 0), ("top_k", Form::CostlyLines, 1), ("median", Form::CostlyLines, 1), ("argsort", Form::CostlyLines, THOROUGH),
    ]),
    ("counting", &[("histogram", Form::Bins, 0), ("bincount", Form::Bins, 1)]),
    ("indexing", &[("compress", Form::Compaction, 0), ("nonzero", Form::Compaction, 1)]),
];

/// Logarithms to base 2 of the elements of a call, by the round in which it comes. Calls between two sizes are decided by both.
const SIZES: [(u32, u8); 3] = [(19, 0), (13, 0), (21, 2)];
const COSTLY_SIZES: [(u32, u8); 3] = [(17, 0), (12, 0), (20, 3)];
/// The size that a thorough sweep adds between the two smallest: usually, and for costly operations.
const BETWEEN: [(u32, u8); 2] = [(16, 2), (15, 2)];
/// The size at which a matrix outgrows a CPU's caches, and that which a GPU gets too.
const BEYOND_CACHES: u32 = 22;
const ON_A_GPU: (u32, u8) = (23, 1);
/// Logarithms to base 2 of the rows, the inner axis, the columns and the batch of products.
#[rustfmt::skip]
const PRODUCTS: [[u32; 4]; 28] = [
    [8, 8, 8, 0], [5, 5, 5, 0], [9, 2, 9, 0], [2, 14, 2, 0], [10, 10, 0, 0], [0, 10, 10, 0], [2, 2, 2, 12], [5, 5, 5, 6], [5, 12, 5, 0], [3, 9, 9, 0], [9, 9, 3, 0],
    [12, 4, 4, 0], [4, 4, 12, 0], [3, 3, 3, 0], [7, 7, 0, 0], [0, 7, 7, 0], [3, 3, 3, 5], [4, 4, 4, 9], [7, 4, 7, 3], [2, 10, 2, 6], [7, 7, 7, 2], [9, 5, 9, 0],
    [4, 8, 4, 0], [8, 7, 3, 0], [3, 7, 8, 0], [6, 10, 6, 0], [6, 3, 9, 0], [3, 5, 6, 0],
];
/// The thorough sweep adds a grid of products, as far as their multiplications lie in `GRID_WORK`. All are logarithms to base 2.
const GRID_SIDES: [u32; 5] = [1, 3, 5, 7, 10];
const GRID_INNERS: [u32; 4] = [2, 6, 10, 14];
const GRID_WORK: std::ops::RangeInclusive<u32> = 13..=25;

/// One operation's calls, each with its round.
struct Listing<'a> {
    gpu: &'a Context,
    /// The operation's name, in the library's namespace.
    operation: &'a str,
    requests: Vec<(u8, Request<'a>)>,
}

impl Calls {
    /// The usual operations of every family, on f32 of many sizes and proportions. The families take turns, and the calls that are likeliest to
    /// gain come first, so that any budget is well spent.
    ///
    /// # Errors
    /// A built-in operation is missing from the registry.
    pub fn standard(gpu: &Context) -> Result<Self> {
        let members = FAMILIES.iter().flat_map(|(_, members)| *members);
        Self::of_members(gpu, members.filter(|(_, _, round)| *round < THOROUGH), false)
    }

    /// A thorough sweep of one family, with more operations and closer sizes than [the standard one](Self::standard) has. The families are
    /// `reduce`, `scan`, `rows`, `products`, `elementwise`, `order`, `counting` and `indexing`. The name of one of their usual operations gives just that.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for any other name.
    pub fn family(gpu: &Context, name: &str) -> Result<Self> {
        let all = FAMILIES
            .iter()
            .flat_map(|&(family, members)| members.iter().map(move |member| (family, member)));
        let members: Vec<_> = all
            .filter(|(family, member)| [*family, member.0].contains(&name))
            .map(|(_, member)| member)
            .collect();
        if members.is_empty() {
            let families = FAMILIES.map(|(family, _)| family).join(", ");
            return Err(Error::invalid(
                name,
                format!("it has no sweep; the families are {families}"),
            ));
        }
        Self::of_members(gpu, members, true)
    }

    fn of_members<'m>(
        gpu: &Context,
        members: impl IntoIterator<Item = &'m Member>,
        is_thorough: bool,
    ) -> Result<Self> {
        let members: Vec<_> = members
            .into_iter()
            .map(|&(name, form, round)| (format!("vkarray::{name}"), form, round))
            .collect();
        let mut all = Vec::new();
        for (operation, form, first_round) in &members {
            let mut listing = Listing { gpu, operation, requests: Vec::new() };
            listing.list(*form, is_thorough)?;
            listing.requests.sort_by_key(|(round, _)| *round);
            for round in listing.requests.chunk_by(|a, b| a.0 == b.0) {
                // Within a round, all operations advance at the same pace.
                let turn = |at: usize| (first_round + round[0].0, 1000 * at / round.len());
                all.extend(
                    round.iter().enumerate().map(|(at, (_, request))| (turn(at), request.clone())),
                );
            }
        }
        all.retain(|&((round, _), _)| is_thorough || round < STANDARD_ROUNDS);
        all.sort_by_key(|&(turn, _)| turn);
        let mut calls = Self::default();
        for (_, request) in all {
            let noted = request.with_last_call(None, |_, call| {
                calls.note(call);
                Ok(())
            });
            if !matches!(noted, Err(Error::TooLarge { .. })) {
                noted?;
            }
        }
        Ok(calls)
    }
}

impl<'a> Listing<'a> {
    /// An array with no memory, whose extents have these logarithms.
    fn array(&self, log2_shape: &[u32], dtype: DType) -> Result<Array> {
        self.pending(&Vec::from_iter(log2_shape.iter().map(|&log2| extent(log2, false))), dtype)
    }

    fn pending(&self, shape: &[usize], dtype: DType) -> Result<Array> {
        Ok(Array::new(self.gpu, Operand::pending(shape, dtype)?))
    }

    /// Every second column of a matrix.
    fn gapped(&self, [rows, columns]: [u32; 2]) -> Result<Array> {
        self.array(&[rows, columns + 1], F32)?.slice(1, Slice::from(..).step(2))
    }

    fn add(&mut self, round: u8, arguments: impl FnOnce(Request<'a>) -> Request<'a>) {
        self.requests.push((round, arguments(self.gpu.request(self.operation))));
    }

    fn is(&self, name: &str) -> bool {
        self.operation.ends_with(name)
    }

    fn list(&mut self, form: Form, is_thorough: bool) -> Result<()> {
        if form == Form::Product {
            return self.products(is_thorough);
        }
        let is_costly = matches!(form, Form::CostlyLines | Form::Groups | Form::Covariance);
        let on_a_gpu = (!self.gpu.device().is_software()).then_some(ON_A_GPU);
        let between = is_thorough.then_some(BETWEEN[usize::from(is_costly)]);
        let sizes = if is_costly { COSTLY_SIZES } else { SIZES };
        for (size, round) in sizes.into_iter().chain(on_a_gpu).chain(between) {
            match form {
                Form::Lines | Form::CostlyLines => self.lines(size, round, is_thorough)?,
                Form::Unary | Form::Broadcasting => {
                    self.maps(size, round, form == Form::Broadcasting)?
                }
                Form::Covariance => self.covariances(size, round)?,
                _ => self.vectors(size, round, form)?,
            }
        }
        let square = self.array(&[BEYOND_CACHES / 2; 2], F32)?;
        if form == Form::Lines {
            self.requests.insert(0, (0, self.gpu.request(self.operation).operand(square).axis(0)));
        } else if form == Form::Broadcasting && !self.is("map") {
            let row = square.index(0, 0)?;
            self.add(1, |request| request.operand(square).operand(row));
        }
        Ok(())
    }

    /// Lines of many lengths, as the rows and as the columns of a matrix; and then in a batch of matrices, and with gaps.
    fn lines(&mut self, size: u32, round: u8, is_thorough: bool) -> Result<()> {
        let mut all = vec![(round, self.array(&[size], F32)?, 0)];
        // The walks of short lines differ most, and some take only those.
        for length in (2..size - 1).filter(|length| {
            length % 4 == 2 || [5, 8].contains(length) || (is_thorough && length % 2 == 0)
        }) {
            let (round, count) = (round + u8::from(length % 4 != 2), size - length);
            all.push((round, self.array(&[length, count], F32)?, 0));
            all.push((round, self.array(&[count, length], F32)?, 1));
        }
        for [length, count] in [[size / 3; 2], [size / 2, 2]] {
            all.push((round + 1, self.array(&[size - length - count, length, count], F32)?, 1));
        }
        for length in [2, 5, size / 2, size - 4] {
            all.push((round + 1, self.gapped([size - length, length])?, 1));
        }
        for length in [3, size - 6] {
            all.push((round + 2, self.gapped([length, size - length])?, 0));
        }
        all.push((round + 1, self.gapped([0, size])?, 1));
        for (round, x, axis) in all {
            let k = self.is("top_k").then(|| x.shape()[axis].isqrt().min(16));
            self.add(round, |request| {
                k.into_iter().fold(request.operand(x).axis(axis as isize), |request, k| {
                    request.parameter("k", k)
                })
            });
        }
        Ok(())
    }

    fn maps(&mut self, size: u32, round: u8, broadcasts: bool) -> Result<()> {
        let dense = self.array(&[size], F32)?;
        if !broadcasts {
            self.add(round, |request| request.operand(dense));
            for row in [3, size - 2] {
                let padded = self.array(&[size - row, row], F32)?.slice(1, 1..)?;
                for x in [padded, self.gapped([size - row, row])?] {
                    self.add(round + 1, |request| request.operand(x));
                }
            }
            return Ok(());
        }
        let mut pairs = vec![(round, dense.clone(), (&dense).into()), (round, dense, 2.5.into())];
        for row in [2, size / 2, size - 2] {
            let x = self.array(&[size - row, row], F32)?;
            pairs.push((round, x.clone(), x.index(0, 0)?.into()));
            for other in [x.slice(1, ..1)?, self.array(&[row, size - row], F32)?.transpose()] {
                pairs.push((round + 1, x.clone(), crate::Expr::from(other)));
            }
        }
        for (round, x, other) in pairs {
            let is_chain = self.is("map");
            self.add(round, |request| {
                if is_chain {
                    request.operand(x * 2 + other)
                } else {
                    request.operand(x).operand(other)
                }
            });
        }
        Ok(())
    }

    fn vectors(&mut self, size: u32, round: u8, form: Form) -> Result<()> {
        let [x, keys, mask] = [F32, U32, Bool].map(|dtype| self.array(&[size], dtype));
        let (x, keys, mask) = (x?, keys?, mask?);
        if form == Form::Compaction {
            let values = self.is("compress").then_some(x);
            self.add(round, |request| {
                values.into_iter().chain([mask]).fold(request, Request::operand)
            });
            return Ok(());
        }
        let counts_keys = self.is("bincount");
        for count in [2usize, 16, 128, 1024, 8192] {
            self.add(round, |request| match form {
                Form::Groups => request.operand(&x).axis(0).by(&keys, count),
                _ if counts_keys => request.operand(&keys).parameter("length", count),
                _ => request.operand(&x).parameter("bins", count),
            });
        }
        Ok(())
    }

    fn covariances(&mut self, size: u32, round: u8) -> Result<()> {
        for (variables, is_ragged) in
            [(1, false), (3, false), (4, false), (5, false), (7, false), (4, true), (5, true)]
        {
            let x = self
                .pending(&[extent(size - variables, false), extent(variables, is_ragged)], F32)?;
            self.add(round + u8::from(is_ragged), |request| request.operand(x));
        }
        Ok(())
    }

    /// Each of the products, and then the same with ragged sides and with transposed factors.
    fn products(&mut self, is_thorough: bool) -> Result<()> {
        let on_a_gpu = (!self.gpu.device().is_software()).then_some([10, 10, 10, 0]);
        let usual = PRODUCTS.into_iter().chain(on_a_gpu).map(|sizes| (0, sizes));
        let with_rows =
            |rows| GRID_SIDES.map(|columns| GRID_INNERS.map(|inner| [rows, inner, columns, 0]));
        let grid = GRID_SIDES.into_iter().flat_map(with_rows).flatten();
        let grid = grid
            .filter(|sizes| is_thorough && GRID_WORK.contains(&sizes.iter().sum()))
            .map(|sizes| (1, sizes));
        for (round, sizes) in usual.chain(grid) {
            for (later, transposed) in
                [(0, [false, false]), (1, [false, true]), (2, [true, false]), (4, [true, true])]
            {
                self.product(round + later, sizes, transposed, false)?;
                self.product(round + later + 1, sizes, transposed, true)?;
            }
        }
        Ok(())
    }

    fn product(
        &mut self,
        round: u8,
        [rows, inner, columns, batch]: [u32; 4],
        [left, right]: [bool; 2],
        is_ragged: bool,
    ) -> Result<()> {
        let factor = |down, across, is_transposed| match is_transposed {
            true => self.pending(&[1 << batch, across, down], F32)?.permute([0, 2, 1]),
            false => self.pending(&[1 << batch, down, across], F32),
        };
        let a = factor(extent(rows, is_ragged), extent(inner, false), left)?;
        let b = factor(extent(inner, false), extent(columns, is_ragged), right)?;
        self.add(round, |request| request.operand(a).operand(b));
        Ok(())
    }
}

/// An extent near 2 to the power `log2`. Unless it `is_ragged`, a short one fills its quads and tiles. A long one is a little over
/// the power of two, at which caches behave unusually.
fn extent(log2: u32, is_ragged: bool) -> usize {
    let is_over = log2 > 7 || (is_ragged && log2 < 7);
    (1 << log2) + if is_over { (1 << log2) / 16 } else { 0 }
}
