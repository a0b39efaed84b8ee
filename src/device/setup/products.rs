//! The optional hardware for products: cooperative matrices, and dot products of bytes.

use super::physical::offers;
use crate::device::{Feature, FeatureSet};
use crate::dtype::DType;
use ash::{ext, khr, vk};
use std::ffi::CStr;

/// The invocations of a cooperative kernel's workgroup, in subgroups.
pub(crate) const COOPERATING_SUBGROUPS: u32 = 4;

const OF_MATRICES: [&CStr; 4] = [
    khr::cooperative_matrix::NAME,
    khr::vulkan_memory_model::NAME,
    khr::shader_float16_int8::NAME,
    ext::subgroup_size_control::NAME,
];
const OF_DOT_PRODUCTS: [&CStr; 1] = [khr::shader_integer_dot_product::NAME];

/// Each dtype that cooperative matrices serve, with Vulkan's names for it and for its sums.
const ELEMENTS: [(DType, [vk::ComponentTypeKHR; 2]); 3] = [
    (DType::F16, [vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32]),
    (DType::I8, [vk::ComponentTypeKHR::SINT8, vk::ComponentTypeKHR::SINT32]),
    (DType::U8, [vk::ComponentTypeKHR::UINT8, vk::ComponentTypeKHR::UINT32]),
];

/// The shape of the cooperative matrices for each of [`ELEMENTS`], if the device has one that kernels can use.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MatrixShapes([Option<MatrixShape>; 3]);

/// A product of a `side` × `depth` and a `depth` × `side` matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MatrixShape {
    pub(crate) side: u32,
    pub(crate) depth: u32,
}

/// Vulkan's structures for the features. They serve to ask for them, and to enable them.
#[derive(Default)]
pub(super) struct ProductFeatures {
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    memory_model: vk::PhysicalDeviceVulkanMemoryModelFeatures<'static>,
    narrow_types: vk::PhysicalDeviceShaderFloat16Int8Features<'static>,
    subgroups: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    dot_products: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>,
}

impl MatrixShapes {
    pub(crate) fn of(self, dtype: DType) -> Option<MatrixShape> {
        self.0[ELEMENTS.iter().position(|&(own, _)| own == dtype)?]
    }

    /// The largest usable shapes among those `offered`. A workgroup must fill whole rows of its tile, and have no more invocations than a matrix has results.
    fn among(offered: &[vk::CooperativeMatrixPropertiesKHR<'_>], subgroup_size: u32) -> Self {
        let group = COOPERATING_SUBGROUPS * subgroup_size;
        Self(ELEMENTS.map(|(_, [factors, sums])| {
            let usable = offered.iter().filter(|own| {
                [own.a_type, own.b_type, own.c_type, own.result_type]
                    == [factors, factors, sums, sums]
                    && (own.scope, own.saturating_accumulation, own.n_size)
                        == (vk::ScopeKHR::SUBGROUP, vk::FALSE, own.m_size)
                    && [8, 16].contains(&own.m_size)
                    && [8, 16, 32].contains(&own.k_size)
                    && (own.m_size..=own.m_size.pow(2)).contains(&group)
            });
            usable
                .map(|own| MatrixShape { side: own.m_size, depth: own.k_size })
                .max_by_key(|own| (own.side, own.depth))
        }))
    }
}

/// The extensions that these `features` take.
pub(in crate::device) fn extensions_for(
    features: FeatureSet,
) -> impl Iterator<Item = &'static CStr> {
    let each = [
        (Feature::CooperativeMatrix, &OF_MATRICES[..]),
        (Feature::IntegerDotProduct, &OF_DOT_PRODUCTS),
    ];
    each.into_iter()
        .filter(move |&(own, _)| features.contains(own))
        .flat_map(|(_, names)| names.iter().copied())
}

/// The features for products that a device has, with the shapes of its matrices.
///
/// # Safety
/// `instance` has Vulkan 1.1 and lists `physical`, which has the extensions `available`. `load` goes with it.
pub(super) unsafe fn inspect(
    (instance, load): (&ash::Instance, vk::PFN_vkGetInstanceProcAddr),
    physical: vk::PhysicalDevice,
    available: &[vk::ExtensionProperties],
    subgroup_size: u32,
) -> (FeatureSet, MatrixShapes) {
    let is_offered =
        |&feature: &Feature| extensions_for(feature.into()).all(|name| offers(available, name));
    let offered: FeatureSet = [Feature::CooperativeMatrix, Feature::IntegerDotProduct]
        .into_iter()
        .filter(is_offered)
        .collect();
    let mut own = ProductFeatures::default();
    // SAFETY: the caller's promise, and the device has the extension of each structure in the chain.
    unsafe { instance.get_physical_device_features2(physical, &mut own.chained(offered)) };
    let needed = [
        own.matrices.cooperative_matrix,
        own.memory_model.vulkan_memory_model,
        own.memory_model.vulkan_memory_model_device_scope,
        own.narrow_types.shader_float16,
        own.narrow_types.shader_int8,
        own.subgroups.compute_full_subgroups,
    ];
    let mut shapes = MatrixShapes::default();
    if !needed.contains(&vk::FALSE) {
        // SAFETY: the device has the extension, so the loader has its function. The count is that of the list.
        unsafe {
            let functions = khr::cooperative_matrix::InstanceFn::load(|name| {
                std::mem::transmute(load(instance.handle(), name.as_ptr()))
            });
            let (list, mut count) =
                (functions.get_physical_device_cooperative_matrix_properties_khr, 0);
            let counted = list(physical, &mut count, std::ptr::null_mut());
            let mut all = vec![Default::default(); count as usize];
            if counted == vk::Result::SUCCESS
                && list(physical, &mut count, all.as_mut_ptr()) == vk::Result::SUCCESS
            {
                shapes = MatrixShapes::among(&all, subgroup_size);
            }
        }
    }
    let found = [
        shapes.0.iter().any(Option::is_some).then_some(Feature::CooperativeMatrix),
        (own.dot_products.shader_integer_dot_product == vk::TRUE)
            .then_some(Feature::IntegerDotProduct),
    ];
    (found.into_iter().flatten().collect(), shapes)
}

impl ProductFeatures {
    /// All that kernels use, and no more.
    pub(super) fn used() -> Self {
        let none = Self::default();
        Self {
            matrices: none.matrices.cooperative_matrix(true),
            memory_model: none
                .memory_model
                .vulkan_memory_model(true)
                .vulkan_memory_model_device_scope(true),
            narrow_types: none.narrow_types.shader_float16(true).shader_int8(true),
            subgroups: none.subgroups.compute_full_subgroups(true),
            dot_products: none.dot_products.shader_integer_dot_product(true),
        }
    }

    /// A chain of the structures of these `features`.
    pub(super) fn chained(&mut self, features: FeatureSet) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default();
        if features.contains(Feature::CooperativeMatrix) {
            chain = chain
                .push_next(&mut self.matrices)
                .push_next(&mut self.memory_model)
                .push_next(&mut self.narrow_types)
                .push_next(&mut self.subgroups);
        }
        if features.contains(Feature::IntegerDotProduct) {
            chain.push_next(&mut self.dot_products)
        } else {
            chain
        }
    }
}
