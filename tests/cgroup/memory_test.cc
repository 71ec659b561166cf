#include "runtime/cgroup/memory.h"

#include <unistd.h>

#include <string>

#include <gtest/gtest.h>

#include "tests/scratch_directory.h"

namespace weft::cgroup {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;

class MemoryV2 : public testing::Test {
 protected:
  MemoryV2() {
    root.write("proc/self/cgroup", "0::/pod/app\n");
    root.write("proc/self/mountinfo", "9 1 0:9 / /cg rw - cgroup2 cgroup2 rw\n");
  }

  void limit_to_100_mib_and_use(std::uint64_t mebibytes) {
    root.write("cg/pod/memory.max", std::to_string(100 * kMiB));
    root.write("cg/pod/memory.current", std::to_string(mebibytes * kMiB));
  }

  ScratchDirectory root;
};

TEST_F(MemoryV2, UsedIsWhatTheLimitedCgroupUsesLessWhatCanBeReclaimed) {
  root.write("cg/pod/memory.max", "1000\n");
  root.write("cg/pod/memory.current", "700\n");
  root.write("cg/pod/memory.stat",
             "file 330\nsock 30\ninactive_file 200\nactive_file 100\nslab_reclaimable 50\n");
  const MemoryGauge gauge{root.path()};
  EXPECT_EQ(gauge.used(), 350);
  EXPECT_EQ(gauge.in_sockets(), 30);
  EXPECT_EQ(gauge.limit(), 1000);
  EXPECT_EQ(read_memory_limit(root.path()), 1000);
  root.write("cg/pod/memory.max", "max\n");
  EXPECT_EQ(gauge.limit(), std::nullopt);
}

TEST_F(MemoryV2, TheInodesOfOpenSocketsCountAsUsed) {
  limit_to_100_mib_and_use(50);
  root.write("cg/pod/memory.stat", "slab_reclaimable " + std::to_string(30 * kMiB));
  root.write("proc/self/status", "FDSize:\t16384\n");
  EXPECT_EQ(MemoryGauge{root.path()}.used(), 40 * kMiB);
}

TEST_F(MemoryV2, WithoutALimitUsedIsWhatIsResident) {
  EXPECT_EQ(MemoryGauge{root.path()}.used(), 0);
  root.write("proc/self/statm", "99 12 5 1 0 7 0\n");
  EXPECT_EQ(MemoryGauge{root.path()}.used(), 12 * sysconf(_SC_PAGESIZE));
}

TEST(MemoryV1, KernelMemoryCountsOnlyAsFarAsTheProcessCanHoldIt) {
  const ScratchDirectory root;
  root.write("proc/self/cgroup", "1:memory:/\n");
  root.write("proc/self/mountinfo", "9 1 0:9 / /cg rw - cgroup cgroup rw,memory\n");
  root.write("proc/self/status", "FDSize:\t64\nVmPTE:\t     100 kB\nThreads:\t2\n");
  root.write("cg/memory.limit_in_bytes", std::to_string(100 * kMiB));
  root.write("cg/memory.usage_in_bytes", std::to_string(100 * kMiB));
  root.write("cg/memory.kmem.usage_in_bytes", std::to_string(90 * kMiB));
  const MemoryGauge gauge{root.path()};
  EXPECT_EQ(gauge.used(), 10 * kMiB + std::uint64_t{64 * 4 + 100 + 2 * 28} * 1024);
  EXPECT_FALSE(gauge.counts_sockets());
}

TEST_F(MemoryV2, TheCeilingIsTheLimitOrElseTheMachinesMemory) {
  EXPECT_EQ(MemoryGauge{root.path()}.ceiling(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  limit_to_100_mib_and_use(10);
  EXPECT_EQ(MemoryGauge{root.path()}.ceiling(), 100 * kMiB);
}

}  // namespace
}  // namespace weft::cgroup
