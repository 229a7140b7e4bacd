#include "../catch.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "store/recipes/npm_lock.hpp"
#include "store/recipes/pip_lock.hpp"

namespace {

// Each # in a hash's place stands for 64 digits. The result is "name|version|marker|hashes" a line.
std::string read_pip_lock(std::string text) try {
  for (std::size_t at = 0; (at = text.find(":#")) != std::string::npos;) {
    text.replace(at + 1, 1, 64, 'A');
  }
  std::vector<std::string> lines;
  for (const auto& [name, version, marker, hashes, line] : sbx::parse_pip_lock(text, "lock")) {
    lines.push_back(sbx::formatted("{}|{}|{}|{}", name, version, marker, hashes.size()));
  }
  return sbx::join(lines, "\n");
} catch (const sbx::Failure& failure) {
  return failure.what();
}

std::string read_npm_entry(const std::string& place, const std::string& fields) try {
  const auto modules = sbx::parse_npm_lock(
      sbx::formatted(R"({{"lockfileVersion": 3, "packages": {{"{}": {{"version": "1", )"
                     R"("integrity": "sha1-AAAA sha512-{}==" {}}}}}}})",
                     place, std::string(86, 'A'), fields),
      "lock");
  return modules.empty() ? "left out" : modules[0].name;
} catch (const sbx::Failure& failure) {
  return failure.what();
}

}  // namespace

TEST_CASE("pip lock files are read as their tools write them") {
  for (const auto& [text, meaning] : std::vector<std::pair<std::string, std::string>>{
           {"a==1 \\\n  --hash=sha256:# \\\n  --hash=sha256:#\n  # via b\n", "a|1||2"},
           {"a==1 \\\r\n\t--hash sha256:#  # why\r\nb==2 --hash=sha256:#", "a|1||1\nb|2||1"},
           {"a==1 \\  \r --hash=sha256:#\r", "a|1||1"},
           {"Zope._Interface [x, y] == 1!2.0+l --hash=sha256:#", "zope-interface|1!2.0+l||1"},
           {"a===1;os_name=='nt' --hash=sha256:#", "a|1|os_name=='nt'|1"},
           {"a==1 ; python_full_version == '3.11.*' --hash=sha256:#",
            "a|1|python_full_version == '3.11.*'|1"},
           {"a @ https://x.example/a;b.whl ; os_name == 'nt' --hash=sha256:#",
            "a||os_name == 'nt'|1"},
           {"./wheels/A_b-1.0-py3-none-any.whl --hash=sha256:#", "a-b|1.0||1"},
           {"-i https://x.example\n--only-binary :all:\n--find-links=x\n# a==1 \\\n", ""},
       }) {
    CHECK(read_pip_lock(text) == meaning);
  }
}

TEST_CASE("what a pip lock file does not pin is refused with its line") {
  for (const std::string line :
       {"a", "a==1", "a>=1 --hash=sha256:#", "a==1.* --hash=sha256:#", "a=1 --hash=sha256:#",
        "a==1,<2 --hash=sha256:#", "a==1 --hash=md5:#", "a==1 --hash=sha256:ab", "a==1 --hash",
        "a==1 --hash=sha256:# --config-settings=x", "a==1 ; ${X} --hash=sha256:#", "-e .",
        "-r other.txt", "--hash=sha256:#", "a @ git+https://x.example/a"}) {
    CAPTURE(line);
    CHECK(read_pip_lock("# first\n" + line).starts_with("lock:2: "));
  }
}

TEST_CASE("versions compare as pip compares them") {
  CHECK(sbx::is_pinned_version("1.0.0", "1"));
  CHECK(sbx::is_pinned_version("2024.1.2", "2024.01.02"));
  CHECK(sbx::is_pinned_version("1.0rc1", "1.0.0-RC1"));
  CHECK(sbx::is_pinned_version("1.0+cpu", "1.0"));
  CHECK_FALSE(sbx::is_pinned_version("1.0", "1.0+cpu"));
  CHECK_FALSE(sbx::is_pinned_version("1.10", "1.1"));
  CHECK_FALSE(sbx::is_pinned_version("1.0.1", "1.1"));
  CHECK_FALSE(sbx::is_pinned_version("1.0.post0", "1.0"));
}

TEST_CASE("npm entries are named, left out or refused") {
  CHECK(read_npm_entry("node_modules/a/node_modules/@s/b", "") == "@s/b");
  CHECK(read_npm_entry("node_modules/alias", R"(, "name": "real")") == "real");
  CHECK(read_npm_entry("node_modules/a", R"(, "os": ["!win32"])") == "a");
  CHECK(read_npm_entry("node_modules/a", R"(, "os": ["!linux"], "optional": true)") == "left out");
  CHECK(read_npm_entry("node_modules/a", R"(, "os": ["darwin"])").starts_with("lock: node_"));
  CHECK(read_npm_entry("node_modules/a", R"(, "bin": 5)").starts_with("lock: node_"));
  CHECK(read_npm_entry("node_modules/../../a", "").starts_with("lock: node_"));
  CHECK(read_npm_entry("packages/a", "").starts_with("lock: packages/a"));
  CHECK_THROWS_AS(sbx::parse_npm_lock(R"({"lockfileVersion": 1})", "lock"), sbx::Failure);
}
