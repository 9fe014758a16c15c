//! Every place where an SDK's headers rightly differ from the bindings, with the reason.

use super::model::{Item, Kind, Version};

/// `item` as the headers of this version should declare it, or `None` if they cannot show it.
pub fn as_declared(item: &Item, version: Version) -> Option<Item> {
    let mut item = item.clone();
    match (item.name.as_str(), &mut item.kind) {
        // This symbol's signature depends on the version, and headers declare only their own
        // version's.
        (_, Kind::Function { form: Some((symbol, versions)), .. }) => {
            versions.contains(&version.cuda_code()).then(|| item.name = symbol.clone())?
        }
        // The driver still exports these, but from 13.0 each name is a macro for its `_v2`.
        ("cuEventElapsedTime" | "cuMemcpyBatchAsync" | "cuMemcpy3DBatchAsync", _)
            if version >= Version(13, 0) =>
        {
            return None;
        }
        // The driver still exports this, but from 13.0 the headers declare only its `_v3`.
        ("cuStreamGetCaptureInfo_v2", _) if version >= Version(13, 0) => return None,
        // Before 13.0, the headers have only the forms without `_v2`.
        ("cuMemcpyBatchAsync_v2" | "cuMemcpy3DBatchAsync_v2", _) if version < Version(13, 0) => {
            return None;
        }
        // An older runtime writes only the start of the struct.
        ("cudaPointerAttributes", Kind::Struct { fields, .. }) if version < Version(13, 0) => {
            fields.retain(|field| field.c_name != SPARE_WORDS)
        }
        // The source became const in HIP 7, which does not change the ABI.
        ("hipMemcpyHtoD" | "hipMemcpyHtoDAsync", Kind::Function { parameters, .. })
            if version < Version(7, 0) =>
        {
            parameters[1] = "*mut c_void".into()
        }
        _ => {}
    }
    Some(item)
}

/// `item` with the types by which a C compiler knows it. A `u64` is checked as `unsigned long long`,
/// which on Linux is another type than `uint64_t`.
pub fn as_typed_in_c(mut item: Item) -> Item {
    if let ("cuStreamGetCaptureInfo_v2", Kind::Function { parameters, .. }) =
        (item.name.as_str(), &mut item.kind)
    {
        parameters[2] = "*mut cuuint64_t".into();
    }
    item
}

/// The name of an array that ends a struct and keeps room for later fields.
///
/// NVIDIA adds a field without moving the others by putting it in an unnamed union. If the union
/// takes the first word of this array, the array is still bound at its original length. If the
/// union replaces a field, such as a location's `id`, only that original field is bound.
pub const SPARE_WORDS: &str = "reserved";

/// Structs that are bound as opaque, although the headers define them. They change between releases, and a copy
/// needs none of their fields.
pub const LEFT_OPAQUE: [&str; 2] = ["CUlaunchAttribute_st", "hipMipmappedArray"];
