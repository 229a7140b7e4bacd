// Follows one check's script in the current directory. It knows sbx-exec only as a user does: by
// its command line, exit status, streams and report.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "selftest/child.hpp"
#include "selftest/mock_network.hpp"
#include "selftest/runner.hpp"

namespace sbx::selftest {

class Fixture {
 public:
  Fixture(Session& session, const Check& entry, Values values)
      : session_(session), entry_(entry), values_(std::move(values)) {}

  // Stops at the first step that does not go as expected, and returns whether none did.
  bool follow(const std::vector<Step>& script);
  // Ends whatever still runs, and has sbx-exec remove what that leaves.
  void tidy_up();
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }

 private:
  // One run of sbx-exec. Its streams and report are the files NAME.stdout, .stderr and .report.
  struct Invocation {
    std::optional<Child> process;
    Fd input;
    std::string destination;  // a new one each time
    std::vector<Step> job;
  };

  // fixture.cpp: judging.
  void take(const Step& step);
  void judge(const Step& step, const std::string& result, std::string_view indent = "");
  void conclude(Status status, const std::string& line);
  bool wait_until(const std::function<bool()>& condition, Nanoseconds patience);
  [[nodiscard]] bool applies(const Step& step) const;

  // fixture_verbs.cpp: acting. Each verb returns what it observed.
  std::string act(Arguments words);
  std::string run(Arguments options);
  std::string start(Arguments arguments);
  std::string held(Arguments arguments);
  std::string release(Arguments arguments);
  std::string finish(Arguments arguments);
  std::string send_signal(Arguments arguments);
  std::string tool(Arguments arguments);
  std::string report(Arguments paths);
  std::string printed(Arguments arguments);
  std::string host(Arguments operation);
  std::string let(Arguments arguments);
  std::string set_variable(Arguments arguments);
  std::string leak(Arguments arguments);
  std::string serve(Arguments arguments);
  std::string hits(Arguments unused);
  std::string interfere(Arguments arguments);
  std::string desist(Arguments unused);
  std::string rehearse(Arguments arguments);
  std::string states(Arguments unused);
  std::string processes_left(Arguments unused);
  std::string cgroups_left(Arguments unused);

  Invocation& invocation(const std::string& name);
  void invoke(const std::string& name, const Words& arguments);
  void await(Child& child);

  Session& session_;
  const Check& entry_;
  Values values_;
  Verdict verdict_;
  const Step* step_ = nullptr;      // the one being taken
  std::vector<Step> finished_job_;  // to be judged after that step
  std::string document_;            // the last report, or what the last subcommand printed
  std::map<std::string, Invocation> invocations_;
  unsigned jobs_started_ = 0;
  std::list<Child> interferers_;
  std::vector<Fd> leaked_;
  MockListeners listeners_;
};

}  // namespace sbx::selftest
