//! The ways that a user makes a call, and what each costs.

use crate::timing::{Cost, Result};

use vkarray::conformance::PlainCall;
use vkarray::{Array, Context, Error, Request, autodiff};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    /// The request that the operation's method makes.
    Rust,
    /// The backward pass alone, for every input of floats.
    Gradient,
    /// `vkarray run`, from files to files, on a context that is open already.
    Command,
}

/// What a call took, and what it could not have done without.
pub(crate) struct Timed {
    pub(crate) cost: Cost,
    /// The bytes that it must read, and write.
    pub(crate) bytes: [usize; 2],
    /// The seconds of plainly reading and writing its files.
    pub(crate) in_files: f64,
}

/// A call with its arrays.
pub(crate) struct Job<'a> {
    pub(crate) gpu: &'a Context,
    pub(crate) call: &'a PlainCall,
    pub(crate) arrays: Vec<Array>,
}

pub(crate) fn bytes_of(arrays: &[Array]) -> usize {
    arrays.iter().map(|array| array.len() * array.dtype().size()).sum()
}

impl Job<'_> {
    pub(crate) fn request(&self, arrays: &[Array]) -> vkarray::Result<Request<'_>> {
        let mut next = 0..;
        self.call.request(self.gpu, |_| Ok(arrays[next.next().unwrap_or(0)].clone()))
    }

    /// `None` if the call cannot be made in this `way`.
    pub(crate) fn time(&self, way: Way) -> Result<Option<Timed>> {
        let request = self.request(&self.arrays)?;
        let bytes = [bytes_of(&self.arrays), bytes_of(&request.run_all()?)];
        match way {
            Way::Rust => {
                let cost = Cost::of(self.gpu, || Ok(request.run_all()?))?;
                Ok(Some(Timed { cost, bytes, in_files: 0.0 }))
            }
            Way::Gradient => self.time_gradient(),
            Way::Command => self.time_command(bytes).map(Some),
        }
    }

    fn time_gradient(&self) -> Result<Option<Timed>> {
        let is_float = |array: &Array| array.dtype().is_float();
        let floats: Vec<_> = self.arrays.iter().filter(|array| is_float(array)).cloned().collect();
        if floats.is_empty() {
            return Ok(None);
        }
        let traced = autodiff::vjp(&floats[..], |watched| {
            let mut watched = watched.into_iter();
            let own = |array: &Array| {
                is_float(array).then(|| watched.next()).flatten().unwrap_or(array.clone())
            };
            Ok(self
                .request(&Vec::from_iter(self.arrays.iter().map(own)))?
                .run_all()?
                .swap_remove(0))
        });
        let pulled = traced.and_then(|(result, pullback)| {
            let seed = [self.gpu.ones(result.shape(), result.dtype())?];
            Ok((pullback.apply(&seed[0])?, pullback, seed))
        });
        let (gradients, pullback, seed) = match pulled {
            Err(Error::NotDifferentiable { .. }) => return Ok(None),
            other => other?,
        };
        let cost = Cost::of(self.gpu, || Ok(pullback.apply(&seed[0])?))?;
        let bytes = [bytes_of(&self.arrays) + bytes_of(&seed), bytes_of(&gradients)];
        Ok(Some(Timed { cost, bytes, in_files: 0.0 }))
    }

    fn time_command(&self, bytes: [usize; 2]) -> Result<Timed> {
        let folder = tempfile::tempdir()?;
        let path = |name: &str| folder.path().join(name).display().to_string();
        let (mut words, mut files) = (vec!["run".to_owned()], Vec::new());
        words.extend(self.call.axis.map(|axis| format!("--axis={axis}")));
        words.extend(
            self.call.parameters.iter().map(|(name, value)| format!("--param={name}={value}")),
        );
        words.extend([
            format!("--output={}", path("results.safetensors")),
            "--".to_owned(),
            self.call.operation.clone(),
        ]);
        for input in &self.call.inputs {
            if let Some(number) = input.number {
                words.push(number.to_string());
            } else {
                let file = path(&format!("{}.npy", files.len()));
                vkarray::files::save(&file, &self.arrays[files.len()])?;
                words.push(file.clone());
                files.push(file);
            }
        }
        let run = || Ok(vkarray_cli::execute_on(self.gpu, words.iter().map(String::as_str))?);
        let cost = Cost::of(self.gpu, run)?;

        let results = vec![1; bytes[1]];
        let plainly = Cost::of(self.gpu, || {
            files.iter().try_for_each(|file| std::fs::read(file).map(drop))?;
            Ok(std::fs::write(path("plain"), &results)?)
        })?;
        Ok(Timed { cost, bytes, in_files: plainly.seconds })
    }
}
