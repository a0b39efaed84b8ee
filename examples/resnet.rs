//! Classifies a picture with a published ResNet-18 or ResNet-34, and shows where the time goes. The weights have torchvision's
//! names, as in the `model.safetensors` of `timm/resnet18.a1_in1k`.
//!
//! Usage: resnet WEIGHTS.safetensors PICTURE.png [LOGITS.npy]

use std::{collections::BTreeMap, error::Error, fs::File, io::BufReader};
use vkarray::{Array, Context, Conv, DType, Interpolation, files};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIDE: usize = 224;
/// The statistics of ImageNet's red, green and blue, which the network was trained on.
const MEANS: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATIONS: [f32; 3] = [0.229, 0.224, 0.225];

struct Weights(BTreeMap<String, Array>);

/// A convolution with the batch norm after it folded in.
struct Layer {
    weights: Array,
    options: Conv,
}

/// Two layers, and what takes their input to the shape of their result.
struct Block {
    name: String,
    layers: [Layer; 2],
    shortcut: Option<Layer>,
}

impl Weights {
    fn get(&self, name: &str) -> Result<&Array> {
        Ok(self.0.get(name).ok_or(format!("the weights have no `{name}`"))?)
    }

    fn layer(&self, conv: &str, norm: &str, stride: usize) -> Result<Layer> {
        let (kernel, of_norm) =
            (self.get(&format!("{conv}.weight"))?, |part| self.get(&format!("{norm}.{part}")));
        let scale = (of_norm("weight")? / (of_norm("running_var")? + 1e-5).sqrt()).eval()?;
        let bias = (of_norm("bias")? - of_norm("running_mean")? * &scale).eval()?;
        let weights = (kernel * scale.reshape([scale.len(), 1, 1, 1])?).eval()?.frozen()?;
        let options =
            Conv::new().bias(bias).stride(stride).padding(kernel.shape().last().unwrap_or(&0) / 2);
        Ok(Layer { weights, options })
    }

    fn block(&self, name: String) -> Result<Block> {
        let layer = |conv, norm, stride| {
            self.layer(&format!("{name}.{conv}"), &format!("{name}.{norm}"), stride)
        };
        let shrinks = self.0.contains_key(&format!("{name}.downsample.0.weight"));
        let shortcut = shrinks.then(|| layer("downsample.0", "downsample.1", 2)).transpose()?;
        let layers =
            [layer("conv1", "bn1", if shrinks { 2 } else { 1 })?, layer("conv2", "bn2", 1)?];
        Ok(Block { name, layers, shortcut })
    }
}

impl Layer {
    fn of(&self, x: &Array) -> vkarray::Result<Array> {
        x.conv(&self.weights, self.options.clone())
    }
}

impl Block {
    fn of(&self, x: &Array) -> vkarray::Result<Array> {
        let inner = self.layers[0].of(x)?.relu().eval()?;
        let kept = self.shortcut.as_ref().map_or(Ok(x.clone()), |layer| layer.of(x))?;
        (self.layers[1].of(&inner)? + kept).relu().eval()
    }
}

/// The picture as the network takes it, in the shape [1, 3, SIDE, SIDE].
fn picture(gpu: &Context, path: &str) -> Result<Array> {
    let mut decoder = png::Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let info = reader.next_frame(&mut bytes)?;
    let pixels =
        gpu.array(&bytes, [info.height as usize, info.width as usize, info.color_type.samples()])?;
    let colours = pixels.slice(2, ..if pixels.shape()[2] < 3 { 1 } else { 3 })?;
    let scaled = colours.resize([SIDE, SIDE], Interpolation::Linear)?.cast(DType::F32) / 255;
    let normalised = (scaled - gpu.array(&MEANS, [3])?) / gpu.array(&DEVIATIONS, [3])?;
    Ok(normalised.permute([2, 0, 1]).unsqueeze(0).eval()?)
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [weights, path, saved @ ..] = &arguments[..] else {
        return Err("usage: resnet WEIGHTS.safetensors PICTURE.png [LOGITS.npy]".into());
    };
    let gpu = Context::new()?;
    let (weights, x) = (Weights(files::load_all(&gpu, weights)?), picture(&gpu, path)?);
    let (stem, classes) =
        (weights.layer("conv1", "bn1", 2)?, [weights.get("fc.weight")?, weights.get("fc.bias")?]);
    let names = weights.0.keys().filter_map(|name| name.strip_suffix(".conv1.weight"));
    let blocks = names.map(|name| weights.block(name.to_owned())).collect::<Result<Vec<_>>>()?;

    let (logits, mut network) = gpu.capture(|| {
        // After a ReLU, zeros are as good a border for the greatest as any.
        let padded = stem.of(&x)?.relu().pad(2, [1, 1], 0)?.pad(3, [1, 1], 0)?;
        let pooled = padded.windows(2, 3, 2)?.windows(3, 3, 2)?.max([4, 5])?;
        let features =
            blocks.iter().try_fold(pooled, |x, block| gpu.scope(&block.name, || block.of(&x)))?;
        (features.mean([2, 3])?.matmul(classes[0].transpose())? + classes[1]).eval()
    })?;
    network.replay()?;
    let (chances, classes) = logits.softmax(1)?.top_k(5, 1)?;
    for (chance, class) in chances.to_vec::<f32>()?.into_iter().zip(classes.to_vec::<i64>()?) {
        println!("class {class:3}: {:4.1}%", 100.0 * chance);
    }
    saved.iter().try_for_each(|path| files::save(path, &logits))?;

    let profiler = gpu.profiler()?;
    network.replay()?;
    println!("\n{}", profiler.stop()?.wait()?);
    Ok(())
}
