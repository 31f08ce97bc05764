// Device memory that the host cannot touch. Each block is a reservation of addresses without access, and an ordinary
// allocation that the kernels use in its place; a sanitizer therefore still sees a kernel that overruns its block.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/checking/state.h"

// The number of blocks that start at or before `address`.
static size_t count_up_to(const ac_checking_state *state, const void *address) {
  size_t low = 0, high = state->block_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if ((uintptr_t)state->blocks[middle].address <= (uintptr_t)address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool make_room(ac_checking_state *state) {
  if (state->block_count < state->block_capacity) return true;
  size_t capacity = 2 * state->block_capacity + 64;
  ac_checking_block *blocks = realloc(state->blocks, capacity * sizeof *blocks);
  if (!blocks) return false;
  state->blocks = blocks;
  state->block_capacity = capacity;
  return true;
}

void *ac_checking_add_block(ac_checking_state *state, size_t bytes) {
  char *address = make_room(state) ? mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (address == MAP_FAILED) return NULL;
  void *backing = NULL;
  if (posix_memalign(&backing, 64, bytes) != 0) return munmap(address, bytes), NULL;
  size_t at = count_up_to(state, address);
  memmove(&state->blocks[at + 1], &state->blocks[at], (state->block_count++ - at) * sizeof *state->blocks);
  state->blocks[at] = (ac_checking_block){.address = address, .backing = backing, .bytes = bytes};
  return address;
}

void *ac_checking_remove_block(ac_checking_state *state, void *address) {
  ac_checking_block *block = ac_checking_find_block(state, address);
  if (!block) return NULL;
  void *backing = block->backing;
  munmap(block->address, block->bytes);
  memmove(block, block + 1, (size_t)(state->blocks + --state->block_count - block) * sizeof *block);
  return backing;
}

ac_checking_block *ac_checking_find_block(const ac_checking_state *state, const void *address) {
  size_t count = count_up_to(state, address);
  ac_checking_block *block = count ? &state->blocks[count - 1] : NULL;
  return block && (uintptr_t)address - (uintptr_t)block->address < block->bytes ? block : NULL;
}

void *ac_checking_translate(const ac_device *device, const char *what, const void *address, size_t bytes) {
  const ac_checking_block *block = ac_checking_find_block(device->context, address);
  if (!block)
    return ac_fail("%s is not memory of %s, but of the host or another device; move the tensor with to()", what,
                   device->name);
  size_t offset = (size_t)((const char *)address - block->address);
  if (offset > block->claimed || bytes > block->claimed - offset)
    return ac_fail("%s reaches %zu bytes from offset %zu of a block of %zu on %s; check the call's sizes and strides",
                   what, bytes, offset, block->claimed, device->name);
  return block->backing + offset;
}
