// A tenant's JSON, checked against the submission schema. Everything here refuses with a Problem.
#pragma once

#include <string_view>

#include "serve/model.hpp"

namespace sbx::serve {

constexpr Bytes kMaxRequestBody = 512 * kKibibyte;
constexpr Bytes kMaxScript = 256 * kKibibyte;
constexpr std::size_t kMaxListItems = 16;

// Two bodies get the same request_sha256 if they ask for the same job, however they spell it.
Submission parse_submission(std::string_view body);

// One path component that means the same to a shell, a glob, a file system and a reader.
void require_safe_name(std::string_view name, std::string_view field);

}  // namespace sbx::serve
