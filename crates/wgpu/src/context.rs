//! The context, and the resources that pass through it.

use crate::failure::{catching, submit};
use crate::handles;
use crate::resources::Toucher;
use crate::submitter::Submitter;
use vkarray::embed::{HostBuffer, HostImage};
use vkarray::{Array, Context, ContextBuilder, DType, Error, Result};
use wgpu::{BufferUsages, TextureUsages};

/// A [`Context`] on wgpu's device, with all of its methods.
///
/// A call that uses a wgpu resource takes its place in wgpu's queue before it returns, as `queue.submit` does.
#[derive(Clone)]
pub struct WgpuContext {
    context: Context,
    toucher: Toucher,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl WgpuContext {
    /// A context with the default settings. It keeps the device and the queue alive.
    ///
    /// # Errors
    /// The device is not on Vulkan, or the queue is another device's.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Self::with_builder(Context::builder(), device, queue)
    }

    /// A context on a wgpu device, with the extensions, profile and limits of `builder`.
    ///
    /// # Errors
    /// As for [`Self::new`] and [`ContextBuilder::build`].
    pub fn with_builder(
        builder: ContextBuilder,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
    ) -> Result<Self> {
        let submitter = Submitter { device: device.clone(), queue: queue.clone() };
        let context =
            builder.adopt(handles::lend_device(device, queue)?.submitter(submitter)).build()?;
        Ok(Self {
            context,
            toucher: Toucher::new(device)?,
            device: device.clone(),
            queue: queue.clone(),
        })
    }

    /// The start of `buffer` as a row-major array. Wrap a buffer once, and take views of that.
    ///
    /// # Errors
    /// The buffer is too short, lacks `STORAGE` usage, can be mapped or is mapped, has been destroyed, or is another device's.
    pub fn wrap_buffer(
        &self,
        buffer: &wgpu::Buffer,
        shape: impl AsRef<[usize]>,
        dtype: DType,
    ) -> Result<Array> {
        self.context.wrap(&self.lend(buffer)?, shape, dtype)
    }

    /// `buffer` as an array whose first element is `offset` bytes into it, with `strides` in bytes.
    ///
    /// # Errors
    /// As for [`Self::wrap_buffer`], or an element would not be aligned to its size.
    pub fn wrap_buffer_strided(
        &self,
        buffer: &wgpu::Buffer,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        offset: u64,
        strides: impl AsRef<[isize]>,
    ) -> Result<Array> {
        self.context.wrap_strided(&self.lend(buffer)?, shape, dtype, offset, strides)
    }

    /// A mip level and layer of a texture, as an array of shape [height, width, channels]. A 3-D texture has only layer 0, of shape
    /// [depth, height, width, channels]. See [`Context::wrap_image`] for its elements. Writing it takes `STORAGE_BINDING` or `COPY_DST` usage.
    ///
    /// # Errors
    /// The texture lacks `TEXTURE_BINDING` usage, that level or that layer; is multisampled or 1-D; has a format that
    /// is not supported; has been destroyed; or is a surface's or another device's.
    pub fn wrap_texture(&self, texture: &wgpu::Texture, level: u32, layer: u32) -> Result<Array> {
        self.context.wrap_image(&self.lend_texture(texture, level, Some(layer))?, level, layer)
    }

    /// A mip level of all the layers of a 2-D texture, as one array of shape [layers, height, width, channels].
    ///
    /// # Errors
    /// As for [`Self::wrap_texture`], or the texture is 3-D.
    pub fn wrap_texture_layers(&self, texture: &wgpu::Texture, level: u32) -> Result<Array> {
        self.context.wrap_layers(&self.lend_texture(texture, level, None)?, level)
    }

    /// `texture`, for wrapping a `level` of it with one `layer` or all.
    fn lend_texture(
        &self,
        texture: &wgpu::Texture,
        level: u32,
        layer: Option<u32>,
    ) -> Result<HostImage> {
        handles::check_texture(&self.device, texture)?;
        let info = handles::image_info(&self.device, texture)?;
        check_sampling(texture, level, layer.unwrap_or(0))?;
        let layers = layer.map_or(0..layers_of(texture), |layer| layer..layer + 1);
        let sampled = self.toucher.sampled(texture, level, layers)?;
        // SAFETY: it has been checked, and those are its own description and binding.
        unsafe { handles::lend_texture(texture, info, sampled) }
    }

    /// The memory of `array` as a wgpu buffer, for storage, vertices, indices, indirect arguments and copies. Each sees
    /// what is written through the other, and either keeps the memory alive.
    ///
    /// Ask once for an array, and clone the buffer: wgpu would not know that two of them are the same memory.
    ///
    /// # Errors
    /// The array is empty, is not row-major from the start of its memory, wraps a wgpu resource, or is another context's; or
    /// this is in a capture.
    pub fn buffer_of(&self, array: &Array) -> Result<wgpu::Buffer> {
        if *array.context() != self.context {
            return Err(Error::MixedContexts);
        }
        let refuse = |cause: &str| Error::invalid("buffer_of", format!("the array {cause}"));
        if array.is_empty() {
            return Err(refuse("is empty, and wgpu takes no empty buffer"));
        }
        let memory = array.keep_memory().ok_or_else(|| {
            refuse("has no buffer of its own; use the one that it wraps, or `copy` it first")
        })?;
        if !array.layout().is_contiguous() || array.layout().offset() > 0 {
            return Err(refuse(
                "is a view that is not row-major from the start of its buffer; `copy` it first",
            ));
        }
        let raw = array.raw();
        self.context.flush().map_err(|error| match error {
            Error::InvalidArgument { .. } => refuse("is asked for inside a capture; ask after it"),
            other => other,
        })?;
        // SAFETY: the library allocated it on this device, and rounds sizes up to whole words.
        let buffer = unsafe {
            handles::borrow_buffer(
                &self.device,
                raw.buffer,
                raw.bytes.end.next_multiple_of(4),
                memory,
            )?
        };
        // Until its first replay, a captured result has what an earlier array left in its memory.
        match array.flatten()?.slice(0, ..1)?.copy() {
            Err(Error::OnlyRecorded) => self.clear(&buffer)?,
            other => drop(other?),
        }
        Ok(buffer)
    }

    fn clear(&self, buffer: &wgpu::Buffer) -> Result<()> {
        let commands = catching(&self.device, "buffer_of", || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encoder.clear_buffer(buffer, 0, None);
            encoder.finish()
        })?;
        submit(&self.device, &self.queue, "buffer_of", &[commands]).map(drop)
    }

    fn lend(&self, buffer: &wgpu::Buffer) -> Result<HostBuffer> {
        handles::check_buffer(&self.device, buffer)?;
        if !buffer.usage().contains(BufferUsages::STORAGE) {
            return Err(Error::MissingUsage { needed_by: "wrapping a buffer", usage: "STORAGE" });
        }
        if buffer.usage().intersects(BufferUsages::MAP_READ | BufferUsages::MAP_WRITE) {
            let cause = "it could be mapped while a kernel uses it; create it without MAP_READ and MAP_WRITE";
            return Err(Error::invalid("wrap_buffer", cause));
        }
        self.toucher.zero(&self.queue, buffer)?;
        // SAFETY: it has been checked and zeroed.
        unsafe { handles::lend_buffer(buffer) }
    }
}

impl std::ops::Deref for WgpuContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl std::fmt::Debug for WgpuContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("WgpuContext").field(&self.context).finish()
    }
}

/// Gives typed errors for what wgpu would refuse to bind.
fn layers_of(texture: &wgpu::Texture) -> u32 {
    if texture.dimension() == wgpu::TextureDimension::D3 {
        1
    } else {
        texture.depth_or_array_layers()
    }
}

fn check_sampling(texture: &wgpu::Texture, level: u32, layer: u32) -> Result<()> {
    if texture.dimension() == wgpu::TextureDimension::D1 {
        return Err(Error::invalid(
            "wrap_texture",
            "the texture must be 2-D or 3-D; copy it to one that is",
        ));
    }
    if texture.sample_count() != 1 {
        return Err(Error::Multisampled { samples: texture.sample_count() });
    }
    if !texture.usage().contains(TextureUsages::TEXTURE_BINDING) {
        return Err(Error::MissingUsage {
            needed_by: "wrapping a texture",
            usage: "TEXTURE_BINDING",
        });
    }
    let (levels, layers) = (texture.mip_level_count(), layers_of(texture));
    for (what, index, count) in [("level", level, levels), ("layer", layer, layers)] {
        if index >= count {
            return Err(Error::SubresourceOutOfRange { what, index, count });
        }
    }
    Ok(())
}
