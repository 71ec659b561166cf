#include "config/settings.h"

#include <fstream>
#include <iterator>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/load.h"
#include "config/toml_file.h"
#include "tests/config/error_of.h"
#include "tests/scratch_directory.h"

namespace weft::config {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class WeftSettings : public testing::Test {
 protected:
  WeftSettings() {
    declare(registry, settings);
    registry.add({.name = "demo", .help = "As the weft program adds it"}, &demo);
    registry.add({.name = "proxy", .help = "As the weft program adds it"}, &proxies);
    registry.add({.name = "proxy-timeout", .help = "As the weft program adds it"}, &proxy_timeout);
    registry.add({.name = "proxy-keep-host", .help = "As the weft program adds it"}, &keeps_host);
    registry.add({.name = "static-follow-links", .help = "As the weft program adds it"}, &follows_links);
    registry.add({.name = "static", .help = "As the weft program adds it"}, &directories);
  }

  Invocation run(const std::vector<std::string>& arguments, const Environment& environment = {}) {
    settings = {};
    return load(registry, arguments, environment);
  }
  std::string refusal(const std::vector<std::string>& arguments, const Environment& environment = {}) {
    return error_of([&] { run(arguments, environment); });
  }
  std::string file(std::string_view contents) const { return directory.write("weft.toml", contents); }
  std::string file_refusal(std::string_view contents) { return refusal({"--config", file(contents)}); }

  Settings settings;
  bool demo = false;
  std::vector<std::string> proxies;
  std::optional<Duration> proxy_timeout = 1min;
  bool keeps_host = false;
  bool follows_links = false;
  std::vector<std::string> directories;
  Registry registry;
  ScratchDirectory directory;
};

TEST_F(WeftSettings, TheSampleFileNamesEverySettingAtItsDefault) {
  const std::string path = WEFT_SOURCE_DIR "/config/weft.toml";
  std::ifstream input{path};
  const std::string sample{std::istreambuf_iterator<char>{input}, {}};
  run({"--config", path});
  for (const Setting& setting : registry.settings()) {
    EXPECT_THAT(sample, HasSubstr("\n" + setting.key() + " = "));
    EXPECT_EQ(setting.current(), setting.default_value) << setting.key();
  }
}

TEST_F(WeftSettings, FlagBeatsVariableBeatsFileBeatsGomaxprocs) {
  const auto procs = [&](const std::vector<std::string>& arguments, const Environment& environment) {
    run(arguments, environment);
    return std::to_string(settings.runtime.procs) + " " + settings.procs_source;
  };
  Environment environment;
  EXPECT_EQ(procs({}, environment), "0 ");
  environment["GOMAXPROCS"] = "1";
  EXPECT_EQ(procs({}, environment), "1 GOMAXPROCS");
  environment["WEFT_CONFIG"] = file("\nprocs = 2");
  EXPECT_EQ(procs({}, environment), "2 " + environment["WEFT_CONFIG"] + ":2");
  environment["WEFT_PROCS"] = "3";
  EXPECT_EQ(procs({}, environment), "3 WEFT_PROCS");
  EXPECT_EQ(procs({"--procs", "4"}, environment), "4 --procs");
  EXPECT_EQ(procs({"--procs", "auto"}, environment), "0 --procs");
}

TEST_F(WeftSettings, ABadGomaxprocsIsOnlyAWarning) {
  EXPECT_THAT(run({}, {{"GOMAXPROCS", "0"}}).warnings,
              testing::ElementsAre(HasSubstr("ignoring GOMAXPROCS")));
  EXPECT_EQ(settings.runtime.procs, 0);
}

TEST_F(WeftSettings, UnknownAndBlankVariablesAreIgnored) {
  const std::string defaults = to_toml(registry);
  run({}, {{"WEFT_PORT", "tcp://10.0.0.1:80"}, {"WEFT_LISTEN", ""}, {"WEFT_CONFIG", " "}});
  EXPECT_EQ(to_toml(registry), defaults);
}

TEST_F(WeftSettings, AFileFromWindowsReadsLikeACleanOne) {
  run({"--config",
       file("\xef\xbb\xbf# é\r\nmax_body_size = \"1 MiB\"\r\ncpu_limit = '500m'\r\npacing = \"Off\"")});
  EXPECT_EQ(settings.server.max_body_size, 1U << 20);
  EXPECT_EQ(settings.runtime.cpu_limit, 0.5);
  EXPECT_FALSE(settings.runtime.pacing);
}

TEST_F(WeftSettings, OffAndZeroUnsetWhatIsOptional) {
  const Environment set{
      {"WEFT_REQUEST_TIMEOUT", "5s"}, {"WEFT_SCHEDTRACE", "1s"}, {"WEFT_MAX_CONNECTIONS", "9"}};
  run({}, set);
  EXPECT_EQ(settings.server.request_timeout, 5s);
  EXPECT_EQ(settings.server.max_connections, 9U);
  run({"--request-timeout=off", "--schedtrace=0s", "--max-connections=0"}, set);
  EXPECT_FALSE(settings.server.request_timeout || settings.schedtrace || settings.server.max_connections);
  EXPECT_THAT(refusal({"--header-timeout=0"}), HasSubstr("at least 1ms"));
}

TEST_F(WeftSettings, AutoAndOffBecomeTheOptionsSentinelsAndPrintAsWords) {
  run({"--procs=auto", "--max-body-size=off"}, {{"WEFT_PROCS", "3"}});
  EXPECT_EQ(settings.runtime.procs, 0);
  EXPECT_EQ(settings.server.max_body_size, UINT64_MAX);
  EXPECT_THAT(to_toml(registry), HasSubstr("procs = \"auto\""));
  EXPECT_THAT(to_toml(registry), HasSubstr("max_body_size = \"off\""));
}

TEST_F(WeftSettings, AnUnknownNameGetsTheNearestValidOne) {
  EXPECT_EQ(refusal({"--max-bodysize=1"}), "unknown flag '--max-bodysize'; did you mean '--max-body-size'?");
  EXPECT_EQ(refusal({"--admin", ":1"}), "unknown flag '--admin'; did you mean '--admin-listen'?");
  EXPECT_EQ(refusal({"-procs", "1"}), "unknown flag '-procs'; did you mean '--procs'?");
  EXPECT_EQ(refusal({"limit"}), "unknown command 'limit'; did you mean 'limits'?");
  EXPECT_THAT(refusal({"--colour"}), HasSubstr("; the nearest valid one is '--"));
  EXPECT_THAT(refusal({"--log-level=eror"}), HasSubstr("did you mean 'error'?"));
  EXPECT_THAT(file_refusal("\n\nidle-timeout = '1s'"),
              HasSubstr("weft.toml:3: unknown key 'idle-timeout'; did you mean 'idle_timeout'?"));
}

TEST_F(WeftSettings, ABadValueNamesItselfAndItsSource) {
  EXPECT_EQ(refusal({"--procs", "0"}),
            "--procs: bad value '0': expected a whole number from 1 to 1024 (or write 'auto')");
  EXPECT_EQ(refusal({}, {{"WEFT_STACK_SIZE", "1\n"}}),
            "WEFT_STACK_SIZE: bad value '1': it must be at least 16KiB");
  EXPECT_EQ(refusal({"--stack-size=1\n"}), "--stack-size: bad value '1\\x0a': it must be at least 16KiB");
  EXPECT_THAT(
      file_refusal("demo = true\nidle_timeout = 60"),
      HasSubstr("weft.toml:2: bad value '60' for idle_timeout: a duration needs a unit, as in '60s'"));
}

TEST_F(WeftSettings, ABrokenFileSaysHowToMendIt) {
  EXPECT_THAT(
      file_refusal("\nmax_body_size = 1 MiB # big"),
      testing::AllOf(HasSubstr("weft.toml:2: not valid TOML"), HasSubstr("max_body_size = \"1 MiB\"")));
  EXPECT_THAT(file_refusal("procs = 1\nprocs = 2"),
              testing::AllOf(HasSubstr("weft.toml:2:"), testing::Not(HasSubstr("quotes"))));
  EXPECT_THAT(file_refusal("[server]\nprocs = 1"), HasSubstr("every key goes at the top level"));
  EXPECT_THAT(file_refusal("listen = [':1', ':2']"), HasSubstr("for listen, not a list"));
  EXPECT_THAT(file_refusal("\xff\xfe#"), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(refusal({"--config", directory.path() / "absent"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({"--config", directory.path()}), HasSubstr("Is a directory"));
}

TEST_F(WeftSettings, AddressesAreCheckedWithoutTheNetwork) {
  for (const char* address : {"10.0.0.1:80", "[::1]:8080", "[::]:0", "localhost:65535", ":8080"}) {
    run({"--listen", address});
    EXPECT_EQ(settings.listen, address);
  }
  for (const auto& [address, reason] : {std::pair{"8080", "expected HOST:PORT"},
                                        {"[::1]", "expected HOST:PORT"},
                                        {"http://localhost:80", "not a URL"},
                                        {"::1:8080", "in brackets, as in"},
                                        {"1.2.3:80", "the host must be"},
                                        {"example.com:80", "the host must be"},
                                        {":65536", "the port must be"},
                                        {"localhost:", "the port must be"}}) {
    EXPECT_THAT(refusal({"--listen", address}), HasSubstr(reason)) << address;
  }
}

TEST_F(WeftSettings, ACommandMayComeBeforeOrAfterFlags) {
  EXPECT_EQ(run({}).command, Command::kServe);
  EXPECT_EQ(run({"health", "--admin-listen", ":1"}).command, Command::kHealth);
  EXPECT_EQ(run({"--demo", "config"}).command, Command::kConfig);
  EXPECT_TRUE(demo);
  EXPECT_THAT(refusal({"config", "health"}), HasSubstr("unexpected argument 'health'"));
  EXPECT_EQ(run({"--demo", "off", "config"}).command, Command::kConfig);
  EXPECT_FALSE(demo);
}

TEST_F(WeftSettings, JsonAndRootBelongToLimits) {
  const Invocation limits = run({"limits", "--json", "--root", directory.path()});
  EXPECT_EQ(limits.command, Command::kLimits);
  EXPECT_TRUE(limits.json);
  EXPECT_EQ(limits.root, directory.path());
  EXPECT_EQ(run({"limits"}).root, "/");
  EXPECT_EQ(refusal({"config", "--json"}), "--json belongs to the 'limits' command");
  EXPECT_THAT(refusal({"limits", "--root", directory.path() / "absent"}), HasSubstr("not a directory"));
}

TEST_F(WeftSettings, HelpAndVersionWorkDespiteMistakes) {
  EXPECT_EQ(run({"--nonsense", "-h"}, {{"WEFT_PROCS", "x"}}).command, Command::kHelp);
  EXPECT_EQ(run({"--version", "--procs=x"}).command, Command::kVersion);
}

}  // namespace
}  // namespace weft::config
