//! Streaming a file in chunks gives what reducing it whole gives.

mod validated;

use std::error::Error;
use vkarray::{Accuracy, Context, Expr, Reduce};
use vkarray_cli::npy::{self, Source};
use vkarray_cli::stream::Stream;

#[test]
fn every_axis_order_and_chunk_size_gives_the_exact_result() -> Result<(), Box<dyn Error>> {
    validated::with_context(stream_every_way)
}

fn stream_every_way(gpu: &Context) -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut rng = fastrand::Rng::with_seed(7);
    let values: Vec<_> = (0..5 * 6 * 7).map(|_| 1e4 + rng.f32()).collect();
    let path = folder.path().join("x.npy");
    for (order, chunk_bytes) in [("False", 40), ("True", 400), ("False", 1 << 20)] {
        let header = format!("{{'descr': '>f4', 'fortran_order': {order}, 'shape': (5, 6, 7)}}");
        let data = values.iter().flat_map(|value| value.to_be_bytes());
        let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied();
        std::fs::write(
            &path,
            start.chain(format!("{header:117}\n").into_bytes()).chain(data).collect::<Vec<_>>(),
        )?;
        let x = npy::read(gpu, &path)?;
        let cases = [
            ("sum", &[0][..]),
            ("mean", &[0, 1, 2]),
            ("var", &[-1]),
            ("std", &[0, 2]),
            ("var", &[1]),
        ];
        for (operation, axes) in cases {
            let options = |reduce: Reduce| reduce.accuracy(Accuracy::Exact);
            let mean = (axes == [1]).then(|| x.min(axes)).transpose()?;
            let (map, mean) = (&|x: Expr| x + 1.0, mean.as_ref());
            let stream = Stream {
                operation,
                axes,
                keepdims: false,
                options: &options,
                mean,
                map,
                chunk_bytes,
            };
            let mut chunks = Vec::new();
            let streamed =
                stream.run::<Box<dyn Error>>(gpu, Source::open(gpu, &path)?, |bytes| {
                    chunks.push(bytes)
                })?;
            let whole = (&x + 1.0)
                .reduce(operation, mean.into_iter().fold(options(axes.into()), Reduce::mean))?;
            assert_eq!(
                (streamed.shape(), streamed.to_vec::<f32>()?),
                (whole.shape(), whole.to_vec()?)
            );
            assert_eq!(chunks.iter().sum::<u64>(), 4 * values.len() as u64);
            assert!(chunks.iter().all(|&bytes| bytes <= chunk_bytes as u64));
        }
    }
    Ok(())
}
