//! Tracks image layouts while a command list is recorded. An image is transitioned when a command
//! needs another layout, and at the end back to the layout that the host keeps it in.

use super::command::Held;
use crate::device::Image;
use ash::vk::{self, AccessFlags as Access, ImageLayout};
use std::collections::BTreeMap;

/// The images that the commands so far have used, each with the layout that it is in.
#[derive(Default)]
pub(super) struct Layouts<'a>(BTreeMap<Subresource, (&'a Image, ImageLayout)>);

/// A `VkImage`, a mip level and an array layer. The host may have wrapped one of these more than once,
/// and all those wraps share a layout.
type Subresource = (vk::Image, u32, u32);

pub(super) type Transition = vk::ImageMemoryBarrier<'static>;

impl<'a> Layouts<'a> {
    /// The barriers that put the images of `command` into the layouts that it needs.
    pub(super) fn transitions_before(&mut self, command: &'a Held) -> Vec<Transition> {
        let mut transitions = Vec::new();
        for binding in command.bindings() {
            let Some(image) = binding.buffer.image() else { continue };
            let (first_wrap, layout) = self.0.entry(key(image)).or_insert((image, image.layout));
            let needed = first_wrap.layout_for(binding.written);
            transitions.extend(transition(first_wrap, std::mem::replace(layout, needed), needed));
        }
        transitions
    }

    /// The layout that `image` is in after the transitions so far.
    pub(super) fn of(&self, image: &Image) -> ImageLayout {
        self.0.get(&key(image)).map_or(image.layout, |&(_, layout)| layout)
    }

    /// The barriers that return every image to the host's layout.
    pub(super) fn transitions_back(self) -> Vec<Transition> {
        // No image can go back to being undefined, and only a stand-in starts so.
        let images =
            self.0.into_values().filter(|(image, _)| image.layout != ImageLayout::UNDEFINED);
        images.filter_map(|(image, now)| transition(image, now, image.layout)).collect()
    }
}

fn key(image: &Image) -> Subresource {
    (image.raw, image.range.base_mip_level, image.range.base_array_layer)
}

fn transition(image: &Image, old: ImageLayout, new: ImageLayout) -> Option<Transition> {
    let barrier = vk::ImageMemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image.raw)
        .subresource_range(image.range);
    (old != new).then(|| barrier.old_layout(old).new_layout(new))
}
