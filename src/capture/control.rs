//! Conditions and loops that the device decides.
//!
//! A body is captured once. A round is a [gate](crate::dispatch::Encoder::gate) and then the body's commands, and a loop is its most rounds in a row.

use crate::array::{Array, Context, Expr};
use crate::device::{Label, Scopes};
use crate::dispatch::Encoder;
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::launch::{Commands, Input, Operand};
use crate::layout::Layout;
use crate::tape;

/// The most dispatches of a loop's body, over all of its rounds.
const MAX_DISPATCHES: u64 = 1 << 16;

impl Context {
    /// Runs the calls of `body` only if `flag`, a bool of one element, is true on the device. Nothing waits.
    ///
    /// `body` itself runs once, now, as that of a [capture](Self::capture) does. It writes into arrays that exist: one that it makes cannot be used outside it.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let x = gpu.array(&[3.0f32, 4.0], [2])?;
    /// let length = x.norm(0)?;
    /// gpu.when(length.greater(1), || x.div_in_place(&length))?;
    /// assert_eq!(x.to_vec::<f32>()?, [0.6, 0.8]);
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// The flag is no such bool, or as for [`Self::capture`]. Inside the body, a recorded read, differentiation, and a write to an image that needs a copy are errors too.
    pub fn when(&self, flag: impl Into<Expr>, body: impl FnOnce() -> Result<()>) -> Result<()> {
        self.run_rounds("when", 1, &flag.into(), None, body)
    }

    /// Up to `most` times, runs the calls of `body` if `flag` is true, as [`Self::when`] does. The body may write the flag, and a flag that is an expression is
    /// computed anew for each round. Gives the number of rounds that ran, as an i64 of rank 0.
    ///
    /// ```
    /// # let gpu = vkarray::Context::new()?;
    /// let x = gpu.array(&[40.0f32], [])?;
    /// let rounds = gpu.repeat_while(100, x.greater(3), || x.div_in_place(2))?;
    /// assert_eq!((x.item::<f32>()?, rounds.item::<i64>()?), (2.5, 4));
    /// # Ok::<(), vkarray::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::when`], or `most` times the body's dispatches is above 2¹⁶.
    pub fn repeat_while(
        &self,
        most: usize,
        flag: impl Into<Expr>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Array> {
        let rounds = self.launcher().allocate(Layout::single(), DType::I64)?;
        self.run_rounds("repeat_while", most, &flag.into(), Some(&rounds), body)?;
        Ok(Array::new(self, rounds))
    }

    /// Queues `most` rounds, and counts those that run in `rounds`.
    fn run_rounds(
        &self,
        name: &str,
        most: usize,
        flag: &Expr,
        rounds: Option<&Operand>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (device, registry, mut flag) =
            (self.raw_device(), self.registry(), self.lower_flag(name, flag)?);
        let (_, captured, _) = device.capture_body(|purpose| {
            tape::set_aside(device, || {
                self.capture_as_set(purpose, || {
                    device.begin_body();
                    body()
                })
            })
        })?;

        let mut encoder = Encoder::new(&registry, self.launcher());
        encoder.set_title(|| Label::plain(name, String::new()));
        let (mut dispatches, mut inner_scopes) = (Commands::new(), Vec::new());
        for (command, scopes) in captured.into_body() {
            dispatches.extend(encoder.as_dispatches(vec![command])?);
            inner_scopes.resize(dispatches.len(), scopes);
        }
        let total = most as u128 * dispatches.len().max(1) as u128;
        Error::check_limit(
            "a number of rounds times the dispatches of their body",
            total,
            MAX_DISPATCHES,
        )?;

        let mut commands = Vec::from_iter(rounds.map(Operand::clearing).transpose()?);
        encoder.holds_commands = true;
        encoder.check_apart(&mut flag)?;
        encoder.gate(flag, vec![(1..=1, dispatches)], rounds)?;
        let (round, mut scopes) = (encoder.take_commands()?, Vec::new());
        for _ in 0..most {
            commands.extend_from_slice(&round);
            scopes.resize(commands.len() - inner_scopes.len(), Scopes::default());
            scopes.extend_from_slice(&inner_scopes);
        }
        device.enqueue_in(&commands, &scopes)
    }

    fn lower_flag(&self, name: &str, flag: &Expr) -> Result<Input> {
        let flag = flag.lower_on(self)?;
        Error::check_dtype("the flag", DType::Bool, flag.dtype())?;
        if flag.shape().iter().any(|&extent| extent != 1) {
            let cause = format!(
                "its flag has shape {:?}, and not one element; reduce it with `any` or `all`",
                flag.shape()
            );
            return Err(Error::invalid(name, cause));
        }
        Ok(flag)
    }
}
