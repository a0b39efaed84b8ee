//! Random programs of calls, right and wrong, beside a model on the host. The pool starts full of
//! other values, so that a result which shows old memory differs from the model.

use crate::support::{Gpu, is_thorough, restricted, seed};
use fastrand::Rng;
use ndarray::{ArrayD, Axis};
use std::cell::RefCell;
use std::rc::Rc;
use vkarray::{Array, DType, Reduce, Scan, Slice};

/// An array, and the same view of storage on the host.
#[derive(Clone)]
struct Twin {
    array: Array,
    storage: Rc<RefCell<Vec<i16>>>,
    places: ArrayD<usize>,
}

impl Twin {
    fn new(array: Array, values: &ArrayD<i16>) -> Self {
        let places = ArrayD::from_shape_vec(values.shape(), (0..values.len()).collect()).unwrap();
        Self { array, storage: Rc::new(RefCell::new(values.iter().copied().collect())), places }
    }

    fn random(gpu: &Gpu, rng: &mut Rng) -> Self {
        let shape: Vec<_> =
            (0..rng.usize(1..=2)).map(|_| [0, 1, 3, 8, 8, 37, 37][rng.usize(..7)]).collect();
        let values = ArrayD::from_shape_simple_fn(shape, || rng.i16(..));
        Self::new(gpu.array_from_ndarray(&values).unwrap(), &values)
    }

    fn values(&self) -> ArrayD<i16> {
        self.places.mapv(|place| self.storage.borrow()[place])
    }

    fn store(&self, values: &ArrayD<i16>) {
        self.places
            .iter()
            .zip(values)
            .for_each(|(&place, &value)| self.storage.borrow_mut()[place] = value);
    }

    /// The values of `other` in this shape, if they broadcast to it.
    fn meeting(&self, other: &Self) -> Option<ArrayD<i16>> {
        other.values().broadcast(self.places.shape()).map(|view| view.to_owned())
    }

    fn check(&self) {
        assert_eq!(self.array.to_ndarray::<i16>().unwrap(), self.values());
    }
}

fn wild(rng: &mut Rng) -> isize {
    [-1, 0, 0, 1, 1, 2, -3, 40, isize::MIN, isize::MAX][rng.usize(..10)]
}

/// A sort, a scan, a gather, a join or a compaction, which must fail exactly if `axis` was not `found`.
fn along_lines(rng: &mut Rng, a: &Twin, axis: isize, found: Option<Axis>) -> Option<Twin> {
    let (x, gpu, mut values) = (&a.array, a.array.context(), a.values());
    let len = found.map_or(0, |axis| values.len_of(axis));
    let picks: Vec<_> = (0..len).filter(|_| rng.bool()).collect();
    let mask: Vec<_> = (0..len).map(|at| picks.contains(&at)).collect();
    let backwards: Vec<_> = picks.iter().rev().map(|&at| at as i32 - len as i32).collect();
    let kind = rng.u8(..5);
    let result = match kind {
        0 => x.sort_in_place(axis).map(|()| x.clone()),
        1 => x.cumsum(Scan::along(axis).dtype(DType::I16)),
        2 => x.take(axis, gpu.array(&backwards, [backwards.len()]).unwrap()).eval(),
        3 => x.compress(axis, gpu.array(&mask, [len]).unwrap()).and_then(|kept| kept.cut()),
        _ => gpu
            .concat(axis, [x, x])
            .and_then(|both| both.slice(axis, len as isize / 2..len as isize / 2 + len as isize)),
    };
    assert_eq!(result.is_ok(), found.is_some(), "{kind}: {result:?}");
    let along = found?;
    match kind {
        0 => {
            for mut line in values.lanes_mut(along) {
                let mut sorted = line.to_vec();
                sorted.sort_unstable();
                line.assign(&ndarray::aview1(&sorted));
            }
            a.store(&values);
            return None;
        }
        1 => values.accumulate_axis_inplace(along, |before, x| *x = x.wrapping_add(*before)),
        2 => values = values.select(along, &picks.into_iter().rev().collect::<Vec<_>>()),
        3 => values = values.select(along, &picks),
        _ => values = values.select(along, &(len / 2..len).chain(0..len / 2).collect::<Vec<_>>()),
    }
    Some(Twin::new(result.unwrap(), &values))
}

/// Makes one call, which must fail exactly if the model has no result for it.
fn step(gpu: &Gpu, rng: &mut Rng, a: &Twin, b: &Twin) -> Option<Twin> {
    let (axis, rank) = (wild(rng), a.places.ndim() as isize);
    let found = (-rank..rank).contains(&axis).then(|| Axis(axis.rem_euclid(rank) as usize));
    let added = || {
        a.meeting(b).map(|b| (a.values().mapv(i32::from) + b.mapv(i32::from)).mapv(|x| x as i16))
    };
    match rng.u8(..15) {
        0 => return Some(Twin::random(gpu, rng)),
        1 => {
            return Some(Twin {
                array: a.array.transpose(),
                places: a.places.t().to_owned(),
                ..a.clone()
            });
        }
        2 => {
            let step = [1, -1, 2, 0][rng.usize(..4)];
            let start = found.map_or(0, |axis| rng.usize(..=a.places.len_of(axis) / 2)) as isize;
            let array = a.array.slice(axis, Slice::from(start..).step(step));
            assert_eq!(array.is_ok(), found.is_some() && step != 0);
            let array = array.ok()?;
            let places =
                a.places.slice_axis(found?, ndarray::Slice::new(start, None, step)).to_owned();
            return Some(Twin { array, places, ..a.clone() });
        }
        3 => return Some(Twin::new(a.array.copy().unwrap(), &a.values())),
        4 => {
            let sums = a.array.sum(Reduce::over(axis).dtype(DType::I16).keepdims());
            assert_eq!(sums.is_ok(), found.is_some());
            let expected = a.values().fold_axis(found?, 0i16, |sum, &x| sum.wrapping_add(x));
            return Some(Twin::new(sums.unwrap(), &expected.insert_axis(found?)));
        }
        5 => {
            let expected = added();
            assert_eq!(a.array.add_in_place(&b.array).is_ok(), expected.is_some());
            a.store(&expected?);
        }
        6 => {
            let values = a.places.mapv(|_| rng.i16(..));
            a.array.write(&values.iter().copied().collect::<Vec<_>>()).unwrap();
            a.store(&values);
            assert!(a.array.write(&vec![0i16; values.len() + 1]).is_err());
        }
        7 => {
            let ((), mut sequence) = gpu.capture(|| a.array.add_in_place(3)).unwrap();
            for _ in 0..rng.u8(..3) {
                sequence.replay().unwrap();
                a.store(&a.values().mapv(|x| x.wrapping_add(3)));
            }
        }
        8 => {
            let (readback, before) = (a.array.read_back::<i16>().unwrap(), a.values());
            a.array.assign(7).unwrap();
            a.store(&before.mapv(|_| 7));
            assert!(readback.wait().unwrap().into_iter().eq(before));
        }
        9 => {
            // These may or may not be right, but must not panic or change anything.
            let x = &a.array;
            drop((
                x.index(axis, wild(rng)),
                x.slice(axis, wild(rng)..wild(rng)),
                x.unsqueeze(axis),
                x.squeeze(axis),
            ));
            let shape = [wild(rng) as usize, wild(rng) as usize];
            drop((x.reshape(shape), x.broadcast_to(shape), x.permute([axis, wild(rng)])));
            drop(
                gpu.request("var")
                    .operand(x)
                    .reduce(Reduce::over([axis, wild(rng)]).mean(&b.array))
                    .explain(),
            );
        }
        10 if rng.bool() => drop(gpu.flush().unwrap()),
        10 => gpu.release_spare_memory(),
        11..=13 => return along_lines(rng, a, axis, found),
        _ => a.check(),
    }
    None
}

#[test]
fn random_programs_do_what_the_model_does() {
    for round in 0..if is_thorough() { 20 } else { 1 } {
        let (gpu, mut rng) =
            (restricted(|r| r.max_binding_range(2048)), Rng::with_seed(seed(round)));
        drop((0..200).map(|size| gpu.vector(&vec![0x5bu8; size % 12 * 256])).collect::<Vec<_>>());
        let mut twins: Vec<_> = (0..6).map(|_| Twin::random(&gpu, &mut rng)).collect();
        let steps = if crate::support::sampled("every step") { 300 } else { 40 };
        for _ in 0..steps {
            let [a, b, replaced] = [(); 3].map(|()| rng.usize(..twins.len()));
            if let Some(new) = step(&gpu, &mut rng, &twins[a], &twins[b]) {
                std::mem::replace(&mut twins[replaced], new).check();
            }
        }
        twins.iter().for_each(Twin::check);
    }
}
