//! The engine's images, and its own copies to and from them.

use super::{Engine, Memory, Result};
use ash::vk::{self, Handle, ImageAspectFlags as Aspect, ImageLayout as Layout};
use std::sync::Arc;
use vkarray::embed::{HostImage, ImageInfo};

/// Between frames, all of it is in `layout`.
pub(crate) struct Image {
    pub(crate) raw: vk::Image,
    info: ImageInfo,
    extent: vk::Extent3D,
    aspects: Aspect,
    layout: Layout,
    memory: Memory,
}

/// A 2-D image of one level and layer, that can be sampled and copied.
pub(crate) fn described(
    format: vk::Format,
    [width, height]: [u32; 2],
) -> vk::ImageCreateInfo<'static> {
    use vk::ImageUsageFlags as Usage;
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
}

impl Engine {
    pub(crate) fn image(
        self: &Arc<Self>,
        info: &vk::ImageCreateInfo<'_>,
        layout: Layout,
    ) -> Result<Arc<Image>> {
        use vk::Format;
        let aspects = match info.format {
            Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
                Aspect::DEPTH | Aspect::STENCIL
            }
            Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspect::DEPTH,
            _ => Aspect::COLOR,
        };
        // SAFETY: the memory meets the new image's requirements.
        let image = unsafe {
            let raw = self.device.create_image(info, None)?;
            let needs = self.device.get_image_memory_requirements(raw);
            let index = needs.memory_type_bits.trailing_zeros();
            let wanted = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            let memory =
                Memory { raw: self.device.allocate_memory(&wanted, None)?, engine: self.clone() };
            self.device.bind_image_memory(raw, memory.raw, 0)?;
            Image { raw, info: info.into(), extent: info.extent, aspects, layout, memory }
        };
        image.run(|commands| image.change_layout(commands, Layout::UNDEFINED, layout))?;
        Ok(Arc::new(image))
    }
}

impl Image {
    pub(crate) fn lend(self: &Arc<Self>) -> HostImage {
        // SAFETY: it is as described, is kept in this layout, and is kept alive.
        unsafe { HostImage::new(self.raw.as_raw(), self.info, self.layout.as_raw()) }
            .keeping(self.clone())
    }

    /// Fills a level and a layer, and waits. Of a depth format, it is the depth.
    pub(crate) fn write(&self, part: [u32; 2], bytes: &[u8]) -> Result<()> {
        let engine = &self.memory.engine;
        let staging = engine.buffer_for(bytes.len() as u64, vk::BufferUsageFlags::TRANSFER_SRC)?;
        staging.write(bytes);
        // SAFETY: the buffer has all of that part.
        self.run_in(Layout::TRANSFER_DST_OPTIMAL, |commands, layout| unsafe {
            engine.device.cmd_copy_buffer_to_image(
                commands,
                staging.raw,
                self.raw,
                layout,
                &[self.region(part)],
            );
        })
    }

    /// Waits for the `len` bytes of a level and a layer.
    pub(crate) fn read(&self, part: [u32; 2], len: usize) -> Result<Vec<u8>> {
        let engine = &self.memory.engine;
        let staging = engine.buffer_for(len as u64, vk::BufferUsageFlags::TRANSFER_DST)?;
        // SAFETY: the buffer has room for that part.
        self.run_in(Layout::TRANSFER_SRC_OPTIMAL, |commands, layout| unsafe {
            engine.device.cmd_copy_image_to_buffer(
                commands,
                self.raw,
                layout,
                staging.raw,
                &[self.region(part)],
            );
        })?;
        Ok(staging.read())
    }

    fn region(&self, [level, layer]: [u32; 2]) -> vk::BufferImageCopy {
        let [width, height, depth] = [self.extent.width, self.extent.height, self.extent.depth]
            .map(|whole| (whole >> level).max(1));
        vk::BufferImageCopy::default()
            .image_extent(vk::Extent3D { width, height, depth })
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask: self.aspects & !Aspect::STENCIL,
                mip_level: level,
                base_array_layer: layer,
                layer_count: 1,
            })
    }

    /// The layer objects if the image is not in the layout that the engine left it in.
    fn run_in(&self, layout: Layout, copy: impl FnOnce(vk::CommandBuffer, Layout)) -> Result<()> {
        self.run(|commands| {
            self.change_layout(commands, self.layout, layout);
            copy(commands, layout);
            self.change_layout(commands, layout, self.layout);
        })
    }

    fn run(&self, record: impl FnOnce(vk::CommandBuffer)) -> Result<()> {
        let frame = self.memory.engine.frame()?;
        frame.record(|_| record(frame.commands))?;
        frame.submit()?;
        frame.wait()
    }

    fn change_layout(&self, commands: vk::CommandBuffer, old: Layout, new: Layout) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let whole = vk::ImageSubresourceRange::default()
            .aspect_mask(self.aspects)
            .level_count(vk::REMAINING_MIP_LEVELS)
            .layer_count(vk::REMAINING_ARRAY_LAYERS);
        let change = vk::ImageMemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
            .old_layout(old)
            .new_layout(new)
            .image(self.raw)
            .subresource_range(whole);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::HOST_READ);
        let (device, all) = (&self.memory.engine.device, Stage::ALL_COMMANDS);
        // SAFETY: the command buffer is being recorded.
        unsafe {
            device.cmd_pipeline_barrier(
                commands,
                all,
                all | Stage::HOST,
                Default::default(),
                &[to_host],
                &[],
                &[change],
            )
        };
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: no frame uses it any more.
        unsafe { self.memory.engine.device.destroy_image(self.raw, None) };
    }
}
