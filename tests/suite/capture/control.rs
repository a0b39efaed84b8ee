//! Conditions, loops and counts that the device decides.

use crate::support::{Host, assert_same, floats, gpu, read};
use vkarray::autodiff::grad;
use vkarray::{Array, Context, DType, Error, Expr, Result};

fn scalar(gpu: &Context, value: f32) -> Array {
    gpu.array(&[value], []).unwrap()
}

#[test]
fn carried_values_are_updated_together() {
    let gpu = gpu();
    let always = gpu.array(&[true], []).unwrap();
    for (rounds, adds, expected) in [(3, 0, [2.0, 1.0]), (5, 1, [13.0, 21.0])] {
        let (a, b) = (scalar(&gpu, 1.0), scalar(&gpu, 2.0));
        let body = || {
            let next = (&a + &b * adds).eval()?;
            a.assign(&b)?;
            b.assign(&next)
        };
        assert_same(gpu.repeat_while(rounds, &always, body), &[rounds as f64]);
        assert_eq!([floats(&a)[0], floats(&b)[0]], expected);
    }
}

#[test]
fn a_loop_may_run_no_round() {
    let gpu = gpu();
    for (start, most, rounds, end) in
        [(2.0, 9, 0.0, 2.0), (40.0, 9, 4.0, 2.5), (40.0, 0, 0.0, 40.0)]
    {
        let x = scalar(&gpu, start);
        assert_same(gpu.repeat_while(most, x.greater(3), || x.div_in_place(2)), &[rounds]);
        assert_eq!(floats(&x), [end]);
    }
}

#[test]
fn the_branch_not_taken_has_no_effect() {
    let gpu = gpu();
    let (x, y) = (scalar(&gpu, -4.0), scalar(&gpu, 0.0));
    let (large, always) =
        (gpu.ones([1 << 20], DType::F32).unwrap(), gpu.array(&[true], []).unwrap());
    gpu.when(x.less_equal(0), || y.assign(-&x)).unwrap();
    let long = || {
        y.assign(x.sqrt())?;
        gpu.repeat_while(300, &always, || large.assign(large.sin())).map(drop)
    };
    gpu.when(x.greater(0), long).unwrap();
    assert_eq!((floats(&y), large.min(..).unwrap().item::<f32>()), (vec![4.0], Ok(1.0)));
}

#[test]
fn copies_clears_and_uploads_in_a_body_wait_for_its_flag() {
    let gpu = gpu();
    let [copied, cleared, written, source] = [1, 2, 3, 4].map(|value| gpu.vector(&[value; 3]));
    for (flag, expected) in [(false, [1, 2, 3]), (true, [4, 0, 9])] {
        let body = || {
            copied.assign(&source)?;
            cleared.assign(0)?;
            written.write(&[9; 3])
        };
        gpu.when(gpu.array(&[flag], [1]).unwrap(), body).unwrap();
        assert_eq!(
            [&copied, &cleared, &written].map(|own| own.to_vec::<i32>().unwrap()),
            expected.map(|own| [own; 3])
        );
    }
}

/// Takes `n` to 1 by Collatz's rule, and gives the number of steps.
fn collatz(gpu: &Context, n: &Array) -> Result<Array> {
    gpu.repeat_while(30, n.greater(1), || {
        let is_odd = (n % 2).equal(1).eval()?;
        gpu.when(&is_odd, || n.assign(n * 3 + 1))?;
        gpu.when(is_odd.equal(false), || n.assign(n.floor_div(2)))
    })
}

#[test]
fn bodies_nest_and_a_captured_loop_decides_anew_at_each_replay() {
    let gpu = gpu();
    let n = gpu.array(&[1], []).unwrap();
    let (steps, mut sequence) = gpu.capture(|| (collatz(&gpu, &n)? * 10).eval()).unwrap();
    assert!(sequence.explain().to_string().lines().count() < 40, "{}", sequence.explain());
    for (start, expected) in [(6, 80), (1, 0), (7, 160), (27, 300)] {
        n.write(&[start]).unwrap();
        sequence.replay().unwrap();
        assert_eq!(steps.item::<i64>(), Ok(expected));
    }
}

#[test]
fn conjugate_gradients_stop_inside_a_hosts_command_buffer() {
    const UNKNOWNS: usize = 300;
    let host = Host::new(|all| all);
    let gpu = host.adopt();
    let [right, solution] = [(); 2].map(|()| host.engine.buffer(4 * UNKNOWNS as u64).unwrap());
    let (rounds, frame) = (host.engine.buffer(8).unwrap(), host.engine.frame().unwrap());
    // The matrix is diagonal with the three values 1, 2 and 4, so three rounds solve it.
    let diagonal = Vec::from_iter((0..UNKNOWNS).map(|at| [1.0f32, 2.0, 4.0][at % 3]));
    let a = gpu.array(&diagonal, [UNKNOWNS]).unwrap();
    let solve = || {
        let [b, x] =
            [&right, &solution].map(|own| gpu.wrap(&own.lend(), [UNKNOWNS], DType::F32).unwrap());
        let (r, p, squared) = (Expr::from(&b).eval()?, Expr::from(&b).eval()?, b.dot(&b, 0)?);
        x.assign(0)?;
        let counted = gpu.repeat_while(100, squared.greater(1e-6), || {
            let step = &squared / p.dot(&a * &p, 0)?;
            x.add_in_place(&step * &p)?;
            r.sub_in_place(step * &a * &p)?;
            let next = r.dot(&r, 0)?;
            p.assign(&r + &next / &squared * &p)?;
            squared.assign(next)
        })?;
        gpu.wrap(&rounds.lend(), [], DType::I64)?.assign(counted)
    };
    let ((), _recording) = frame.record(|target| gpu.record(target, solve)).unwrap().unwrap();
    for (value, expected) in [(4.0f32, 3), (0.0, 0), (-2.0, 3)] {
        right.write(&[value; UNKNOWNS]);
        frame.submit().unwrap();
        frame.wait().unwrap();
        assert_eq!(rounds.read::<i64>(), [expected]);
        assert!(
            solution.read::<f32>().iter().zip(&diagonal).all(|(x, a)| (a * x - value).abs() < 1e-4)
        );
    }
}

#[test]
fn what_a_body_cannot_do_is_refused() {
    let gpu = gpu();
    let (x, flag) = (gpu.vector(&[1.0f32, 2.0]), gpu.array(&[true], []).unwrap());
    assert!(gpu.when(x.greater(0), || Ok(())).unwrap_err().to_string().contains("one element"));
    assert!(gpu.when(scalar(&gpu, 1.0), || Ok(())).is_err());
    assert!(gpu.when(&flag, || x.to_vec::<f32>().map(drop)).is_err());
    assert!(gpu.when(&flag, || gpu.sync()).is_err());
    assert!(gpu.when(&flag, || x.read_recorded::<f32>().map(drop)).is_err());
    assert!(gpu.when(&flag, || grad(&x, |x| x.sum(0)).map(drop)).is_err());
    let too_long = gpu.repeat_while((1 << 16) + 1, &flag, || x.add_in_place(1));
    assert!(matches!(too_long, Err(Error::TooLarge { .. })));
    let mut escaped = None;
    gpu.when(&flag, || x.sum(0).map(|own| escaped = Some(own))).unwrap();
    assert_eq!(escaped.unwrap().item::<f32>(), Err(Error::OnlyRecorded));
    assert_eq!(floats(&x), [1.0, 2.0]);
}

#[test]
fn a_count_limits_maps_scatters_and_selections() {
    const LENGTH: usize = 100_000;
    let gpu = gpu();
    let (count, found) = (gpu.array(&[0], []).unwrap(), gpu.zeros([], DType::I64).unwrap());
    let places = gpu.arange(0, LENGTH as i32, 1, DType::I32).unwrap();
    let [mapped, tallies, kept] = [(); 3].map(|()| gpu.zeros([LENGTH], DType::I32).unwrap());
    let program = || {
        mapped.assign(0)?;
        mapped.assign_first(&count, &places + 1)?;
        tallies.assign(0)?;
        tallies.scatter_first_in_place(&count, 0, &places % 2, 1, vkarray::Combine::Add)?;
        places.compress_first_into(&count, 0, (&places % 2).equal(1), &kept, &found)
    };
    let ((), mut sequence) = gpu.capture(program).unwrap();
    for given in [7, 0, 5001, -3, 99_999, 1 << 30] {
        count.write(&[given]).unwrap();
        sequence.replay().unwrap();
        let counted = given.clamp(0, LENGTH as i32);
        let expected =
            Vec::from_iter((0..LENGTH as i32).map(|at| if at < counted { at + 1 } else { 0 }));
        assert_eq!(mapped.to_vec::<i32>().unwrap(), expected);
        assert_eq!(read::<i32>(tallies.slice(0, ..2)), [counted - counted / 2, counted / 2]);
        assert_eq!(found.item::<i64>(), Ok(i64::from(counted / 2)));
        assert_eq!(
            read::<i32>(kept.slice(0, ..counted as isize / 2)),
            Vec::from_iter((1..counted).step_by(2))
        );
    }
}
