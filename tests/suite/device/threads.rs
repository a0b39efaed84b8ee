//! Many threads on one context.

use crate::support::{gpu, read};
use vkarray::{Array, Context, Expr, Readback, Sequence, embed::Recording};

const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Context, Array, Expr, Sequence, Recording, Readback<f32>)>();
};

#[test]
fn eight_threads_of_a_thousand_mixed_calls_all_get_right_results() {
    let gpu = gpu();
    let common = gpu.vector(&[1.0f32; 64]);
    let work = |thread: u64| {
        let mut rng = fastrand::Rng::with_seed(thread);
        let (own, mut value) = (gpu.vector(&[0.0f32; 64]), 0.0);
        let ((), mut add_one) = gpu.capture(|| own.add_in_place(&common)).unwrap();
        for _ in 0..1000 {
            let number = f32::from(rng.u8(..));
            match rng.u8(..7) {
                0 => own.write(&[number; 64]).map(|()| value = number).unwrap(),
                1 => own.add_in_place(number).map(|()| value += number).unwrap(),
                2 => add_one.replay().map(|()| value += 1.0).unwrap(),
                3 => assert_eq!(read::<f32>((&own + &common).sum(..)), [64.0 * (value + 1.0)]),
                4 => assert_eq!(read::<f32>(own.reshape([8, 8]).unwrap().mean(0)), [value; 8]),
                5 => assert_eq!(read::<f32>((&common * number).eval()), [number; 64]),
                _ => assert_eq!(own.read_back::<f32>().unwrap().wait().unwrap(), [value; 64]),
            }
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}
