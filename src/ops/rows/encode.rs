//! Row maps, for algorithms to put on the encoder.

use crate::dispatch::Encoder;
use crate::error::Result;
use crate::launch::{Input, RowMap, RowPlan, Walk};
use crate::registry::{Call, Options};

impl Encoder<'_> {
    /// Computes `rows` along the call's axes into its output, in one kernel. A team of the walk takes each row.
    ///
    /// It records nothing and gives false if a row is too long for that, or spans more than a binding; or if the
    /// kernel would bind or compute too much.
    ///
    /// # Errors
    /// The shapes do not go together, or the kernel cannot be built.
    pub fn try_map_rows(&mut self, call: &Call<'_>, rows: &RowMap, walk: Walk) -> Result<bool> {
        let output = call.output();
        if output.layout.is_empty() {
            return Ok(true);
        }
        let plan = RowPlan::new(
            rows,
            (call.options().axes, call.options().skip_nan),
            call.variant().apply(walk),
            output,
            self.device(),
        )?;
        let Some(plan) = plan else { return Ok(false) };
        self.skeleton(&[output], |launcher, commands| plan.record(launcher, commands))
            .map(|()| true)
    }

    /// Computes `rows` for any call, by a reduction with this walk and then a map.
    pub(super) fn map_rows_separately(
        &mut self,
        call: &Call<'_>,
        rows: &RowMap,
        walk: Walk,
    ) -> Result<()> {
        let (axes, accumulator) = (call.options().axes, rows.accumulator());
        let (kept, count) =
            (axes.reduce(call.output().shape(), false), accumulator.result_count() as usize);
        let planes = self.planes(&kept, accumulator)?;
        self.reduce_into(
            &rows.inputs,
            &Options { skip_nan: call.options().skip_nan, ..Options::over(axes) },
            accumulator,
            call.variant().apply(walk),
            &planes,
        )?;
        let result = |at: usize| {
            let plane = if count > 1 { planes.index(-1, at as isize)? } else { planes.clone() };
            Ok(Input::from(plane.with_layout(plane.layout.with_axes(axes))))
        };
        self.map_into(
            rows.mapped(&(0..count).map(result).collect::<Result<Vec<_>>>()?)?,
            call.output(),
        )
    }
}
