// Saved runs and checkpoints rely on every draw staying what it is.
#include "core/base/random.h"
#include "tests/support/test.h"

// The blocks are those of Random123 1.14, the authors' own library.
TEST(blocks_are_those_of_philox) {
  static const struct {
    ac_stream stream;
    uint64_t position;
    uint32_t domain, block[4];
  } known[] = {
      {.stream = 0, .position = 0, .domain = 0, .block = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
      {.stream = 0xffffffffffffffff,
       .position = 0xffffffffffffffff,
       .domain = 2,
       .block = {0xfc82c823, 0xb91e4a85, 0x664ff13e, 0x53eb2d8c}},
      {.stream = 0x299f31d0a4093822,
       .position = 0x85a308d3243f6a88,
       .domain = 1,
       .block = {0xef5e94d8, 0x6d26cdb5, 0xa56e9b0f, 0x78e2b471}},
  };
  for (int i = 0; i < AC_COUNT(known); i++) {
    ac_random_block block = ac_stream_block(known[i].stream, known[i].position, known[i].domain);
    ck_assert_mem_eq(block.v, known[i].block, sizeof block.v);
  }
}
