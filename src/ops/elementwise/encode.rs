//! The methods of `Encoder` that run the elementwise skeleton: for a call, and for several expressions at once.

use crate::dispatch::{Encoder, disturbs};
use crate::error::Result;
use crate::launch::{Input, Operand, Walk};
use crate::registry::{Autodiff, Call};

impl Encoder<'_> {
    /// Computes the call's input into its output, with the elementwise skeleton. This takes any
    /// layout, dtype and size.
    ///
    /// # Errors
    /// The call is not elementwise, or its kernel cannot be built.
    pub fn map(&mut self, call: &Call<'_>, walk: Walk) -> Result<()> {
        self.map_input(call.input(), call.output(), call.variant().apply(walk))
    }

    pub(super) fn map_input(&mut self, input: &Input, output: &Operand, walk: Walk) -> Result<()> {
        self.skeleton(&[output], |launcher, commands| launcher.map(input, output, walk, commands))
    }

    /// Stores each of the `roots` of `input`: in `given`, or if that is empty in new arrays, which it returns. All are
    /// computed from the operands as they were, and of outputs that overlap, the later is written last.
    pub(crate) fn evaluate_all(
        &mut self,
        (mut input, mut roots): (Input, Vec<u32>),
        given: &[Operand],
        walk: Walk,
        mode: Autodiff,
    ) -> Result<Vec<Operand>> {
        self.check_roots(&mut input, &mut roots)?;
        let (input, roots) = (&input, &roots[..]);
        let is_clear = |(position, output): (usize, &Operand)| {
            !output.is_image()
                && !input.operands().iter().any(|operand| disturbs(output, operand))
                && !given[..position].iter().any(|other| other.may_overlap(output))
        };
        let part = |&root: &u32| {
            let mut part = Input { shape: input.shape.clone(), ..Input::empty() };
            part.append(input, root);
            part
        };
        let dtype = |&root: &u32| input.program.nodes[root as usize].dtype();
        let is_one_kernel =
            !input.shape().contains(&0) && self.launcher.can_map_several(input, roots.len());
        if is_one_kernel && !given.is_empty() && given.iter().enumerate().all(is_clear) {
            self.launcher.map_several((input, roots), given, walk, &mut self.commands)?;
            return Ok(given.to_vec());
        }
        let results = if is_one_kernel {
            let results = roots.iter().map(|root| self.allocate(input.shape(), dtype(root)));
            let results = results.collect::<Result<Vec<_>>>()?;
            self.launcher.map_several((input, roots), &results, walk, &mut self.commands)?;
            results
        } else {
            let results = roots.iter().map(|root| self.store(part(root), dtype(root), mode));
            results.collect::<Result<_>>()?
        };
        for (result, output) in results.iter().zip(given) {
            self.map_into(result.clone().into(), output)?;
        }
        Ok(results)
    }
}
