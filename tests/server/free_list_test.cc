#include "runtime/ext/free_list.h"

#include <memory>
#include <string>

#include <gtest/gtest.h>

#include <weft/weft.h>

namespace weft::detail {
namespace {

struct Pooled : ListNode<Pooled> {
  explicit Pooled(std::shared_ptr<int> shared) : witness(std::move(shared)) {}

  std::shared_ptr<int> witness;
};

TEST(FreeList, KeepsOnlyAsManyAsWereWantedSinceTheLastSweep) {
  weft::run({.procs = 1}, [] {
    const auto witness = std::make_shared<int>();
    const auto alive = [&] { return witness.use_count() - 1; };
    FreeList<Pooled> pool{4};
    for (int i = 0; i < 6; ++i) pool.give(std::make_unique<Pooled>(witness));
    pool.sweep();
    EXPECT_EQ(alive(), 4);

    for (int i = 0; i < 10; ++i) pool.give(pool.take());
    pool.sweep();
    EXPECT_EQ(alive(), 1);

    pool.sweep();
    EXPECT_EQ(alive(), 0);
    EXPECT_EQ(pool.take(), nullptr);
  });
}

}  // namespace
}  // namespace weft::detail
