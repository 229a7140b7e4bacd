#include <array>

#include "store_fixture.hpp"

using namespace sbx::serve;

TEST_CASE("migrations run once, in order, and wholly or not at all") {
  const ScratchTree directory;
  const std::string path = directory.path("db");
  const auto open_with = [&](const std::vector<std::string_view>& steps) {
    return Database(path, wall_clock, steps).read([](Connection& sql) {
      return sql.find_number("SELECT sum(n) FROM t").value_or(0);
    });
  };
  constexpr std::string_view kCreate = "CREATE TABLE t (n); INSERT INTO t VALUES (1)";
  constexpr std::string_view kGrow = "UPDATE t SET n = n * 10";
  CHECK(open_with({kCreate}) == 1);
  CHECK(contains(failure_of([&] { open_with({kCreate, kGrow, "nonsense"}); }), "syntax error"));
  CHECK(open_with({kCreate}) == 1);
  CHECK(open_with({kCreate, kGrow}) == 10);
  CHECK(open_with({kCreate, kGrow}) == 10);
  CHECK(contains(failure_of([&] { open_with({kCreate}); }), "run a newer sbx-serve"));
}

TEST_CASE("only the newest token of a tenant that is not revoked works") {
  Store store;
  const std::string first = store.tenants.add({.name = "c"});
  CHECK(store.tenants.authenticate(first).value().name == "c");
  const std::string second = store.tenants.rotate("c");
  CHECK_FALSE(store.tenants.authenticate(first));
  CHECK(store.tenants.authenticate(second));
  store.tenants.revoke("c");
  CHECK_FALSE(store.tenants.authenticate(second));
  CHECK_FALSE(store.tenants.authenticate(""));
  CHECK(contains(failure_of([&] { store.tenants.add({.name = "c"}); }), "tenant rotate c"));
}

TEST_CASE("any range of a file reads back exactly") {
  Store store;
  std::string content;
  for (int number = 0; content.size() < 200'000; ++number) content += std::to_string(number) + '\0';
  const StoredFile file = store.records.add_input(store.epoch, "a", file_with("x", content));
  for (const Bytes offset : {0, 1, 65535, 65536, 65537, 199'999}) {
    for (const Bytes length : {1, 65536, 300'000}) {
      CHECK((store.records.read(file, offset, length) == content.substr(offset, length)));
    }
  }
  CHECK(store.records.read(file, file.facts.length, 10).empty());

  store.records.delete_input(store.epoch, "a", file.id);
  store.records.add_input(store.epoch, "b", file_with("y", content));
  CHECK(store.records.read(file, 0, 10).empty());
}

TEST_CASE("a quota counts everything stored, and deleting gives it back") {
  Store store;
  store.tenants.update({.name = "a", .quota = 4000});
  const NewFile input = file_with("x", std::string(1000, 'x'));
  const std::string id = store.records.add_input(store.epoch, "a", input).id;
  CHECK(refusal_of([&] { store.records.add_input(store.epoch, "a", input); }) == 413);
  const std::string job = store.submit("a", {id});
  CHECK(refusal_of([&] { store.submit("a"); }) == 413);
  CHECK(refusal_of([&] { store.submit("b", {id}); }) == 404);
  CHECK(refusal_of([&] { store.records.delete_input(store.epoch, "a", id); }) == 409);

  store.queue->publish(store.start_one(), success_with_artifact());
  store.records.delete_input(store.epoch, "a", id);
  store.records.delete_job(store.epoch, "a", job);
  CHECK(store.tenants.named("a").stored == 0);
  CHECK(store.tenants.named("b").stored == 0);
}

TEST_CASE("results go after 14 days and audit records after 90, but nothing unfinished does") {
  Store store;
  const std::string unused = store.records.add_input(store.epoch, "a", file_with("x", "x")).id;
  const std::string needed = store.records.add_input(store.epoch, "a", file_with("y", "y")).id;
  const std::string finished = store.submit("a");
  store.queue->publish(store.start_one(), success_with_artifact());
  const std::string waiting = store.submit("a", {needed});
  const std::size_t audited = store.audited_actions().size();
  const auto pass = [&](Milliseconds duration) {
    store.time += duration;
    CHECK_FALSE(store.records.expire_some(store.epoch, {}));
  };

  pass(14 * kDay);
  CHECK(store.records.job("a", finished).artifacts.size() == 1);
  pass(1);
  CHECK(refusal_of([&] { store.records.job("a", finished); }) == 404);
  CHECK(refusal_of([&] { store.records.input("a", unused); }) == 404);
  CHECK(store.records.input("a", needed).id == needed);
  CHECK(store.records.job("a", waiting).status == "QUEUED");
  pass(76 * kDay - 1);
  CHECK(store.audited_actions().size() == audited + 2);
  pass(1);
  CHECK(store.audited_actions() == std::vector<std::string>(2, "record.expire"));
}

TEST_CASE("an audit record cannot be edited") {
  Store store;
  const auto edit = [&] {
    store.database.write([](Connection& sql) { sql.run("UPDATE audit SET actor = ''"); });
  };
  CHECK(contains(failure_of(edit), "cannot be changed"));
}
