#include "cli/run/overwrites.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/files.hpp"
#include "base/glob.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "cli/run/own_streams.hpp"
#include "launcher/export/destination.hpp"
#include "policy/protected/input_use.hpp"
#include "policy/protected/protected_files.hpp"
#include "protocol/export/paths.hpp"
#include "state/state_directory.hpp"

namespace sbx {
namespace {

// The report or the log.
class OwnOutput {
 public:
  OwnOutput(std::string& path, ProtectedPath::Role role)
      : path_(path), is_log_(role == ProtectedPath::Role::kLog), places_(places_written_by(path)) {}

  [[nodiscard]] const std::vector<Place>& places() const { return places_; }
  [[nodiscard]] const Place& end() const { return places_.back(); }
  // Nothing is lost in a pipe or a device.
  [[nodiscard]] bool can_hold_data() const { return end().is_file() || !end().exists(); }

  // What an earlier run left is there to be replaced or continued.
  [[nodiscard]] bool holds_earlier_output() const {
    const std::string_view mark = is_log_ ? "sbx-exec: " : "{\n  \"schema\": \"sbx.report.";
    return try_read_regular(path_, mark.size()) == mark;
  }

  // As after `-q --log FILE` or `3>FILE`, or where the caller sends the job's output anyway.
  [[nodiscard]] bool is_meant_for_output() const {
    return (end().size == 0 && (is_log_ || is_stream(path_))) || is_standard_stream();
  }

  [[nodiscard]] bool is_standard_stream() const {
    return is_stream(path_) &&
           std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int stream) {
             const FileStatus status = status_of(stream);
             return FileId{status.st_dev, status.st_ino} == end().id;
           });
  }

  [[nodiscard]] bool meets(const std::vector<Place>& others) const {
    return can_hold_data() && end().is(others.back());
  }

  // The log, and a report that is a stream, only add to a file.
  [[nodiscard]] bool replaces(const std::string& other) const {
    return !is_log_ && !is_stream(path_) && end().is_file() && end().is(place_behind(other));
  }

  Failure refuse(std::string_view what) {
    const char* option = is_log_ ? "--log" : "--report";
    return {ErrorCode::kWouldOverwrite,
            formatted("{} {} would {} {}", option, escaped(std::exchange(path_, "")),
                      is_log_ ? "write into" : "replace", what),
            {formatted("give {} another name", option)}};
  }

 private:
  std::string& path_;
  bool is_log_;
  std::vector<Place> places_;
};

std::vector<OwnOutput> own_outputs(RunRequest& request) {
  std::vector<OwnOutput> outputs;
  if (!request.report.empty()) outputs.emplace_back(request.report, ProtectedPath::Role::kReport);
  if (!request.log.empty()) outputs.emplace_back(request.log, ProtectedPath::Role::kLog);
  return outputs;
}

bool is_delivered_as(const OwnOutput& output, const TextList& names,
                     const std::string& destination) {
  return output.can_hold_data() && std::ranges::any_of(names, [&](const std::string& name) {
           return output.meets(places_written_by(child_path(destination, name)));
         });
}

constexpr std::string_view kAlsoDelivered = "a file that this run delivers";

class OverwriteCheck {
 public:
  OverwriteCheck(RunRequest& request, const KnownFiles& known)
      : request_(request),
        known_(known),
        profile_(known.draft.profile),
        paths_(protected_paths(profile_, request, state_directory_path())) {
    using Role = ProtectedPath::Role;
    std::erase_if(paths_, [](const ProtectedPath& entry) {
      return entry.role == Role::kReport || entry.role == Role::kLog || entry.role == Role::kEvents;
    });
    if (known.plan != nullptr) add_programs(known.plan->executables, paths_);
    std::ranges::copy_if(profile_.export_rules.allow, std::back_inserter(spelled_out_),
                         [](const std::string& entry) { return !is_glob(entry); });
  }

  std::vector<Failure> run() && {
    std::vector<OwnOutput> outputs = own_outputs(request_);
    const auto is_there = [](const OwnOutput& output) { return output.end().is_file(); };
    if (known_.plan == nullptr || std::ranges::any_of(outputs, is_there)) add_command();
    const bool meet = outputs.size() == 2 && outputs[0].meets(outputs[1].places()) &&
                      !std::ranges::all_of(outputs, &OwnOutput::is_standard_stream);

    std::vector<Failure> refusals;
    ProtectedFiles files(outputs.empty() ? std::vector<ProtectedPath>{} : paths_);
    for (OwnOutput& output : outputs) {
      auto what = what_is_lost(output, files);
      if (!what && meet) what = &output == outputs.data() ? "the --log" : "the --report";
      if (what) refusals.push_back(output.refuse(*what));
    }
    if (profile_.export_rules.allow.empty()) return refusals;
    try {
      check_protected_targets(paths_, request_.destination, spelled_out_);
    } catch (const Failure& failure) {
      refusals.push_back(failure);
    }
    return refusals;
  }

 private:
  void add_command() {
    const TextList& words = request_.command.empty() ? request_.stray_words : request_.command;
    if (words.empty()) return;
    for (std::string& file : files_of_command(words.front())) {
      paths_.push_back({ProtectedPath::Role::kCommand, std::move(file)});
    }
  }

  std::optional<std::string_view> what_is_lost(const OwnOutput& output,
                                               ProtectedFiles& files) const {
    const auto role = files.role_of(output.places());
    if (role && role != ProtectedPath::Role::kShared) return description_of(*role);
    if (is_delivered_as(output, spelled_out_, request_.destination)) return kAlsoDelivered;
    if (!request_.status_fd.empty() && output.replaces("/proc/self/fd/" + request_.status_fd))
      return description_of(ProtectedPath::Role::kEvents);
    if (!output.can_hold_data() || output.holds_earlier_output()) return std::nullopt;

    constexpr std::string_view kAnInput = "an input of this run";
    const Place& file = output.end();
    if (is_named_as_input(file, request_)) return kAnInput;
    const auto names_it = [&](const ProtectedPath& entry) {
      return file.is(place_behind(entry.path));
    };
    if (role && std::ranges::any_of(paths_, names_it)) return description_of(*role);
    if (!file.is_file() || output.is_meant_for_output()) return std::nullopt;
    if (role) return description_of(*role);
    if (is_among_inputs(file, request_, profile_.input, known_.plan)) return kAnInput;
    if (!known_.run_fails || file.size == 0) return std::nullopt;
    if (!known_.draft.names_its_files) return "a file that the profile may need";
    return glob_could_deliver(file) ? std::optional("a file that export.allow lists")
                                    : std::nullopt;
  }

  [[nodiscard]] bool glob_could_deliver(const Place& file) const {
    const auto path = try_real_path(file.anchor);
    const auto top = try_real_path(request_.destination);
    if (!path || !top || !is_within(*path, *top)) return false;
    return PathList(profile_.export_rules.allow).matches(path_below(*path, *top));
  }

  RunRequest& request_;
  const KnownFiles& known_;
  const Profile& profile_;
  std::vector<ProtectedPath> paths_;
  TextList spelled_out_;
};

}  // namespace

std::vector<Failure> refuse_overwrites(RunRequest& request, const KnownFiles& known) {
  // A run that goes ahead checks its destination as it starts, and once is enough.
  const bool goes_ahead = known.plan != nullptr && !known.run_fails;
  const bool writes = !request.report.empty() || !request.log.empty() ||
                      (!goes_ahead && !known.draft.profile.export_rules.allow.empty());
  return writes ? OverwriteCheck(request, known).run() : std::vector<Failure>{};
}

std::vector<Failure> refuse_overwrites_by(const std::vector<Artifact>& artifacts,
                                          RunRequest& request) {
  TextList names;
  for (const Artifact& artifact : artifacts) names.push_back(artifact.path);
  std::vector<Failure> refusals;
  for (OwnOutput& output : own_outputs(request)) {
    if (is_delivered_as(output, names, request.destination)) {
      refusals.push_back(output.refuse(kAlsoDelivered));
    }
  }
  return refusals;
}

}  // namespace sbx
