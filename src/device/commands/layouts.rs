//! Tracks image layouts while a command list is recorded. An image is transitioned when a command
//! needs another layout, and at the end back to the layout that the host keeps it in.

use super::command::Held;
use crate::device::{Image, ImageUse};
use crate::dtype::Stack;
use ash::vk::{self, AccessFlags as Access, ImageLayout};
use std::collections::BTreeMap;

/// The layers that the commands so far have used, each with the first wrap that it was used through, and the layout that it is in.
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
            let usage = match command {
                Held::CopyToImage(..) => ImageUse::CopiedTo,
                _ if binding.written => ImageUse::Stored,
                _ => ImageUse::Read,
            };
            for layer in image.layers() {
                let (first_wrap, layout) =
                    self.0.entry(key(image, layer)).or_insert((image, image.layout));
                let needed = first_wrap.layout_for(usage);
                add_transition(
                    &mut transitions,
                    (first_wrap, layer),
                    [std::mem::replace(layout, needed), needed],
                );
            }
        }
        transitions
    }

    /// The layout that `image` is in after the transitions so far.
    pub(super) fn of(&self, image: &Image) -> ImageLayout {
        self.0.get(&key(image, image.layers().start)).map_or(image.layout, |&(_, layout)| layout)
    }

    /// The barriers that return every image to the host's layout.
    pub(super) fn transitions_back(self) -> Vec<Transition> {
        let mut transitions = Vec::new();
        for ((_, _, layer), (image, now)) in self.0 {
            // No image can go back to being undefined, and only a stand-in starts so.
            if image.layout != ImageLayout::UNDEFINED {
                add_transition(&mut transitions, (image, layer), [now, image.layout]);
            }
        }
        transitions
    }
}

fn key(image: &Image, layer: u32) -> Subresource {
    (image.raw, image.range.base_mip_level, layer)
}

/// Adds the transition of one layer, if it changes its layout. Neighbouring layers share a barrier.
fn add_transition(
    transitions: &mut Vec<Transition>,
    (image, layer): (&Image, u32),
    [old, new]: [ImageLayout; 2],
) {
    if old == new {
        return;
    }
    if let Some(last) = transitions.last_mut() {
        let range = &mut last.subresource_range;
        let next = (
            last.image,
            range.base_mip_level,
            range.base_array_layer.saturating_add(range.layer_count),
        );
        if next == key(image, layer) && [last.old_layout, last.new_layout] == [old, new] {
            range.layer_count += 1;
            return;
        }
    }
    // Under `VK_KHR_maintenance9`, one layer of a 3-D image may mean one slice of its depth.
    let layers = if image.kind.stack == Stack::Volume { vk::REMAINING_ARRAY_LAYERS } else { 1 };
    let barrier = vk::ImageMemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image.raw)
        .subresource_range(image.range.base_array_layer(layer).layer_count(layers));
    transitions.push(barrier.old_layout(old).new_layout(new));
}
