//! The test starts itself under `mpirun`. There, communicators of the first few ranks each compare with one process.

use std::sync::{Arc, Mutex};
use vkarray::{Accuracy, Array, Bins, Context, Reduce};
use vkarray_mpi::mpi::raw::{AsRaw, FromRaw};
use vkarray_mpi::mpi::topology::{Color, InterCommunicator};
use vkarray_mpi::mpi::traits::Communicator;
use vkarray_mpi::{Error, Ranks, mpi};

const RANKS: usize = 5;
const PASSED: &str = "this rank has passed";

#[test]
fn ranks_give_the_bits_of_one_process_and_fail_together() {
    if std::env::var_os("OMPI_COMM_WORLD_RANK").is_none() {
        let mut mpirun = std::process::Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../scripts/mpirun-here"
        ));
        let output = mpirun
            .args(["-n", &RANKS.to_string()])
            .arg(std::env::current_exe().unwrap())
            .arg("--nocapture")
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        return assert!(
            output.status.success() && out.matches(PASSED).count() == RANKS,
            "{out}{err}"
        );
    }
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let (world, messages) = (universe.world(), Arc::new(Mutex::new(String::new())));
    let (all, log) = (Ranks::new(&world), messages.clone());
    let work = || {
        let builder =
            Context::builder().device(all.device()?.to_string()).accuracy(Accuracy::Exact);
        let gpu = builder
            .validation_layer(move |message| log.lock().unwrap().push_str(message))
            .build()?;
        for size in [1, 2, 3, 5] {
            let own =
                world.split_by_color(Color::with_value((world.rank() < size).into())).unwrap();
            if world.rank() < size {
                let ranks = Ranks::new(&own);
                let [_, few, many] = [2, 30, 300]
                    .map(|rows| ranks.together(|| compare(&gpu, &ranks, rows)).unwrap());
                assert_eq!(few, many, "the bytes sent grow with the rows");
            }
        }
        fail_together(&gpu, &world);
        refuse_an_intercommunicator(&world);
        Ok::<_, Error>(())
    };
    all.together(work).unwrap();
    assert_eq!(*messages.lock().unwrap(), "");
    println!("{PASSED}");
}

/// Gives the bytes that this rank has sent for it. The library's tests hold one process to exact arithmetic.
fn compare(gpu: &Context, ranks: &Ranks, rows: usize) -> Result<u64, Error> {
    let values: Vec<_> =
        (0..3 * rows).map(|at| (at as f32 * 0.7).sin() * 10f32.powi(at as i32 % 9)).collect();
    let (x, keys) = (
        gpu.array(&values, [rows, 3])?,
        gpu.array(&(0..rows as u32).map(|row| row % 3).collect::<Vec<_>>(), [rows])?,
    );
    let (share, before) = (ranks.own_range(rows), ranks.bytes_sent());
    let part = |all: &Array| all.slice(0, share.start as isize..share.end as isize);
    let (own, bins) = (part(&x)?, || Bins::even(5).range(-100.0, 100.0));

    let columns = ranks.all_reduce(gpu, &own.partial(0)?)?;
    let groups = ranks.all_reduce(gpu, &own.partial(Reduce::over(0).by(part(&keys)?, 3))?)?;
    let pairs = [
        ("sum", columns.sum()?, x.sum(0)?),
        ("mean", columns.mean()?, x.mean(0)?),
        ("var", columns.var()?, x.var(0)?),
        ("groups", groups.mean()?, x.mean(Reduce::over(0).by(&keys, 3))?),
        (
            "histogram",
            ranks.all_reduce(gpu, &own.partial_histogram(bins())?)?.counts(),
            x.histogram(bins())?.0,
        ),
        ("cov", ranks.all_reduce(gpu, &own.partial_cov(0)?)?.cov()?, x.cov(0)?),
        ("quantiles", ranks.quantile(&own, [0.3, 0.5], 0)?, x.quantile([0.3, 0.5], 0)?),
    ];
    for (name, shared, whole) in pairs {
        assert_eq!(shared.to_bytes()?, whole.to_bytes()?, "{name} of {rows} rows, by {ranks:?}");
    }
    Ok(ranks.bytes_sent() - before)
}

fn fail_together(gpu: &Context, world: &impl Communicator) {
    let is_odd = world.rank() == 3;
    let x = gpu.array(&[1u8; 2][..1 + usize::from(is_odd)], [1, 1 + usize::from(is_odd)]).unwrap();
    let blames = |error: Error, words: &str| {
        assert!(
            matches!(&error, Error::RankFailed { rank: 3, cause } if cause.contains(words)),
            "{error}"
        )
    };

    let ranks = Ranks::new(world);
    blames(ranks.all_reduce(gpu, &x.partial(0).unwrap()).unwrap_err(), "shape [1, 2]");
    // The others make no such call.
    if is_odd {
        blames(ranks.agree("more").unwrap_err(), "shape [1, 2]");
    }
    blames(Ranks::new(world).quantile(&x, 0.5, 0).unwrap_err(), "of shape [2]");

    let ranks = Ranks::new(world);
    let work = || {
        ranks.agree("a start")?;
        if is_odd {
            std::panic::resume_unwind(Box::new(()));
        }
        ranks.agree("a middle")
    };
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| ranks.together(work))) {
        Ok(outcome) => blames(outcome.unwrap_err(), "panicked"),
        Err(_) => assert!(is_odd),
    }
}

fn refuse_an_intercommunicator(world: &impl Communicator) {
    let side = world.rank() % 2;
    let own = world.split_by_color(Color::with_value(side)).unwrap();
    // SAFETY: all ranks make the call, whose leaders are ranks 0 and 1 of the world. Its new handle has no other owner.
    let between = unsafe {
        let mut raw = mpi::ffi::RSMPI_COMM_NULL;
        mpi::ffi::MPI_Intercomm_create(own.as_raw(), 0, world.as_raw(), 1 - side, 7, &mut raw);
        InterCommunicator::from_raw(raw)
    };
    assert_eq!(Ranks::new(&between).agree("anything"), Err(Error::Intercommunicator));
}
