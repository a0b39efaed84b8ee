//! Bad and empty input.

use crate::support::{assert_same, gpu};
use vkarray::DType::{Bool, F32, U8};
use vkarray::Interpolation::{Area, Linear, Nearest};
use vkarray::Padding::{Edge, Wrap};
use vkarray::{Array, Result};

#[test]
fn each_mistake_names_its_cause() {
    let gpu = gpu();
    let zeros = |shape: &[usize]| gpu.zeros(shape, F32).unwrap();
    let (x, empty, bytes) = (zeros(&[4, 5]), zeros(&[0, 5]), gpu.zeros([4], U8).unwrap());
    let shift = || gpu.request("shift").operand(&x);
    let cases: [(Result<Array>, &str); 17] = [
        (x.filter(zeros(&[3, 3, 3]), Edge), "3 axes in its kernel, and the array has only 2"),
        (bytes.filter(&bytes, 256), "256"),
        (x.shift([1, 1, 1], Edge).eval(), "3 distances, and the array has only 2"),
        (bytes.shift([1], -1).eval(), "-1"),
        (shift().reduce([1, 0]).parameter("by", [1, 2]).run(), "rising order"),
        (shift().reduce([1]).parameter("by", [1, 2]).run(), "2 distances, for 1 axes"),
        (gpu.indices([1 << 31]).shift([1], Wrap).eval(), "the extent of an axis"),
        (x.gaussian([1.0; 3], Edge), "3 sigmas"),
        (x.gaussian(1e9, Edge), "from 0 to 262144"),
        (
            x.sample(zeros(&[7, 3]), Linear, Edge).eval(),
            "1 to 2 of shape [4, 5], and they have shape [7, 3]",
        ),
        (x.sample(0.5, Linear, Edge).eval(), "the last axis of the coordinates"),
        (x.sample(gpu.zeros([7, 2], Bool).unwrap(), Linear, Edge).eval(), "must be numbers"),
        (x.sample(zeros(&[7, 2]), Area, Edge).eval(), "linear and nearest"),
        (
            empty.sample(zeros(&[7, 2]), Nearest, Wrap).eval(),
            "axis 0 is empty, so it has nothing for `wrap`",
        ),
        (empty.resize([2], Linear), "axis 0 is empty"),
        (x.resize([2, 2, 2], Linear), "3 new extents"),
        (x.resize([usize::MAX], Nearest), "the extent of an axis"),
    ];
    for (result, cause) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn empty_arrays_give_empty_results_or_the_constant() {
    let gpu = gpu();
    let (empty, kernel) = (gpu.zeros([0, 2], F32).unwrap(), gpu.ones([3, 3], F32).unwrap());
    for result in [
        empty.shift([1, 1], Wrap).eval(),
        empty.filter(&kernel, Wrap),
        empty.gaussian(1, Edge),
        empty.resize([0, 2], Area),
    ] {
        assert_eq!(result.unwrap().shape(), [0, 2]);
    }
    assert_same(empty.sample(gpu.ones([1, 1], F32).unwrap(), Linear, 7).eval(), &[7.0; 2]);
    assert_same(kernel.filter(&empty, Edge), &[0.0; 9]);
    assert_eq!(kernel.resize([0], Linear).unwrap().shape(), [0, 3]);
}
