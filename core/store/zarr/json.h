// Zarr's metadata as json-c gives it. Values will not do, since it has nulls, NaN and integers of 64 bits.
#ifndef AC_STORE_ZARR_JSON_H
#define AC_STORE_ZARR_JSON_H

#include <json-c/json.h>

#include "core/store/zarr/files.h"

// Parses a file that must hold a JSON object, which then lasts as long as `owner`. An absent file gives a NULL node.
bool ac_zarr_json_read(ac_zarr_files *files, const char *key, void *owner, json_object **node);

// These take any node, and NULL too, which is JSON's null. Where it is of another type, they give NULL, 0 or "".
json_object *ac_zarr_json_get(json_object *node, const char *key);
int ac_zarr_json_count(json_object *list);
json_object *ac_zarr_json_at(json_object *list, int index);
const char *ac_zarr_json_text(json_object *node);
bool ac_zarr_json_is(json_object *node, const char *text);
bool ac_zarr_json_is_number(json_object *node);
// A phrase for messages, cut short if long.
const char *ac_zarr_json_describe(json_object *node);

// An extension, such as a codec or a type, is its name alone, or an object with a name and a configuration.
const char *ac_zarr_json_name(json_object *extension);
json_object *ac_zarr_json_setting(json_object *extension, const char *key);

// The attributes as a store gives them. Those that are not texts, numbers or flat lists of either are left out.
ac_value *ac_zarr_json_attributes(json_object *attributes);

#endif
