// The registry as a user's program sees it, with none of weft's own settings.

#include "config/registry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/help.h"
#include "config/load.h"
#include "config/toml_file.h"
#include "tests/config/error_of.h"
#include "tests/scratch_directory.h"

namespace weft::config {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

struct Program {
  Program() {
    registry.add({.name = "greeting", .help = "What to say"}, &greeting,
                 text().checked([](const auto& value) {
                   if (value == "bye") throw Error{"that is no greeting"};
                 }));
    registry.add({.name = "loud"}, &loud);
    registry.add({.name = "retry-count", .group = "Upstream", .value_name = "N"}, &retries);
    registry.add({.name = "ratio"}, &ratio);
    registry.add({.name = "patience", .group = "Upstream"}, &patience);
    registry.add({.name = "refresh"}, &refresh);
    registry.add({.name = "cache"}, &cache, size());
    registry.add({.name = "peer"}, &peers);
  }

  auto values() const { return std::tie(greeting, loud, retries, ratio, patience, refresh, cache, peers); }

  std::string greeting = "hello";
  bool loud = false;
  std::uint8_t retries = 3;
  double ratio = 0.25;
  std::chrono::seconds patience{5};
  std::optional<std::chrono::milliseconds> refresh;
  std::size_t cache = 1024;
  std::vector<std::string> peers{"default"};
  Registry registry;
};

std::string refusal(const std::vector<std::string>& arguments) {
  return error_of([&] { load(Program{}.registry, arguments, {}); });
}

TEST(Registry, PrintedSettingsReadBackIdentically) {
  Program first;
  load(first.registry,
       {"--greeting", " \"é\\\n\t'\x01 ", "--loud", "--retry-count=255", "--ratio", "-1e-7", "--patience=1m",
        "--refresh=1.5s", "--cache=1.5KiB", "--peer=a,b", "--peer", "[c]"},
       {});
  EXPECT_EQ(first.values(), std::tuple(" \"é\\\n\t'\x01 ", true, 255, -1e-7, 60s, 1500ms, 1536U,
                                       std::vector<std::string>{"a,b", "[c]"}));

  const ScratchDirectory directory;
  Program second;
  load(second.registry, {"--config", directory.write("out.toml", to_toml(first.registry))}, {});
  EXPECT_EQ(second.values(), first.values());
}

TEST(Registry, AListIsReplacedWholeByAStrongerSource) {
  const ScratchDirectory directory;
  const std::string file = directory.write("a.toml", "peer = ['a', 'b']");
  const auto peers = [](const std::vector<std::string>& arguments, const Environment& environment) {
    Program program;
    load(program.registry, arguments, environment);
    return program.peers;
  };
  EXPECT_THAT(peers({"--config", file}, {}), ElementsAre("a", "b"));
  EXPECT_THAT(peers({"--config", file}, {{"WEFT_PEER", "c, d,"}}), ElementsAre("c", "d"));
  EXPECT_THAT(peers({"--peer", "e"}, {{"WEFT_PEER", "c"}}), ElementsAre("e"));
  EXPECT_THAT(peers({"--config", directory.write("b.toml", "peer = 'f'")}, {}), ElementsAre("f"));
  EXPECT_THAT(peers({"--config", directory.write("c.toml", "peer = []")}, {}), ElementsAre());
}

TEST(Registry, TheLastOfARepeatedFlagWins) {
  Program program;
  load(program.registry, {"--loud", "--ratio=1", "--loud=off", "--ratio=2"}, {});
  EXPECT_FALSE(program.loud);
  EXPECT_EQ(program.ratio, 2);
}

TEST(Registry, AFlagNeverSwallowsTheNext) {
  EXPECT_EQ(refusal({"--greeting", "--loud"}), "--greeting needs a value");
  EXPECT_EQ(refusal({"--greeting"}), "--greeting needs a value");
  EXPECT_EQ(refusal({"--loud="}), "--loud has no value after its '='");
  Program program;
  load(program.registry, {"--greeting=", "--loud"}, {});
  EXPECT_EQ(program.greeting, "");
  EXPECT_TRUE(program.loud);
}

TEST(Registry, AValueMustFitItsVariableAndPassItsCheck) {
  EXPECT_THAT(refusal({"--retry-count=256"}), HasSubstr("from 0 to 255"));
  EXPECT_THAT(refusal({"--retry-count", "-1"}), HasSubstr("from 0 to 255"));
  EXPECT_THAT(refusal({"--patience=1500ms"}), HasSubstr("a multiple of 1s"));
  EXPECT_THAT(refusal({"--loud=very"}), HasSubstr("expected 'on' or 'off'"));
  EXPECT_EQ(refusal({"--greeting=bye"}), "--greeting: bad value 'bye': that is no greeting");
}

TEST(Registry, RefusesATakenOrMalformedName) {
  Program program;
  for (const char* name : {"loud", "help", "config", "", "Loud", "a_b", "--a"}) {
    EXPECT_THROW(program.registry.add({.name = name}, &program.loud), std::invalid_argument) << name;
  }
}

TEST(Registry, HelpGroupsSettingsAndShowsDefaultsNotCurrentValues) {
  Program program;
  load(program.registry, {"--greeting=hi"}, {});
  const std::string help = help_text(program.registry, {.name = "shop"});
  EXPECT_THAT(help, HasSubstr("Usage: shop "));
  EXPECT_THAT(help, testing::ContainsRegex("--greeting VALUE +What to say \\[hello\\]\n"));
  EXPECT_THAT(help, testing::ContainsRegex("Upstream:\n  --retry-count N +\\[3\\]\n  --patience"));
}

TEST(Registry, AProgramsDefaultShowsInHelpAndYieldsToAFlag) {
  Program program;
  program.registry.set_default("patience", "1m");
  EXPECT_EQ(program.patience, 60s);
  load(program.registry, {"--patience=2s"}, {});
  EXPECT_EQ(program.patience, 2s);
  EXPECT_THAT(help_text(program.registry, {.name = "shop"}), HasSubstr("[1m]"));
  EXPECT_THROW(program.registry.set_default("patients", "1m"), std::invalid_argument);
  EXPECT_THROW(program.registry.set_default("patience", "soon"), std::invalid_argument);
}

TEST(Registry, NothingPrintsASecret) {
  Program program;
  std::string token = "sesame";
  int pin = 0;
  program.registry.add({.name = "token", .secret = true}, &token);
  program.registry.add({.name = "pin", .secret = true}, &pin);
  const auto says = [](const char* part) {
    return testing::AllOf(HasSubstr(part), testing::Not(HasSubstr("sesame")));
  };

  EXPECT_THAT(help_text(program.registry, {.name = "shop"}), says("prefer WEFT_TOKEN"));
  EXPECT_THAT(to_toml(program.registry), says("# token is secret, and has its default\n"));
  load(program.registry, {"--token=open-sesame"}, {});
  EXPECT_THAT(to_toml(program.registry), says("# token is secret, and is set\n"));
  EXPECT_THAT(error_of([&] { load(program.registry, {"--pin=sesame"}, {}); }), says("--pin: bad value"));

  const ScratchDirectory directory;
  const auto refusal_of = [&](const char* contents) {
    return error_of([&] { apply_toml_file(program.registry, directory.write("shop.toml", contents)); });
  };
  EXPECT_THAT(refusal_of("token = sesame"), says("shop.toml:1: not valid TOML"));
  EXPECT_THAT(refusal_of("tokn = sesame"), says("shop.toml:1: not valid TOML"));
  EXPECT_THAT(refusal_of("patience = 5s"), HasSubstr("patience = \"5s\""));
}

}  // namespace
}  // namespace weft::config
