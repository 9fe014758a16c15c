/* Images, which HIP calls arrays. Here they are plain rows of elements. */

#include "stand_in.h"

static size_t element_bytes(hsa_ext_image_format_t format) {
    size_t channels;
    switch (format.channel_order) {
    case HSA_EXT_IMAGE_CHANNEL_ORDER_R: channels = 1; break;
    case HSA_EXT_IMAGE_CHANNEL_ORDER_RG: channels = 2; break;
    case HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA: channels = 4; break;
    default: GIVE_UP("images of channel order %u are not imitated", format.channel_order);
    }
    switch (format.channel_type) {
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT8:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8: return channels;
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT16:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_HALF_FLOAT: return 2 * channels;
    case HSA_EXT_IMAGE_CHANNEL_TYPE_SIGNED_INT32:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT32:
    case HSA_EXT_IMAGE_CHANNEL_TYPE_FLOAT: return 4 * channels;
    default: GIVE_UP("images of channel type %u are not imitated", format.channel_type);
    }
}

static size_t nonzero_or(size_t value, size_t otherwise) { return value ? value : otherwise; }

/* A pitch of 0 means that the rows or slices are packed. */
static Rows rows_of(const void *start, size_t pitch, size_t slice_pitch, size_t width_bytes, size_t height) {
    pitch = nonzero_or(pitch, width_bytes);
    return (Rows){(char *)start, pitch, nonzero_or(slice_pitch, pitch * nonzero_or(height, 1))};
}

hsa_status_t hsa_ext_image_data_get_info(hsa_agent_t agent, const hsa_ext_image_descriptor_t *shape,
                                         hsa_access_permission_t access, hsa_ext_image_data_info_t *value) {
    Rows rows = rows_of(NULL, 0, 0, shape->width * element_bytes(shape->format), shape->height);
    size_t slices = nonzero_or(shape->depth, 1) * nonzero_or(shape->array_size, 1);
    ANSWER(hsa_ext_image_data_info_t, .size = rows.slice_pitch * slices, .alignment = 256);
}

hsa_status_t hsa_ext_image_create_with_layout(hsa_agent_t agent, const hsa_ext_image_descriptor_t *shape,
                                              const void *start, hsa_access_permission_t access,
                                              hsa_ext_image_data_layout_t layout, size_t pitch, size_t slice_pitch,
                                              hsa_ext_image_t *value) {
    Image *image = malloc(sizeof *image);
    image->element_bytes = element_bytes(shape->format);
    image->rows = rows_of(start, pitch, slice_pitch, shape->width * image->element_bytes, shape->height);
    ANSWER(hsa_ext_image_t, (uint64_t)image);
}

hsa_status_t hsa_ext_image_create(hsa_agent_t agent, const hsa_ext_image_descriptor_t *shape, const void *start,
                                  hsa_access_permission_t access, hsa_ext_image_t *image) {
    return hsa_ext_image_create_with_layout(agent, shape, start, access, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR, 0, 0, image);
}

hsa_status_t hsa_ext_image_destroy(hsa_agent_t agent, hsa_ext_image_t image) {
    free((Image *)image.handle);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t exchange(hsa_ext_image_t handle, const hsa_ext_image_region_t *region, const void *start,
                             size_t pitch, size_t slice_pitch, bool is_import) {
    const Image *image = (Image *)handle.handle;
    size_t width = region->range.x * image->element_bytes;
    Rows inside = image_at(image, region->offset.x, region->offset.y, region->offset.z);
    Rows outside = rows_of(start, pitch, slice_pitch, width, region->range.y);
    copy_rows(is_import ? inside : outside, is_import ? outside : inside, width, region->range.y, region->range.z);
    return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ext_image_import(hsa_agent_t agent, const void *start, size_t pitch, size_t slice_pitch,
                                  hsa_ext_image_t image, const hsa_ext_image_region_t *region) {
    return exchange(image, region, start, pitch, slice_pitch, true);
}

hsa_status_t hsa_ext_image_export(hsa_agent_t agent, hsa_ext_image_t image, void *start, size_t pitch,
                                  size_t slice_pitch, const hsa_ext_image_region_t *region) {
    return exchange(image, region, start, pitch, slice_pitch, false);
}
