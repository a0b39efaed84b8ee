//! Decides where images change layout: when a command needs another, and at the end back to the host's.

use super::command::Held;
use crate::device::Image;
use ash::vk::{self, AccessFlags as Access, ImageLayout};

/// The images that the commands so far have used, each with the layout that it is in.
#[derive(Default)]
pub(super) struct Layouts<'a>(Vec<(&'a Image, ImageLayout)>);

pub(super) type Changes = Vec<vk::ImageMemoryBarrier<'static>>;

impl<'a> Layouts<'a> {
    pub(super) fn changes_before(&mut self, command: &'a Held) -> Changes {
        let mut changes = Changes::new();
        for binding in command.bindings() {
            let Some(image) = binding.buffer.image() else { continue };
            let (first_wrap, layout) = self.entry(image);
            let needed = first_wrap.layout_for(binding.written);
            changes.extend(change(first_wrap, std::mem::replace(layout, needed), needed));
        }
        changes
    }

    /// The layout of an image that the last command uses.
    pub(super) fn of(&self, image: &Image) -> ImageLayout {
        self.position(image).map_or(image.layout, |at| self.0[at].1)
    }

    pub(super) fn changes_back(self) -> Changes {
        self.0.into_iter().filter_map(|(image, now)| change(image, now, image.layout)).collect()
    }

    fn entry(&mut self, image: &'a Image) -> &mut (&'a Image, ImageLayout) {
        let at = self.position(image).unwrap_or_else(|| {
            self.0.push((image, image.layout));
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    /// A level may have been wrapped more than once.
    fn position(&self, image: &Image) -> Option<usize> {
        let key = |of: &Image| (of.raw, of.range.base_mip_level, of.range.base_array_layer);
        self.0.iter().position(|(known, _)| key(known) == key(image))
    }
}

fn change(
    image: &Image,
    old: ImageLayout,
    new: ImageLayout,
) -> Option<vk::ImageMemoryBarrier<'static>> {
    let barrier = vk::ImageMemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image.raw)
        .subresource_range(image.range);
    (old != new).then(|| barrier.old_layout(old).new_layout(new))
}
